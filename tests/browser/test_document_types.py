from scripts.make_document_types import TARGET, typescript


def test_the_frontends_types_are_current():
    assert TARGET.read_text(encoding="utf-8") == typescript(), "run scripts/make_document_types.py"
