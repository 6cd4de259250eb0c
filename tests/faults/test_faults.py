"""A short run of the fault suite, with each kind of fault once. benchmarks/faults.py is the long one."""

import sys

import pytest

from tests.faults import run, stream

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the faults are made with Linux's signals and limits")


@pytest.mark.parametrize(
    "name", ["EmbeddedRig", pytest.param("KafkaRig", marks=[pytest.mark.kafka, pytest.mark.postgres])]
)
def test_faults_change_no_result(name, tmp_path):
    from tests.faults import rigs

    with getattr(rigs, name)(tmp_path) as rig:
        report = run(rig, stream(75_000, seed=1), len(rig.faults), seed=1)
    assert report.messages_to_people
    assert report.is_clean, report
