"""The crate's modules use only those below them, and its files form no circle."""

import graphlib
import re
from collections.abc import Iterator
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
Module = tuple[str, ...]

_NOT_CODE = re.compile(r"""r#".*?"#|'\\?"'|"(?:\\.|[^"\\])*"|//[^\n]*|pub\(in [^)]*\)""", re.DOTALL)
_USE = re.compile(r"\buse ([^;]+);")
_PATH = re.compile(r"\b(?:crate|super|self|[a-z_]+)(?:::\w+)+")


def sources(root: Path) -> dict[Module, str]:
    """Each file's code by its module, without comments, strings or the tests at its end."""
    found = {}
    for path in root.rglob("*.rs"):
        parts = path.relative_to(root).with_suffix("").parts
        code = path.read_text().split("#[cfg(test)]\nmod tests {")[0]
        found[parts[:-1] if parts[-1] in ("mod", "main") else parts] = _NOT_CODE.sub("", code)
    return found


def paths_in(code: str) -> Iterator[str]:
    for tree in _USE.findall(code):
        flat = re.sub(r"\s+as\s+\w+|\s", "", tree)
        while "{" in flat:
            flat = re.sub(r"([\w:]*)\{([^{}]*)\}", lambda m: ",".join(m[1] + leaf for leaf in m[2].split(",")), flat)
        yield from flat.split(",")
    yield from _PATH.findall(_USE.sub("", code))


def file_of(path: str, user: Module, files: dict[Module, str]) -> Module | None:
    """The deepest file that a path leads through. A name that a `mod.rs` passes on counts as its own."""
    parts, module = path.split("::"), user
    if parts[0] == "crate":
        module = ()
    elif parts[0] not in ("self", "super") and (*user, parts[0]) not in files:
        return None
    for part in parts:
        if part == "super":
            module = module[:-1]
        elif (*module, part) in files:
            module = (*module, part)
        elif part not in ("crate", "self"):
            break
    return module


def imports(root: Path) -> dict[Module, set[Module]]:
    files = sources(root)
    used = {user: {file_of(path, user, files) for path in paths_in(code)} for user, code in files.items()}
    return {user: {file for file in found if file is not None and file != user} for user, found in used.items()}


def test_no_files_import_each_other():
    graph = imports(ROOT / "src")

    assert ("archive",) in graph["engine", "retention"]
    graphlib.TopologicalSorter(graph).prepare()


def test_a_circle_is_noticed(tmp_path):
    (tmp_path / "a").mkdir()
    (tmp_path / "a/mod.rs").write_text("mod b;\npub use b::B;")
    (tmp_path / "a/b.rs").write_text("use crate::{c::{C, D}};")
    (tmp_path / "c.rs").write_text("fn f() { crate::a::B::new() }")

    with pytest.raises(graphlib.CycleError):
        graphlib.TopologicalSorter(imports(tmp_path)).prepare()


def test_modules_use_only_those_below_them_in_the_manual():
    table = (ROOT / "docs/architecture.md").read_text().split("## Modules")[1].split("\n## ")[0]
    order = re.findall(r"(?m)^\| `(\w+)` \|", table)
    graph = {user: files for user, files in imports(ROOT / "src").items() if user}

    assert sorted(order) == sorted({user[0] for user in graph})
    upwards = [(user, file) for user in graph for file in graph[user] if order.index(file[0]) < order.index(user[0])]
    assert upwards == []
