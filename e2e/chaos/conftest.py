"""A cluster that begins on the last release."""

import io
from contextlib import redirect_stderr

import pytest

from chaos.release import released_chart, released_image
from harness.cluster import provide_image
from harness.installation import installed
from harness.proxy import FaultProxy


@pytest.fixture
def cluster(tmp_path):
    with installed(lambda: released_image(tmp_path), chart=released_chart(tmp_path)) as cluster:
        yield cluster


@pytest.fixture
def new_image(tmp_path):
    return provide_image(tmp_path)


@pytest.fixture
def reader_proxy(minio):
    with FaultProxy(minio.port) as server:
        yield server


@pytest.fixture(autouse=True)
def _quiet_commands():
    """The harness echoes every command, which under `-s` would bury the report."""
    with redirect_stderr(io.StringIO()):
        yield
