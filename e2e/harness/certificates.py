"""Private authorities, and certificates from them."""

import subprocess
from dataclasses import dataclass
from pathlib import Path

from harness.settings import HOST


@dataclass(frozen=True)
class Certificate:
    pem: Path
    key: Path


def issue(directory: Path, name: str, authority: Certificate | None = None) -> Certificate:
    """A certificate for this machine's address, or with no `authority` a new authority."""
    made = Certificate(directory / f"{name}.pem", directory / f"{name}.key")
    args: list[str | Path] = ["openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256"]
    args += ["-nodes", "-days", "2", "-subj", f"/CN={name}", "-out", made.pem, "-keyout", made.key]
    if authority:
        args += ["-CA", authority.pem, "-CAkey", authority.key]
        args += ["-addext", "basicConstraints=CA:FALSE", "-addext", f"subjectAltName=IP:{HOST}"]
    subprocess.run(args, check=True, capture_output=True)
    return made
