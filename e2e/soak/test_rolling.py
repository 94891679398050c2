"""The long form of local/test_three_brokers.py's last test."""

import pytest

from harness.rolling import survive


@pytest.mark.timeout(1800)
def test_three_rounds_of_restarts_and_kills_under_load_and_throttling(segmentry, brokers, bucket, proxy):
    survive(segmentry, brokers, bucket, proxy, rounds=3)
