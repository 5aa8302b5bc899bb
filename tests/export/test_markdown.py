import re
from xml.etree import ElementTree

import pytest
from markdown_it import MarkdownIt

import tb_structview as sv
from tb_structview._cli.main import run
from tests.api.models import saved
from tests.sources.files import dense_graph

NAMES = (
    "<img src=x onerror=alert(1)>",
    "**bold** _slanted_ __init__ ~~struck~~ `code` $x$",
    "[link](target) ![image](target) a|b &amp; back\\slash",
    "# heading",
    "1. item",
    "- item",
    "> quote",
    "@someone #12 GH-3 www.example.com",
)


def rendered(markdown):
    renderer = MarkdownIt("commonmark").enable(["table", "strikethrough"])
    return ElementTree.fromstring(f"<body>{renderer.render(markdown)}</body>")


@pytest.mark.parametrize("name", NAMES)
def test_a_name_renders_as_itself_and_notifies_nobody(name):
    found = sv.diff(dense_graph(24, (name, "logits")), dense_graph(48, (name, "renamed")))
    renamed = sv.diff(dense_graph(24, (name, "logits")), dense_graph(24, ("plain", "logits")))
    for each in (found, renamed):
        page = rendered(each.to_markdown())
        text = "".join(page.itertext())
        assert name in text.replace("\u200b", "")
        assert not re.search(r"@\w|#\d|GH-\d|www\.", text)
        assert {part.tag for part in page.iter()} <= {"body", "h3", "h4", "p", "ul", "li", "code"}


def test_the_command_prints_it_and_keeps_its_exit_status(tmp_path, capsys):
    a, b = (str(saved(tmp_path / f"{units}.pb", dense_graph(units))) for units in (24, 48))
    assert run(["diff", a, b, "--markdown"]) == 1
    printed = capsys.readouterr().out
    assert printed == sv.diff(a, b).to_markdown()
    assert printed.startswith("### Different: 1 change to the model\n")
    assert "24 → 48" in printed
    assert run(["diff", a, b, "--markdown", "--json"]) == 2


def test_a_long_list_is_cut_to_fit_a_comment_and_says_so():
    before, after = ([f"{stem * 40}_{index}" for index in range(400)] for stem in "ab")
    markdown = sv.diff(dense_graph(layers=before), dense_graph(layers=after)).to_markdown()
    left_out = int(re.search(r"… and (\d+) more", markdown)[1])
    assert len(markdown) < 65_536
    assert markdown.count(" → b") + left_out == 400
