"""Where things are. The defaults match testbed/env.sh."""

import os
from pathlib import Path

REPO = Path(__file__).resolve().parents[2]
CACHE = Path(os.environ.get("SEGMENTRY_CACHE") or Path.home() / ".cache/segmentry")
TARGET = Path(os.environ.get("CARGO_TARGET_DIR") or CACHE / "target")
BINARY = Path(os.environ.get("SEGMENTRY_BIN") or TARGET / "debug/segmentry").absolute()

# Servers listen here, so on a cluster it must be an address that pods reach.
HOST = os.environ.get("SEGMENTRY_E2E_HOST") or "127.0.0.1"


def installed(name: str) -> Path:
    """A path in the cache, which must exist."""
    path = CACHE / name
    if not path.exists():
        raise FileNotFoundError(f"{path} is missing: start the tests with e2e/run, which installs it")
    return path
