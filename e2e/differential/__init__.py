"""The differential test of the purge's matcher. See "The differential test" in e2e/README.md."""
