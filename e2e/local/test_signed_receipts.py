"""Receipts that `openssl` alone can check, and what an edit of the archive does to them."""

import base64
import json
import os
import re
import shutil
import subprocess
import time
import zlib

import pytest

from harness import manifests as m
from harness.keys import Key, openssl
from harness.proxy import Match
from harness.purging import Offline, ids, people
from harness.settings import BINARY, REPO


class Signed(Offline):
    def __init__(self, segmentry, place, directory):
        super().__init__(segmentry, place, people(1, 2, 3, 4))
        self.key = Key(directory)

    def sign(self, *users, key=None, via=None, **spec):
        for user in users:
            self.request(ids(user), f"{user}.csv")
        key = key or self.key
        return self.run(key.secret, self.task(signingKeyFrom=key.reference, **spec), via=via)

    def verify(self, *args):
        return self.segmentry("receipts", self.archive.location, "--verify", self.key.public, *args)

    def stored(self, number):
        return self.archive.uri(f"archive/~archive/receipts/purge.{number:010}.json")

    def numbers(self):
        return [receipt.get("number") for receipt in self.receipts()]


@pytest.fixture
def users(segmentry, tmp_path):
    return Signed(segmentry, tmp_path, tmp_path)


def test_the_manual_checks_a_receipt_with_openssl_alone(users, tmp_path):
    result = users.sign(1).ok()
    [receipt] = users.receipts()
    blocks = re.findall(r"```sh\n(.*?)```", (REPO / "docs/purge.md").read_text(), re.DOTALL)
    script = "".join(block for block in blocks if "receipts.json" in block or "-mac HMAC" in block)
    for source, name in [
        (users.key.private, "key.pem"),
        (users.key.public, "public.pem"),
        ("requests/1.csv", "request.csv"),
    ]:
        shutil.copy(tmp_path / source, tmp_path / name)
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/segmentry").symlink_to(BINARY)
    environment = users.segmentry.environment | {
        "PATH": f"{tmp_path / 'bin'}:{os.environ['PATH']}",
        "ARCHIVE": "archive",
    }

    done = subprocess.run(
        ["bash", "-ec", script], cwd=tmp_path, env=environment, capture_output=True, text=True, check=True
    )

    assert "Signature Verified Successfully" in done.stdout
    assert receipt["requestDigest"] in done.stdout
    signed = receipt.pop("signed")
    assert json.loads(base64.b64decode(signed["payload"])) == receipt
    assert (receipt["number"], receipt["recordsPurged"], receipt.keys() & {"sha256", "etag"}) == (1, 1, set())
    secret = users.key.private.read_text().splitlines()[1]
    assert (secret in result.output, users.archive.holding(secret.encode())) == (False, [])


def test_numbers_go_on_and_an_idle_run_signs_nothing(segmentry, bucket, tmp_path):
    users = Signed(segmentry, bucket, tmp_path)

    for batch in [(1, 2), (), (3,), ()]:
        users.sign(*batch).ok()

    assert sorted(users.numbers()) == [1, 2, 3]
    assert "3 receipts are verified" in users.verify().ok().stderr
    segmentry.verify(users.archive.location).ok()


def edit_field(users):
    receipt = json.loads(users.archive.get(users.stored(2)))
    users.archive.put(users.stored(2), json.dumps(receipt | {"recordsPurged": 9}))


def edit_payload(users):
    receipt = json.loads(users.archive.get(users.stored(2))) | {"recordsPurged": 9}
    signed = receipt.pop("signed") | {"payload": base64.b64encode(json.dumps(receipt).encode()).decode()}
    users.archive.put(users.stored(2), json.dumps(receipt | {"signed": signed}))


def strip_signature(users):
    users.archive.put(users.stored(2), json.dumps(json.loads(users.archive.get(users.stored(2))) | {"signed": None}))


def forget_in_the_ledger(users):
    users.archive.delete(users.stored(1))
    head = users.archive.uri("archive/users/HEAD")
    state = json.loads(users.archive.get(head).split(b"\n", 1)[1])
    del state["ledger"]
    text = json.dumps(state).encode()
    users.archive.put(head, b"segmentry 2 %08x\n%b" % (zlib.crc32(text), text))


@pytest.mark.parametrize(
    ("tamper", "said"),
    [
        (edit_field, "receipt 2 of the task `purge` has been edited"),
        (edit_payload, "receipt 2 of the task `purge` is not signed by any of these keys"),
        (strip_signature, "receipt 2 of the task `purge` is not signed"),
        (lambda users: users.archive.put(users.stored(2), "{"), "receipt 2 of the task `purge` cannot be read"),
        (lambda users: users.archive.put(users.stored(2), users.archive.get(users.stored(1))), "is a copy"),
        (lambda users: users.archive.delete(users.stored(2)), "has no receipt 2"),
        (lambda users: users.archive.delete(users.stored(3)), "3.csv, is missing"),
        (forget_in_the_ledger, "has no receipt 1"),
        (forget_in_the_ledger, "that no table of this archive knows"),
        (lambda users: (users.request(ids(4), "4.csv"), users.purge().ok()), "4.csv is not signed"),
    ],
)
def test_tampering_fails_verification(users, tamper, said):
    users.sign(1, 2, 3).ok()
    tamper(users)

    result = users.verify()

    assert result.code == 1
    assert said in result.stderr


def test_a_deleted_receipt_leaves_a_gap_for_good(users):
    users.sign(1).ok()
    users.archive.delete(users.stored(1))

    users.sign(2).ok()

    assert "has no receipt 1" in users.verify().stderr


def test_a_rotated_key_needs_both_or_a_later_start(users, tmp_path):
    old = Key(tmp_path, "old")
    users.sign(1, key=old).ok()
    time.sleep(1)  # A receipt's times are in seconds.
    users.sign(2).ok()

    assert users.verify().code == 1
    users.verify("--verify", old.public).ok()
    users.verify("--since", users.receipts()[1]["processedAt"]).ok()
    assert users.verify("--since", "2001-01-01").code == 1


def test_a_task_can_be_chosen_and_an_empty_choice_verifies_nothing(users):
    users.request(ids(1), "1.csv")
    users.run(users.task(name="other")).ok()

    users.sign().ok()

    assert users.verify().code == 1
    assert [receipt["task"] for receipt in users.verify("--task", "purge", "-o", "json").ok().json()] == ["purge"]
    assert users.verify("--task", "purgee").code == 1


def test_a_key_that_comes_later_signs_the_files_that_are_still_there(users):
    users.request(ids(1), "1.csv")
    users.purge().ok()

    users.sign().ok()

    assert [(receipt["number"], receipt["recordsPurged"]) for receipt in users.receipts()] == [(1, 1)]
    users.verify().ok()


def test_a_persistent_request_is_signed_again_only_when_its_counts_change(users):
    users.sign(1, persistent=True).ok()

    for later, numbers in [(5, [1]), (1, [1, 2])]:
        users.add(people(later))
        users.sign(persistent=True).ok()
        assert users.numbers() == numbers
        users.verify().ok()


def test_a_file_is_neither_processed_nor_deleted_until_its_receipt_is_signed(segmentry, bucket, proxy, tmp_path):
    users = Signed(segmentry, bucket, tmp_path)
    uri = users.request(ids(1))
    held = proxy.hold(Match("PUT", "/receipts/"))
    task = users.task(signingKeyFrom=users.key.reference, deleteProcessedFiles=True)
    with segmentry.start(users.manifests(users.key.secret, task, via=proxy)) as process:
        held.wait()
        process.kill()
    assert (users.verify().code, users.archive.get(uri)) == (1, ids(1).encode())

    assert users.sign(deleteProcessedFiles=True).ok()["purge"]["processedInputFiles"] == [uri]

    assert [receipt["recordsPurged"] for receipt in users.verify("-o", "json").ok().json()] == [1]


def test_receipts_verify_after_a_recovery(users):
    users.sign(1).ok()
    users.sign(2, traceAllTables=True).ok()
    before = users.receipts()
    users.archive.delete(users.archive.uri("archive/users/HEAD"))

    users.segmentry("recover", users.archive.location, "users").ok()

    assert users.verify("-o", "json").ok().json() == before


@pytest.mark.parametrize("kind", ["rsa", "ed448", "public", "encrypted", "text"])
def test_another_kind_of_key_is_refused_before_anything_is_erased(users, tmp_path, kind):
    pem = {
        "public": users.key.public.read_text(),
        "encrypted": openssl("pkey", "-in", users.key.private, "-aes256", "-passout", "pass:x").decode(),
        "text": "hunter2",
    }.get(kind) or Key(tmp_path, kind, kind).private.read_text()
    users.request(ids(1))

    result = users.run(m.secret("receipts", {"key.pem": pem}), users.task(signingKeyFrom=users.key.reference))

    assert "signingKeyFrom: it is not an Ed25519 private key" in result["purge"]["message"]
    assert users.left() == [1, 2, 3, 4]


def test_keys_saved_on_windows_work_and_a_private_one_does_not_verify(users):
    users.key.secret["stringData"]["key.pem"] = "\ufeff" + users.key.private.read_text().replace("\n", "\r\n")
    users.key.public.write_bytes(b"\xef\xbb\xbf" + users.key.public.read_bytes().replace(b"\n", b"\r\n"))

    users.sign(1).ok()

    users.verify().ok()
    assert "not an Ed25519 public key" in users.verify("--verify", users.key.private).stderr


def test_a_receipt_that_is_edited_out_of_the_choice_still_fails(users):
    users.sign(1).ok()
    users.sign(2).ok()
    receipt = json.loads(users.archive.get(users.stored(2)))
    users.archive.put(users.stored(2), json.dumps(receipt | {"lastProcessedAt": "2001-01-01T00:00:00Z"}))

    assert users.verify("--since", "2020-01-01").code == 1


def test_another_archives_receipt_for_the_same_file_and_key_fails(users, segmentry, tmp_path):
    users.sign(1).ok()
    (tmp_path / "other").mkdir()
    other = Signed(segmentry, tmp_path / "other", tmp_path / "other")
    other.directory = users.directory
    other.add(people(1))
    other.sign(key=users.key).ok()

    users.archive.put(users.stored(1), other.archive.get(other.stored(1)))

    assert users.verify().code == 1
