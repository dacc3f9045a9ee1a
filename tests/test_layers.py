"""Imports run one way, as the table in docs/architecture.md says."""

import ast
import graphlib
import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
SOURCE = ROOT / "src" / "rewardrate"


def layers():
    """The position of each top-level module in the manual's table."""
    page = (ROOT / "docs" / "architecture.md").read_text(encoding="utf-8")
    table = page.partition("## Layers")[2].partition("\n## ")[0]
    rows = re.findall(r"^\|[^|]*\| (`[^|]*)\|", table, re.MULTILINE)
    return {name: rank for rank, row in enumerate(rows) for name in re.findall(r"`(\w+)`", row)}


def module_name(path):
    return ".".join(path.relative_to(SOURCE.parent).with_suffix("").parts).removesuffix(".__init__")


def imports(path):
    """The modules that a file imports, at its top or inside its functions."""
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, f"{path} has a relative import"
            for alias in node.names:
                inner = f"{node.module}.{alias.name}"
                is_ours = node.module in FILES
                yield node.module if is_ours and inner not in FILES else inner


def part(module):
    """The name under which the table lists one of our modules."""
    return module.removeprefix("rewardrate.").partition(".")[0]


def used_by(name):
    """Our modules, from other parts, that this part imports."""
    found = {used for module in FILES if part(module) == name for used in IMPORTS[module]}
    return {used for used in found if used in FILES and part(used) != name}


LAYERS = layers()
FILES = {module_name(path): path for path in SOURCE.rglob("*.py")}
IMPORTS = {module: set(imports(path)) for module, path in FILES.items()}


def test_the_table_lists_every_part():
    assert set(LAYERS) == {part(module) for module in FILES} - {"rewardrate"}


@pytest.mark.parametrize("name", LAYERS)
def test_nothing_imports_from_a_later_layer(name):
    assert not {used for used in used_by(name) if LAYERS[part(used)] > LAYERS[name]}


def test_there_are_no_cycles():
    graphlib.TopologicalSorter(IMPORTS).prepare()


def test_the_parts_that_check_each_other_stay_apart():
    assert max(LAYERS[part(used)] for used in used_by("finite_horizon")) == LAYERS["_observations"]
    for name in "_evaluation", "_simulation":
        assert not {part(used) for used in used_by(name)} & {"_stopping", "bellman", "_solvers"}
    assert "_evaluation" not in {part(used) for used in used_by("_simulation")}


def test_only_the_plots_import_matplotlib():
    users = {
        part(module)
        for module, found in IMPORTS.items()
        if any(used.startswith("matplotlib") for used in found)
    }
    assert users == {"plot"}
