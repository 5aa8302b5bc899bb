from scripts.make_document_types import TARGETS, typescript


def test_the_frontends_types_are_current():
    for module, target in TARGETS.items():
        assert target.read_text("utf-8") == typescript(module), "run scripts/make_document_types.py"
