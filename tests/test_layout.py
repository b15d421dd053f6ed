"""Imports among the repository's top folders run one way, and no name hides another."""

import ast
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[1]
# Each may import from those before it.
LAYERS = ["polezero_fast", "training", "benchmarks", "tests"]


def imports(folder):
    """Each file under a folder, with the parts of each dotted name that it imports."""
    paths = sorted((ROOT / folder).rglob("*.py"))
    assert paths
    for path in paths:
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            if isinstance(node, ast.Import | ast.ImportFrom):
                module = node.module.split(".") if getattr(node, "module", None) else []
                for alias in node.names:
                    yield path.relative_to(ROOT), [*module, *alias.name.split(".")]


@pytest.mark.parametrize("folder", LAYERS[:-1])
def test_a_folder_imports_nothing_from_a_later_one(folder):
    later = LAYERS[LAYERS.index(folder) + 1 :]
    assert [(path, name) for path, name in imports(folder) if name[0] in later] == []


@pytest.mark.parametrize("folder", ["benchmarks", "tests"])
def test_nothing_imports_a_test_module(folder):
    """What two of them share belongs in a module of helpers, or in a conftest.py."""
    assert [
        (path, name)
        for path, name in imports(folder)
        if any(part.startswith("test_") for part in name)
    ] == []


def test_every_class_has_a_name_of_its_own():
    names = Counter(
        node.name
        for path in (ROOT / "polezero_fast").rglob("*.py")
        for node in ast.walk(ast.parse(path.read_text("utf-8")))
        if isinstance(node, ast.ClassDef)
    )
    assert len(names) > 100
    assert [name for name, count in names.items() if count > 1] == []


@pytest.mark.parametrize("first", ["pz.export", "pass"])
def test_no_public_function_hides_a_module(first):
    """Whether the function or the package of the same name is imported first."""
    package = ROOT / "polezero_fast"
    paths = (p for p in sorted(package.rglob("*.py")) if not p.name.startswith("__"))
    names = [".".join(path.relative_to(ROOT).with_suffix("").parts) for path in paths]
    assert "polezero_fast.export.tables" in names
    lines = ["import inspect, polezero_fast as pz", first]
    lines += [f"import {name} as found; assert found.__name__ == {name!r}" for name in names]
    lines.append("assert inspect.isfunction(pz.export) and inspect.isfunction(pz.demo)")
    subprocess.run([sys.executable, "-c", "\n".join(lines)], check=True)
