"""The two binaries."""

import pytest

from harness.released_cli import ReleasedSegmentry


@pytest.fixture
def old(minio, tmp_path_factory):
    return ReleasedSegmentry(tmp_path_factory.mktemp("released"), minio.endpoint)


@pytest.fixture
def new(segmentry):
    return segmentry
