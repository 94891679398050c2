"""Signing keys, made and checked by the `openssl` command."""

import subprocess
from pathlib import Path

from harness import manifests as m


def openssl(*args: str | Path, stdin: bytes = b"") -> bytes:
    return subprocess.run(["openssl", *map(str, args)], input=stdin, capture_output=True, check=True).stdout


class Key:
    def __init__(self, directory: Path, name: str = "receipts", algorithm: str = "ed25519") -> None:
        self.private, self.public = directory / f"{name}.pem", directory / f"{name}.public.pem"
        openssl("genpkey", "-algorithm", algorithm, "-out", self.private)
        openssl("pkey", "-in", self.private, "-pubout", "-out", self.public)
        self.secret = m.secret(name, {"key.pem": self.private.read_text()})
        self.reference = m.secret_ref(name, "key.pem")
