"""The last release on a cluster, and the way from it to today's chart."""

import re
from pathlib import Path

from harness.cluster import CHART, RELEASE, Cluster, command, load_image
from harness.released_cli import RELEASED_BINARY
from harness.settings import REPO


def released_image(directory: Path) -> str:
    assert RELEASED_BINARY.is_file(), f"{RELEASED_BINARY} is missing: run `make chaos`, or set SEGMENTRY_RELEASED_BIN"
    return load_image(directory, RELEASED_BINARY)


def released_chart(directory: Path) -> Path:
    [commit] = re.findall(r"(?m)^commit=(\w+)$", (REPO / "e2e/upgrade/build-released").read_text())
    archive = directory / "chart.tar"
    # That chart has a symbolic link to crds/.
    command("git", "-C", REPO, "archive", f"--output={archive}", commit, "charts", "crds").ok()
    command("tar", "-xf", archive, "-C", directory).ok()
    return directory / "charts/segmentry"


def helm_upgrade(cluster: Cluster, image: str) -> None:
    """The command in docs/operating.md."""
    repository, tag = image.rsplit(":", 1)
    values = f"--set-string=image.repository={repository},image.tag={tag}"
    cluster.helm("upgrade", RELEASE, CHART, "--reset-then-reuse-values", values, "--wait").ok()
