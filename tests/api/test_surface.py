import gc
import inspect
import subprocess
import sys

import pytest

import tb_structview as sv
from tb_structview._collector import collector_paused

CALLS = {
    "assert_same_model": ["a", "b", "strict"],
    "diff": ["a", "b", "strict"],
    "export_html": ["source", "path", "training"],
    "export_image": ["source", "path"],
    "find_graphs": ["path"],
    "load": ["source", "scope"],
    "log_graph": ["model", "logdir", "example_inputs", "kwargs", "training", "step"],
    "trace": ["model", "example_inputs", "kwargs", "training"],
}
CLASSES = {
    "Diff": {"same_layers", "same_model", "to_dict", "to_markdown", "verdict"},
    "GraphError": set(),
    "LoggedGraph": {"read"},
    "Structure": {"fingerprint", "to_dict", "trainable_parameters", "warnings"},
}


def modules_after(code):
    script = f"import sys\n{code}\nprint(*sys.modules)"
    return set(subprocess.check_output([sys.executable, "-c", script], text=True).split())


def test_the_public_names_are_these():
    assert sorted(sv.__all__) == sorted([*CALLS, *CLASSES])
    assert [name for name in dir(sv) if not name.startswith("_")] == sorted(sv.__all__)


@pytest.mark.parametrize("name", CALLS)
def test_each_call_keeps_its_parameters(name):
    assert list(inspect.signature(getattr(sv, name)).parameters) == CALLS[name]
    assert getattr(sv, name).__doc__


@pytest.mark.parametrize("name", CLASSES)
def test_each_class_keeps_its_members(name):
    members = {member for member in vars(getattr(sv, name)) if not member.startswith("_")}
    assert members == CLASSES[name]


def test_a_misspelt_name_is_an_attribute_error():
    with pytest.raises(AttributeError, match="lod"):
        _ = sv.lod


def test_importing_the_package_loads_nothing_else_of_it():
    loaded = modules_after("import tb_structview")
    assert {name for name in loaded if name.startswith(("tb_", "tensor"))} == {"tb_structview"}


def test_help_loads_no_protobuf():
    loaded = modules_after("from tb_structview._cli.main import run; run(['--help'])")
    assert "click" in loaded
    assert not {"google.protobuf", "tensorboard"} & loaded


def test_viewing_and_comparing_never_import_tensorflow():
    loaded = modules_after(
        "import tb_structview as sv\n"
        "from tests.sources.files import dense_graph\n"
        "print(sv.load(dense_graph()), sv.diff(dense_graph(), dense_graph(48)))"
    )
    assert "tb_structview._compare" in loaded
    assert not {"tensorflow", "keras"} & loaded


def test_the_collector_resumes_after_nested_pauses_and_errors():
    with pytest.raises(KeyError), collector_paused():
        with collector_paused():
            pass
        assert not gc.isenabled()
        raise KeyError
    assert gc.isenabled()


def test_the_collector_resumes_when_pauses_overlap():
    first, second = collector_paused(), collector_paused()
    first.__enter__()
    second.__enter__()
    first.__exit__(None, None, None)
    second.__exit__(None, None, None)
    assert gc.isenabled()


def test_a_collector_that_was_off_stays_off():
    gc.disable()
    try:
        with collector_paused():
            pass
        assert not gc.isenabled()
    finally:
        gc.enable()
