"""Describes schemas, JSON, help texts and metrics as lines, so that an addition changes none of the others."""

import json
import re
from collections.abc import Iterator
from typing import Any

from prometheus_client.openmetrics.parser import text_string_to_metric_families

from harness.cli import Json

_JSON_TYPES = {
    dict: "object",
    list: "array",
    str: "string",
    int: "integer",
    float: "number",
    bool: "boolean",
    type(None): "null",
}
# Which values these have depends on the moment of the scrape.
_CHANGING_LABELS = ("phase", "condition")


def _child(path: str, key: str) -> str:
    return f"{path}.{key}" if path else key


def shape(value: Any, path: str = "") -> Iterator[str]:
    """The path and the type of everything in a JSON value."""
    yield f"{path or '.'} {_JSON_TYPES[type(value)]}"
    if isinstance(value, dict):
        for key, item in value.items():
            yield from shape(item, _child(path, key))
    elif isinstance(value, list):
        for item in value:
            yield from shape(item, f"{path}[]")


def schema_nodes(root: Json) -> Iterator[tuple[str, Json]]:
    """Each part of a JSON Schema by its path, in which `[]` is any item and `*` any key."""

    def walk(path: str, node: Json) -> Iterator[tuple[str, Json]]:
        if "$ref" in node:
            node = root["definitions"][node["$ref"].removeprefix("#/definitions/")]
        yield path, node
        for key, child in node.get("properties", {}).items():
            yield from walk(_child(path, key), child)
        if isinstance(node.get("additionalProperties"), dict):
            yield from walk(_child(path, "*"), node["additionalProperties"])
        if "items" in node:
            yield from walk(f"{path}[]", node["items"])

    return walk("", root)


def schema_fields(root: Json) -> Iterator[str]:
    for path, node in schema_nodes(root):
        types = ["integer", "string"] if node.get("x-kubernetes-int-or-string") else node.get("type", [])
        facts = [types] if isinstance(types, str) else [*types]
        facts += [f"= {value}" for value in node.get("enum", []) if value is not None]
        if node.get("x-kubernetes-preserve-unknown-fields"):
            facts.append("takes any field")
        # An object's default grows with its fields, and no manifest relies on one in status.
        if "default" in node and "object" not in facts and not path.startswith("status"):
            facts.append(f"defaults to {json.dumps(node['default'])}")
        yield from (f"{path or '.'} {fact}" for fact in facts)


def required_fields(root: Json) -> Iterator[tuple[str, str]]:
    """The path of an object, and a field that it must have."""
    return ((path or ".", field) for path, node in schema_nodes(root) for field in node.get("required", []))


def _entries(help_text: str, heading: str) -> list[str]:
    """The entries under a heading of `-h`, each on one line."""
    section = re.search(rf"^{heading}:\n(.*?)(?=^\S|\Z)", help_text, re.MULTILINE | re.DOTALL)
    entries = re.split(r"^(?= {2,6}\S)", section[1], flags=re.MULTILINE) if section else []
    return [" ".join(entry.split()) for entry in entries if entry.strip()]


def commands(help_text: str) -> list[str]:
    return [entry.split()[0] for entry in _entries(help_text, "Commands")]


def arguments(help_text: str) -> Iterator[str]:
    """The positionals and flags in a command's `-h`."""
    [usage] = re.findall(r"^Usage: .*", help_text, re.MULTILINE)
    for position, entry in enumerate(_entries(help_text, "Arguments"), start=1):
        spelling = entry.split()[0]
        name = f"argument {position}"
        yield f"{name} is {spelling.strip('<>[].')}"
        yield from _traits(name, entry, optional=spelling.startswith("["), several=spelling.endswith("..."))
    for entry in _entries(help_text, "Options"):
        found = re.match(r"(?:(-\w), )?(--[\w-]+)( <\S+>)?(\.\.\.)?", entry)
        assert found, f"not a flag: {entry}"
        short, name, value, several = found.groups()
        yield f"{name} takes {'a' if value else 'no'} value"
        if short:
            yield f"{name} is also {short}"
        yield from _traits(name, entry, optional=name not in usage.split(), several=bool(several))


def _traits(name: str, entry: str, *, optional: bool, several: bool) -> Iterator[str]:
    if optional:
        yield f"{name} is optional"
    if several:
        yield f"{name} takes several"
    yield from (f"{name} is also ${variable}" for variable in re.findall(r"\[env: (\w+)=", entry))
    # A default of several words is prose, and may be reworded.
    yield from (f"{name} defaults to {value}" for value in re.findall(r"\[default: (\S+)\]", entry))
    for values in re.findall(r"\[possible values: (.*?)\]", entry):
        yield from (f"{name} = {value}" for value in values.split(", "))


def metrics(text: str, **labels: str) -> Iterator[str]:
    """The type and the further labels of each series that has these labels."""
    for family in text_string_to_metric_families(text):  # type: ignore[no-untyped-call]
        for sample in family.samples:
            if labels.items() <= sample.labels.items():
                yield f"{sample.name} {family.type}"
                for label in sample.labels.keys() - labels.keys():
                    value = "" if label in _CHANGING_LABELS else f'="{sample.labels[label]}"'
                    yield f"{sample.name}{{{label}{value}}}"
