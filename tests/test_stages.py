"""Data flows one way through the stages, so imports may only point the other way."""

import ast
from pathlib import Path

import pytest

PACKAGE = Path(__file__).resolve().parents[1] / "tb_structview"
# A row may import the rows above it. docs/architecture.md describes them.
ORDER = [
    {"_block_specs"},
    {"_collector", "_errors", "_layer_specs", "_limits", "_names", "_ops", "_walks"},
    {"_arrays", "_portable"},
    {"_dialect", "_graph"},
    {"_wording"},
    {"_block_wording", "_layer_wording", "_parameters"},
    {"_sources"},
    {"_importers"},
    {"_analysis", "_live"},
    {"_compare", "_results"},
    {"_views"},
    {"_export"},
    {"_api", "_plugin"},
    {"_cli"},
    {"__init__", "__main__", "callbacks"},
]
# A graph carries its dialect, which reads the graph.
TWINS = [{"_dialect", "_graph"}]
RANK = {stage: rank for rank, row in enumerate(ORDER) for stage in row}


def imported_by(path):
    """The dotted names, also of imports inside functions or for type checking."""
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


@pytest.fixture(scope="module")
def imports():
    """Pairs of a stage and a name that it imports. Ruff forbids relative imports."""
    return {
        (path.relative_to(PACKAGE).parts[0].removesuffix(".py"), name)
        for path in PACKAGE.rglob("*.py")
        for name in imported_by(path)
    }


def stages_importing(imports, *prefixes):
    return {stage for stage, name in imports if name.startswith(prefixes)}


def test_imports_point_only_to_earlier_stages(imports):
    own = {(stage, name.split(".")[1]) for stage, name in imports if name.startswith(PACKAGE.name)}
    assert {
        (stage, used)
        for stage, used in own
        if RANK[used] >= RANK[stage] and {stage, used} not in TWINS and used != stage
    } == set()


def test_passes_know_nothing_of_files_or_importers(imports):
    users = stages_importing(imports, "tb_structview._sources", "tb_structview._importers")
    assert users.isdisjoint({"_analysis", "_compare", "_views", "_export"})


def test_protobuf_stops_at_the_importers(imports):
    users = stages_importing(imports, "google.protobuf", "tensorboard.compat.proto")
    assert users == {"_sources", "_importers", "_live", "_results"}


def test_only_live_objects_need_a_framework(imports):
    assert stages_importing(imports, "tensorflow", "keras", "tf_keras", "torch") == {"_live"}
