"""A person's request across a whole Storage, on a cluster: traces, redaction and a signed receipt."""

import json

from harness.keys import Key
from harness.purging import email
from harness.waiting import eventually

TASK = "segmentpurgetask/purge"


def test_a_forgotten_field_fails_the_file_and_the_mended_task_signs(cluster, namespace, estate, tmp_path):
    key = Key(tmp_path)
    uri = estate.request(f"userId,email\n1002,{email(1002)}\n")
    spec = {"signingKeyFrom": key.reference, "redact": [{"topic": "users", "paths": ["email"]}]}

    namespace.apply(estate.resources(key.secret, estate.task(fieldMappings=estate.mappings[:1], **spec)))

    status = namespace.await_status(TASK, phase="Failed", totalFailedInputFiles=1)
    assert f"in `{estate.topics['logs']}` at `_value`" in status["failedInputFiles"][0]["reason"]
    eventually(lambda: "TracesFound" in str(namespace.events("SegmentPurgeTask", "purge")), "the Event")

    namespace.apply(estate.task(**spec))

    status = namespace.await_status(TASK, phase="Succeeded", processedInputFiles=[uri])
    assert (status["recordsPurged"], status["recordsRedacted"]) == (4, 1)
    assert estate.offsets() == {label: [0, 1, 2] if label == "users" else [0, 2] for label in estate.tables}
    assert estate.left("email") == [email(1001), None, email(1003)]
    estate.segmentry("receipts", estate.archive.location, "--verify", key.public).ok()
    shown = json.dumps([namespace.items("jobs"), namespace.get(TASK)]) + namespace.logs() + cluster.operator.logs()
    assert [text for text in (key.private.read_text().splitlines()[1], email(1002)) if text in shown] == []
