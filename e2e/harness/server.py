"""A server process that a test can stop and start again, on the same port and data."""

import secrets
import socket
import subprocess
from abc import ABC, abstractmethod
from pathlib import Path
from typing import Self

from harness.settings import HOST
from harness.waiting import eventually

_claims: list[socket.socket] = []


def free_port() -> int:
    """A port below the ephemeral range, which no outgoing connection can take while its server is down."""
    while True:
        port = 10_000 + secrets.randbelow(22_000)
        with socket.socket() as probe:
            probe.bind((HOST, 0))  # Fails here, rather than looping, if HOST is not this machine's.
        # An abstract socket keeps this process and every other test process from choosing the port again.
        claim = socket.socket(socket.AF_UNIX)
        with socket.socket() as probe:
            try:
                claim.bind(f"\0segmentry-e2e-port-{port}")
                probe.bind((HOST, port))
            except OSError:
                claim.close()
                continue
        _claims.append(claim)
        return port


def unique(prefix: str) -> str:
    """A name that is valid for a topic, a bucket and a namespace."""
    return f"{prefix}-{secrets.token_hex(4)}"


class Server(ABC):
    def __init__(self, directory: Path) -> None:
        self.directory = directory
        self.log = directory / "server.log"
        self.port = free_port()
        self._process: subprocess.Popen[bytes] | None = None

    @abstractmethod
    def _command(self) -> list[str]: ...

    @abstractmethod
    def _ready(self) -> bool: ...

    def _environment(self) -> dict[str, str] | None:
        return None

    def start(self) -> None:
        """Returns once the server answers. Does nothing if it is running."""
        if self._process and self._process.poll() is None:
            return
        with self.log.open("ab") as log:
            process = subprocess.Popen(
                self._command(), env=self._environment(), stdin=subprocess.DEVNULL, stdout=log, stderr=log
            )
        self._process = process

        def ready() -> bool:
            if process.poll() is not None:
                raise RuntimeError(f"{type(self).__name__} exited:\n{self.log.read_text()[-4000:]}")
            return self._ready()

        try:
            eventually(ready, f"{type(self).__name__} to start (see {self.log})", timeout=180)
        except BaseException:
            self.kill()
            raise

    def stop(self) -> None:
        """Shuts down cleanly."""
        if self._process:
            self._process.terminate()
            self._process.wait(timeout=120)

    def kill(self) -> None:
        if self._process:
            self._process.kill()
            self._process.wait()

    def restart(self) -> None:
        self.stop()
        self.start()

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.kill()
