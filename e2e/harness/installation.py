"""The chart in the cluster, for the length of a fixture."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import pytest

from harness.cluster import Cluster


@contextmanager
def installed(provide_image: Callable[[], str], **options: Any) -> Iterator[Cluster]:
    """Providing the image loads it into the cluster, so that comes after the check too."""
    # Asking for the address keeps a bare `pytest` from installing into whatever cluster is current.
    if not os.environ.get("SEGMENTRY_E2E_HOST"):
        pytest.fail("start these tests with e2e/run, or set SEGMENTRY_E2E_HOST to use your own cluster", pytrace=False)
    cluster = Cluster(provide_image())
    try:
        cluster.install(**options)
    except AssertionError as error:
        error.add_note(cluster.operator.dump())
        raise
    else:
        yield cluster
    finally:
        cluster.uninstall()
