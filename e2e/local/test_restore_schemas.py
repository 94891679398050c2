"""A registry goes into the archive and out again: `Register` on Apicurio, and `Import` on a mock of Confluent's."""

import json
import threading
from dataclasses import replace

import pytest
from confluent_kafka.schema_registry import Schema

from harness import manifests as m
from harness import shop
from harness.cli import condition
from harness.confluent import Confluent
from harness.producers import avro_record
from harness.records import Record
from harness.registry import Registry
from harness.round_trip import failure, holds
from harness.server import unique
from harness.topics import read
from harness.waiting import eventually

ORDERS = [shop.order(number) for number in range(8)]


@pytest.fixture(scope="module")
def apicurio(tmp_path_factory):
    with Registry(tmp_path_factory.mktemp("registry")) as server:
        yield server


@pytest.fixture
def old():
    with Confluent() as server:
        yield server


@pytest.fixture
def new():
    with Confluent() as server:
        yield server


def unrelated(name):
    return Schema(json.dumps(avro_record({"other": "boolean"}, name)), "AVRO")


class Scene:
    def __init__(self, trip, source):
        self.trip, self.kafka, self.source = trip, trip.kafka, source
        self.topic, self.target = trip.kafka.create_topic(), unique("restored")

    def manifests(self, registry, resource):
        hub = m.event_hub(self.kafka.bootstrap, schemaRegistry={"url": registry.url})
        return [hub, self.trip.archive.storage, resource]

    def back_up(self, records=()):
        self.kafka.produce(self.topic, records)
        return self.trip.segmentry.run(self.manifests(self.source, m.backup(self.topic))).ok()["backup"]

    def back_up_orders(self):
        status = self.back_up(shop.orders(self.source.client(), self.topic, range(8)))
        assert not holds(status, "MetadataNotSaved"), status

    def task(self, registry, mode):
        return self.manifests(registry, m.restore({self.topic: self.target}, schemas=mode))

    def restore(self, registry, mode):
        return self.trip.segmentry.run(self.task(registry, mode))

    def restored(self):
        return read(self.kafka, self.target)

    def assert_orders(self, registry):
        records, client = self.restored(), registry.client()
        assert shop.read_avro(client, self.target, (record.value for record in records)) == ORDERS
        keys = shop.read_avro(client, self.target, (record.key for record in records))
        assert keys == [{"order": f"order-{number}"} for number in range(8)]

    def forget_subjects(self):
        """Leaves only the schemas of its records, as the first release did."""
        self.source.subjects.clear()
        self.trip.archive.delete(self.saved())
        self.back_up()

    def saved(self):
        [uri] = [uri for uri in self.trip.archive.objects() if "/registries/" in uri]
        return uri


@pytest.fixture
def scene(trip, old):
    return Scene(trip, old)


def test_register_from_a_real_registry_into_it(trip, apicurio):
    scene = Scene(trip, apicurio)
    scene.back_up_orders()

    scene.restore(apicurio, "Register").ok()

    scene.assert_orders(apicurio)
    assert apicurio.client().get_versions(f"{scene.target}-value") == [1, 2]


@pytest.mark.parametrize("has_subjects", [True, False])
def test_register_rewrites_ids_for_a_real_registry_in_use(scene, apicurio, has_subjects):
    for number in range(5):
        apicurio.client().register_schema(f"theirs-{number}", unrelated(f"Theirs{number}"))
    scene.back_up_orders()
    if not has_subjects:
        scene.forget_subjects()

    status = scene.restore(apicurio, "Register").ok()["restore"]

    scene.assert_orders(apicurio)
    assert {f"{scene.target}-key", f"{scene.target}-value"} <= set(apicurio.client().get_subjects())
    assert (status["recordsRestored"], holds(status, "SchemasMissing")) == (8, False)


def test_register_leaves_what_only_looks_framed_and_rewrites_headers(scene, old, new):
    new.client().register_schema("theirs", unrelated("Theirs"))
    new.client().register_schema("more", unrelated("More"))
    new.client().register_schema("still-more", unrelated("StillMore"))
    [framed] = shop.orders(old.client(), scene.topic, [0])
    in_header = Record(framed.value[5:], headers=[("__value_schema_id", framed.value[:5])])
    alike = [Record(framed.value + b"\xff" * 9, (2 << 24).to_bytes(8)), Record(b"\0\0\0\0\x63 no such schema")]
    scene.back_up([in_header, *alike])

    status = scene.restore(new, "Register").ok()["restore"]

    first, *rest = scene.restored()
    assert (first.value, first.headers != in_header.headers) == (in_header.value, True)
    assert shop.read_avro(new.client(), scene.target, [first.headers[0][1] + first.value]) == ORDERS[:1]
    assert [(record.key, record.value) for record in rest] == [(record.key, record.value) for record in alike]
    assert (status["recordsWithUnknownSchema"], holds(status, "SchemasMissing")) == (2, True)


def test_register_names_the_subject_of_a_conflict_before_any_record(scene, new):
    scene.back_up_orders()
    new.client().register_schema(f"{scene.target}-value", unrelated("Theirs"))
    new.incompatible = lambda _: True

    message = failure(scene.restore(new, "Register"), "restore")["message"]

    assert f"{scene.target}-value" in message
    assert scene.target not in scene.kafka.topics()


def test_register_takes_versions_that_are_incompatible_among_themselves(scene, new):
    scene.back_up_orders()
    new.incompatible = lambda _: True

    scene.restore(new, "Register").ok()

    scene.assert_orders(new)
    assert new.levels == {None: "BACKWARD"}


def test_keys_with_new_ids_are_hashed_as_they_now_are(scene, old, new, kafka):
    scene.topic = kafka.create_topic(partitions=3)
    for number in range(6):
        new.client().register_schema(f"theirs-{number}", unrelated(f"Theirs{number}"))
    scene.back_up_orders()
    assert scene.target in condition(scene.restore(new, "Register").ok()["restore"], "KeysRehashed")["message"]
    restore, reference = m.restore(name="again", schemas="Register"), kafka.create_topic(partitions=3)
    scene.target = unique("restored")
    restore["spec"]["config"]["topics"] = [{"source": scene.topic, "target": scene.target, "repartition": "ByKey"}]

    assert not holds(scene.trip.segmentry.run(scene.manifests(new, restore)).ok()["again"], "KeysRehashed")

    kafka.java.produce(reference, [replace(record, partition=None, offset=None) for record in scene.restored()])
    assert {r.key: r.partition for r in scene.restored()} == {r.key: r.partition for r in read(kafka, reference)}


def test_import_gives_the_same_registry(scene, old, new):
    old.client().register_schema("unused", unrelated("Unused"))
    scene.back_up_orders()
    old.subjects[f"{scene.topic}-value"][1].deleted = True
    old.levels |= {None: "FULL", f"{scene.topic}-value": "FORWARD"}
    scene.back_up()

    scene.restore(new, "Import").ok()

    assert (new.schemas, new.subjects, new.levels, new.modes) == (old.schemas, old.subjects, old.levels, old.modes)
    scene.assert_orders(new)


def test_import_puts_the_mode_back_after_a_kill(scene, old, new, segmentry):
    scene.back_up_orders()
    reached, killed = threading.Event(), threading.Event()
    new.before = lambda method, path: (
        (method, path[-14:]) == ("POST", "value/versions") and (reached.set(), killed.wait())
    )
    with segmentry.start(scene.task(new, "Import")) as restore:
        assert reached.wait(60)
        restore.kill()
    killed.set()
    assert "IMPORT" in new.modes.values()

    scene.restore(new, "Import").ok()

    assert (new.subjects, new.modes) == (old.subjects, {None: "READWRITE"})


def test_import_without_subjects_keeps_the_ids_of_records_free(scene, old, new):
    scene.back_up_orders()
    scene.back_up([Record(b"\0\0\0\0\x63 its schema was never saved")])
    scene.forget_subjects()

    status = scene.restore(new, "Import").ok()["restore"]

    values = [record.value for record in scene.restored()[:8]]
    assert shop.read_avro(new.client(), scene.target, values) == ORDERS
    assert (0x63 in new.schemas, new.client().register_schema("next", unrelated("Next")) > 0x63) == (False, True)
    assert "99" in condition(status, "SchemasMissing")["message"]


def test_import_refuses_an_id_that_is_taken_and_changes_nothing(scene, new):
    scene.back_up_orders()
    new.client().register_schema("theirs", unrelated("Theirs"))
    new.requests.clear()

    message = failure(scene.restore(new, "Import"), "restore")["message"]

    assert ("`address`" in message, "Register" in message) == (True, True)
    assert {method for method, _ in new.requests} == {"GET"}
    assert scene.target not in scene.kafka.topics()


def test_import_names_the_way_out_on_a_registry_with_no_such_mode(scene, old, apicurio):
    old.schemas[5000] = {"schema": '"int"'}
    [record] = shop.payments(old.client(), scene.topic, [1])
    scene.back_up([record])

    assert "Register" in failure(scene.restore(apicurio, "Import"), "restore")["message"]


def test_schemas_need_a_registry(trip):
    assert "schemaRegistry" in trip.run(m.restore(schemas="Import")).stderr


def test_an_emptied_registry_takes_nothing_from_the_archive(scene, old, new):
    scene.back_up_orders()
    subjects = dict(old.subjects)
    old.subjects.clear()
    old.schemas.clear()
    scene.back_up()

    scene.restore(new, "Import").ok()

    assert new.subjects == subjects


def test_a_registry_that_is_down_stops_no_record(scene, dead_address):
    scene.source = type("Down", (), {"url": f"http://{dead_address}"})

    status = scene.back_up([Record(b"1")])

    assert (status["records"], "registry" in condition(status, "MetadataNotSaved")["message"]) == (1, True)


def test_a_running_backup_saves_a_new_subject_and_asks_for_each_version_once(scene, old, segmentry):
    scene.back_up_orders()
    before = scene.trip.archive.get(scene.saved())
    old.requests.clear()

    with segmentry.follow(scene.manifests(old, m.backup(scene.topic, timeout=1))) as backup:
        scene.kafka.produce(scene.topic, shop.payments(old.client(), "elsewhere", [1]))
        eventually(lambda: scene.trip.archive.get(scene.saved()) != before, "the new subject")
        backup.terminate().ok()

    assert ("GET", f"/subjects/{scene.topic}-value/versions/1") not in old.requests


@pytest.mark.parametrize("damage", ["flipped", "deleted"])
def test_verify_covers_the_saved_registry_and_a_backup_mends_it(scene, segmentry, damage):
    scene.back_up_orders()
    archive, uri = scene.trip.archive, scene.saved()
    data = bytearray(archive.get(uri))
    data[len(data) // 2] ^= 1
    archive.put(uri, bytes(data)) if damage == "flipped" else archive.delete(uri)

    result = segmentry.verify(archive.location)

    assert (result.code, "registries/backup" in result.stdout) == (1, True)
    scene.back_up()
    segmentry.verify(archive.location).ok()
