import asyncio
import base64
import struct
import sys
from xml.etree import ElementTree

import pytest

import tb_structview as sv
from tb_structview._cli.main import run
from tests.api.models import saved
from tests.sources.files import dense_graph

SVG = "{http://www.w3.org/2000/svg}"


@pytest.fixture
def drawn(tmp_path):
    def call(source):
        sv.export_image(source, tmp_path / "out.svg")
        return ElementTree.parse(tmp_path / "out.svg").getroot()

    return call


def texts_of(svg):
    return [text.text or "" for text in svg.iter(f"{SVG}text")]


def test_a_model_is_drawn_with_its_names_as_text(drawn):
    names = ("<script>a&b</script>", 'say "so"', "bell\a")
    svg = drawn(dense_graph(layers=[name.replace("/", "") for name in names]))
    assert {"<script>a&b<script>", 'say "so"', "dense"} <= set(texts_of(svg))
    assert {each.tag.removeprefix(SVG) for each in svg.iter()} == {
        "svg",
        "g",
        "rect",
        "path",
        "text",
    }


def test_a_comparison_has_its_verdict_and_changes(drawn):
    found = sv.diff(dense_graph(24), dense_graph(48))
    words = " ".join(texts_of(drawn(found)))
    assert "Different models · 1 change · +264 trainable parameters" in words
    assert found.to_dict()["changes"][0]["message"] in words


def test_the_legend_names_an_edge_to_the_next_trip(drawn, shared):
    assert "next trip" in texts_of(drawn(shared / "corpus" / "tf2-while-nested"))


def test_long_headings_wrap_inside_their_own_side(drawn, tmp_path):
    names = [f"{'a_long_name_of_a_sweep_' * 3}seed_{seed}.pb" for seed in (1, 2)]
    svg = drawn(sv.diff(*(saved(tmp_path / name, dense_graph()) for name in names)))
    for name, side in zip(names, svg.findall(f"{SVG}g"), strict=False):
        lines = [text.text for text in side.findall(f"{SVG}text")]
        assert "".join(lines).endswith(name)
        assert 7 * max(map(len, lines)) < int(svg.get("width")) / 2, "letters are about 7 px wide"


def test_the_command_writes_the_kind_of_file_that_is_named(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    saved(tmp_path / "a.pb", dense_graph(24)), saved(tmp_path / "b.pb", dense_graph(48))
    for name in ("out.svg", "again.svg", "out.PNG"):
        assert run(["export", "a.pb", "b.pb", "-o", name]) == 0
    assert (tmp_path / "out.svg").read_bytes() == (tmp_path / "again.svg").read_bytes()
    svg = ElementTree.parse("out.svg").getroot()
    size = struct.unpack(">II", (tmp_path / "out.PNG").read_bytes()[16:24])
    assert size == (2 * int(svg.get("width")), 2 * int(svg.get("height")))

    assert run(["export", "a.pb", "-o", "out.pdf"]) == 2
    assert "out.pdf: a picture's name must end in .svg or .png" in capsys.readouterr().err
    assert run(["export", "a.pb", "b.pb", "a.pb", "-o", "three.svg"]) == 2
    assert not [*tmp_path.glob("*.pdf"), *tmp_path.glob("three*")]


def test_a_stored_side_cannot_be_drawn(tmp_path):
    found = sv.diff(sv.load(dense_graph()).fingerprint, dense_graph())
    with pytest.raises(sv.GraphError, match="no graph to draw"):
        sv.export_image(found, tmp_path / "out.svg")
    assert found._repr_png_() is None


def test_a_notebook_gets_the_picture_while_its_event_loop_runs():
    async def cell():
        structure = sv.load(dense_graph())
        return structure._repr_png_(), structure._repr_html_()

    png, page = asyncio.run(cell())
    assert png.startswith(b"\x89PNG")
    assert f'src="data:image/png;base64,{base64.b64encode(png).decode()}"' in page


def test_without_the_extra_the_error_names_it_and_a_notebook_gets_text(
    tmp_path, monkeypatch, capsys
):
    monkeypatch.setitem(sys.modules, "py_mini_racer", None)
    source = saved(tmp_path / "a.pb", dense_graph(layers=("<b>", "logits")))
    assert run(["export", str(source), "-o", str(tmp_path / "out.svg")]) == 2
    assert capsys.readouterr().err.startswith("error: SVG and PNG need the pictures extra")
    structure = sv.load(source)
    assert structure._repr_png_() is None
    assert "&lt;b&gt;" in structure._repr_html_().split("</pre>")[0]
