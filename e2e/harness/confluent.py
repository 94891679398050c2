"""A mock of Confluent's Schema Registry, which cannot be installed here, and alone has IMPORT mode.

Modes, ids and soft deletes follow `KafkaSchemaRegistry.java`. It parses no schema: a test says which are incompatible.
"""

import json
import threading
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any
from urllib.parse import parse_qs, unquote, urlparse

from confluent_kafka.schema_registry import SchemaRegistryClient

from harness.cli import Json
from harness.producers import MockServer


class _Refusal(Exception):
    def __init__(self, code: int, message: str) -> None:
        self.status, self.body = int(str(code)[:3]), {"error_code": code, "message": message}


@dataclass
class Version:
    id: int
    deleted: bool = False


class Confluent(MockServer):
    def __init__(self) -> None:
        super().__init__()
        self.schemas: dict[int, Json] = {}
        self.subjects: dict[str, dict[int, Version]] = {}
        self.modes: dict[str | None, str] = {None: "READWRITE"}
        self.levels: dict[str | None, str] = {None: "BACKWARD"}
        self.incompatible: Callable[[str], bool] = lambda _: False
        self.before: Callable[[str, str], None] = lambda *_: None
        """Is given each request's method and path, and may keep it waiting."""
        self.requests: list[tuple[str, str]] = []
        self._lock = threading.Lock()

    def respond(self, method: str, target: str, sent: bytes) -> tuple[int, Mapping[str, str], bytes]:
        status, answer = self._serve(method, target, json.loads(sent or b"{}"))
        return status, {}, json.dumps(answer).encode()

    def client(self) -> SchemaRegistryClient:
        return SchemaRegistryClient({"url": self.url})

    def _serve(self, method: str, target: str, body: Json) -> tuple[int, Any]:
        url = urlparse(target)
        self.before(method, url.path)
        flags = {name for name, values in parse_qs(url.query).items() if values[0].lower() == "true"}
        with self._lock:
            self.requests.append((method, url.path))
            try:
                return 200, self._route(method, [unquote(part) for part in url.path.split("/")[1:]], flags, body)
            except _Refusal as refusal:
                return refusal.status, refusal.body

    def _route(self, method: str, path: list[str], flags: set[str], body: Json) -> Any:
        match method, path:
            case "GET", ["schemas", "ids", number] if int(number) in self.schemas:
                return self.schemas[int(number)]
            case "GET", ["subjects"]:
                return [name for name in self.subjects if self._versions(name, flags)]
            case "GET", ["subjects", name, "versions"] if self._versions(name, flags):
                return sorted(self._versions(name, flags))
            case "GET", ["subjects", name, "versions", number] if int(number) in self._versions(name, flags):
                return self._described(name, int(number))
            case "POST", ["subjects", name] if found := self._find(name, _content(body)):
                return self._described(name, found)
            case "POST", ["subjects", name, "versions"]:
                return {"id": self._register(name, body)}
            case "DELETE", ["subjects", name, "versions", number] if int(number) in self._versions(name, set()):
                self.subjects[name][int(number)].deleted = True
                return int(number)
            case _, ["mode" | "config" as kind, *scope]:
                return self._setting(method, kind, scope[0] if scope else None, flags, body)
        raise _Refusal(40401, "Not found")

    def _versions(self, subject: str, flags: set[str]) -> dict[int, Version]:
        versions = self.subjects.get(subject, {}).items()
        return {number: version for number, version in versions if "deleted" in flags or not version.deleted}

    def _described(self, subject: str, number: int) -> Json:
        schema_id = self.subjects[subject][number].id
        return {"subject": subject, "version": number, "id": schema_id, **self.schemas[schema_id]}

    def _find(self, subject: str, content: Json) -> int | None:
        live = self._versions(subject, set()).items()
        return next((number for number, version in live if self.schemas[version.id] == content), None)

    def _register(self, subject: str, body: Json) -> int:
        mode, content = self.modes.get(subject, self.modes[None]), _content(body)
        if (found := self._find(subject, content)) and body.get("id") in (None, self.subjects[subject][found].id):
            return self.subjects[subject][found].id
        if mode != ("IMPORT" if "id" in body else "READWRITE"):
            raise _Refusal(42205, f"Subject {subject} is in {mode} mode")
        if any(link["version"] not in self.subjects.get(link["subject"], {}) for link in content.get("references", [])):
            raise _Refusal(42201, "Invalid schema: a reference is missing")
        is_checked = mode != "IMPORT" and self.levels.get(subject, self.levels[None]) != "NONE"
        if is_checked and self._versions(subject, set()) and self.incompatible(content["schema"]):
            raise _Refusal(409, "Schema being registered is incompatible with an earlier schema")
        same = next((number for number, other in self.schemas.items() if other == content), None)
        schema_id: int = body.get("id") or same or max(self.schemas, default=0) + 1
        if self.schemas.setdefault(schema_id, content) != content:
            raise _Refusal(42205, f"Overwrite new schema with id {schema_id} is not permitted.")
        versions = self.subjects.setdefault(subject, {})
        versions[body.get("version") or max(versions, default=0) + 1] = Version(schema_id)
        return schema_id

    def _setting(self, method: str, kind: str, subject: str | None, flags: set[str], body: Json) -> Json:
        values = self.modes if kind == "mode" else self.levels
        if method == "PUT":
            covered = [name for name in self.subjects if subject in (None, name)]
            if body.get("mode") == "IMPORT" and covered and "force" not in flags:
                raise _Refusal(42205, "Cannot import since found existing subjects")
            values[subject] = body["mode" if kind == "mode" else "compatibility"]
            return body
        if subject not in values:
            raise _Refusal(40409, "The subject has no setting of its own")
        value = values.pop(subject) if method == "DELETE" else values[subject]
        return {"mode" if kind == "mode" else "compatibilityLevel": value}


def _content(body: Json) -> Json:
    given = {name: body.get(name) for name in ("schema", "schemaType", "references")}
    return {name: value for name, value in given.items() if value and value != "AVRO"}
