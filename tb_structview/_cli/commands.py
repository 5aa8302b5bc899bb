"""The commands and their options. Each imports its work when run, which keeps `--help` quick."""

import re
from decimal import Decimal
from pathlib import Path
from typing import TYPE_CHECKING

import click

from tb_structview._block_specs import BlockKind
from tb_structview._cli import terminal
from tb_structview._collector import collector_paused
from tb_structview._layer_specs import LayerKind

_KINDS = list(dict.fromkeys(kind.value for kinds in (LayerKind, BlockKind) for kind in kinds))

if TYPE_CHECKING:
    from tb_structview._api.structures import Structure
    from tb_structview._compare.stored import StoredModel

BAD_INPUT = 2
_VERDICT_STATUS = {"identical": 0, "same-model": 0, "different": 1, "undecided": 3}
_LAYERS_STATUS = {True: 0, False: 1, None: 3}
_COUNT_UNITS = {"": 1, "k": 10**3, "m": 10**6, "b": 10**9}
_OUTPUT_FILE = click.Path(dir_okay=False, readable=False, path_type=Path)
# Those that cannot be made are refused, rather than filled with HTML.
_PICTURE_SUFFIXES = (".svg", ".png", ".pdf", ".jpg", ".jpeg", ".gif", ".webp", ".eps")

_json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
_scope_option = click.option(
    "--scope", metavar="NAME", help="Only the model under this name scope."
)
_port_option = click.option(
    "--port", type=click.IntRange(0, 65535), metavar="N", help="Default: the first free from 6006."
)
_browser_option = click.option("--no-browser", is_flag=True, help="Only print the address.")


def _parse_count(context: click.Context, option: click.Parameter, text: str | None) -> int | None:
    if text is None:
        return None
    match = re.fullmatch(r"([0-9]+(?:\.[0-9]+)?) ?([kmb]?)", re.sub("[,_]", "", text.lower()))
    if match is None:
        raise click.BadParameter("give a count such as 650, 40k or 1.5M")
    return int(Decimal(match[1]) * _COUNT_UNITS[match[2]])


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(package_name="tb-structview", message="%(prog)s %(version)s")
def cli() -> None:
    """See a logged graph as the model its author wrote, and what changed between two graphs.

    A SOURCE is a logdir, an event file, a graph file (.pb, .pbtxt, .meta, a SavedModel, Keras
    .json or .keras), or an id from `list`.

    Exit status: 0 done or same model, 1 different, 2 bad input or usage, 3 undecided.
    """


@cli.command()
@_port_option
@_browser_option
def demo(port: int | None, no_browser: bool) -> None:
    """Open the demo logs in TensorBoard."""
    from tb_structview._cli.serving import DEMO_RUN, demo_logs, serve

    serve([str(demo_logs())], port, open_browser=not no_browser, run=DEMO_RUN)


@cli.command()
@click.argument("sources", metavar="SOURCE...", nargs=-1, required=True)
@_port_option
@_browser_option
def view(sources: tuple[str, ...], port: int | None, no_browser: bool) -> None:
    """Open logdirs or graph files in TensorBoard."""
    from tb_structview._cli.serving import serve

    serve(sources, port, open_browser=not no_browser)


@cli.command("list")
@click.argument("path")
@click.option(
    "--kind",
    "kinds",
    multiple=True,
    type=click.Choice(_KINDS, case_sensitive=False),
    help="Only models with a layer or block of this kind. Repeat it to ask for several.",
)
@click.option("--name", metavar="TEXT", default="", help="Only where a run or layer has this text.")
@click.option("--min-parameters", metavar="N", callback=_parse_count, help="Such as 650 or 40k.")
@click.option("--max-parameters", metavar="N", callback=_parse_count, help="Such as 1.5M.")
@click.option("--metric", metavar="TAG", help="Rank by a scalar: Loss/val, validation/epoch_loss.")
@click.option(
    "--best", type=click.Choice(["lowest", "highest"]), help="Default: by the tag's name."
)
@click.option("--baseline", metavar="SOURCE", help="The run to tell the others from.")
@click.option("--csv", is_flag=True, help="Print the ranking as CSV.")
@click.option("--markdown", is_flag=True, help="Print the ranking as Markdown.")
@click.option("--ids", "ids_only", is_flag=True, help="Print only the ids, one a line.")
@_json_option
def list_command(
    path: str,
    kinds: tuple[str, ...],
    name: str,
    min_parameters: int | None,
    max_parameters: int | None,
    metric: str | None,
    best: str | None,
    baseline: str | None,
    csv: bool,
    markdown: bool,
    ids_only: bool,
    as_json: bool,
) -> None:
    """List the graphs under PATH, grouped by model.

    Each has an id that any command takes as SOURCE. With --metric or --baseline, the runs are
    ranked by their result, each with its edit from the baseline.
    """
    from tb_structview._cli.listing import Filter, show_listing, show_sweep
    from tb_structview._cli.sweeps import SweepOptions

    if ids_only + as_json + csv + markdown > 1:
        raise click.UsageError("give only one of --ids, --json, --csv and --markdown")
    wanted = Filter(kinds, name, min_parameters, max_parameters)
    options = SweepOptions(
        metric, best, baseline, "csv" if csv else "markdown" if markdown else None
    )
    if options == SweepOptions():
        show_listing(path, wanted, ids_only, as_json)
    else:
        show_sweep(path, wanted, options, ids_only, as_json)


@cli.command()
@click.argument("source")
@_scope_option
@click.option("--depth", type=click.IntRange(1), metavar="N", help="Show N levels of the tree.")
@click.option("--all", "whole", is_flag=True, help="Do not abridge a long tree.")
@_json_option
@collector_paused()
def summary(source: str, scope: str | None, depth: int | None, whole: bool, as_json: bool) -> None:
    """Print the model as a tree, with parameters and findings.

    The JSON is a description without weights, which `diff` can check against a graph later.
    """
    structure = _load(source, scope, warn=as_json)
    text: str | bytes
    with terminal.progress("summarising"):
        if as_json:
            text = terminal.json_bytes(structure.to_dict())
        else:
            from tb_structview._views.text.summary import summary_text

            text = summary_text(structure._documents, depth, whole)
    terminal.show(text)


@cli.command()
@click.argument("source")
@_scope_option
@click.option("--slots", is_flag=True, help="List the optimizer's slots, not just count them.")
@_json_option
@collector_paused()
def variables(source: str, scope: str | None, slots: bool, as_json: bool) -> None:
    """Print the variables by scope, with shapes, roles and sharing."""
    from tb_structview._views.text.variables import variable_rows, variables_text

    rows = variable_rows(_load(source, scope)._analysis)
    terminal.show(terminal.json_bytes(rows) if as_json else variables_text(rows, slots))


@cli.command()
@click.argument("sources", metavar="SOURCE...", nargs=-1, required=True)
@_scope_option
def fingerprint(sources: tuple[str, ...], scope: str | None) -> None:
    """Print one fingerprint a line: equal for the same model."""
    for source in sources:
        with collector_paused():
            structure = _load(source, scope)
            with terminal.progress("fingerprinting"):
                line = structure.fingerprint
        terminal.show(line)


@cli.command("diff")
@click.argument("a")
@click.argument("b")
@click.option("--scope-a", metavar="NAME", help="Only A's model under this name scope.")
@click.option("--scope-b", metavar="NAME", help="Only B's model under this name scope.")
@click.option("--strict", is_flag=True, help="Undecided unless the files tell everything.")
@click.option("--layers", is_flag=True, help="Exit by whether the layers agree, as for a port.")
@click.option("-v", "--verbose", is_flag=True, help="List the ops and attributes that differ.")
@click.option("--html", type=_OUTPUT_FILE, help="Also write the two side by side, as one file.")
@click.option("--markdown", is_flag=True, help="Print Markdown, for a pull request.")
@_json_option
@collector_paused()
def diff_command(
    a: str,
    b: str,
    scope_a: str | None,
    scope_b: str | None,
    strict: bool,
    layers: bool,
    verbose: bool,
    html: Path | None,
    markdown: bool,
    as_json: bool,
) -> int:
    """Say whether A and B are the same model, and what changed.

    Each is a SOURCE, a fingerprint, or a file saved from `summary --json` or `fingerprint`.
    """
    from tb_structview._api.diffs import diff
    from tb_structview._views.text.diff import diff_text

    if markdown and as_json:
        raise click.UsageError("give --markdown or --json, not both")
    if html is not None:
        _refuse_to_overwrite(html, (a, b))
    sides = _side(a, scope_a), _side(b, scope_b)
    with terminal.progress("comparing") as set_stage:
        found = diff(*sides, strict=strict)
        if html is not None:
            from tb_structview._api.exports import export_html

            set_stage(f"writing {html}")
            export_html(found, html)
    description = found._description
    if layers:
        description["same_layers"] = found.same_layers
    if as_json:
        terminal.show(terminal.json_bytes(description))
    elif markdown:  # As bytes, so that a file gets UTF-8 whatever the terminal's encoding.
        terminal.show(found.to_markdown().rstrip().encode())
    else:
        terminal.show(diff_text(description, verbose))
    return _LAYERS_STATUS[found.same_layers] if layers else _VERDICT_STATUS[found.verdict]


@cli.command()
@click.argument("sources", metavar="SOURCE...", nargs=-1, required=True)
@click.option("-o", "--output", type=_OUTPUT_FILE, required=True, help="A .html, .svg or .png.")
@click.option("--training", is_flag=True, help="Also hold the runs' histograms and profiles.")
@collector_paused()
def export(sources: tuple[str, ...], output: Path, training: bool) -> None:
    """Write the whole viewer as one self-contained HTML file, or a picture.

    One SOURCE gives every graph in it. Several give one graph each, ready to compare.
    A picture shows one SOURCE, or two with their verdict and changes.
    """
    from tb_structview._api.exports import collect
    from tb_structview._api.pages import page_of
    from tb_structview._export.writing import write_atomically
    from tb_structview._wording import counted

    _refuse_to_overwrite(output, sources)
    if output.suffix.lower() in _PICTURE_SUFFIXES:
        _export_picture(sources, output)
        return
    with terminal.progress("analysing") as set_stage:
        contents = collect(sources)
        set_stage(f"writing {output}")
        page = page_of(contents, training)
        write_atomically(output, page)
    warnings = [line for structure in contents.structures for line in structure.warnings]
    for line in dict.fromkeys([*contents.notes, *warnings]):
        terminal.warn(line)
    held = counted(len(contents.structures), "graph")
    terminal.note(f"Wrote {output}: {held}, {len(page) / 1e6:.1f} MB")


def _export_picture(sources: tuple[str, ...], output: Path) -> None:
    from tb_structview._api.diffs import diff
    from tb_structview._api.exports import export_image

    if len(sources) > 2:
        raise click.UsageError("a picture shows one SOURCE, or compares two")
    first, *rest = (_load(source, None) for source in sources)
    with terminal.progress(f"drawing {output}"):
        try:
            export_image(diff(first, rest[0]) if rest else first, output)
        except ModuleNotFoundError as error:
            raise click.ClickException(str(error)) from None
    terminal.note(f"Wrote {output}")


def _load(source: str, scope: str | None, warn: bool = True) -> "Structure":
    from tb_structview._api.structures import load_in_stages

    with terminal.progress(source) as set_stage:
        structure = load_in_stages(source, scope, lambda stage: set_stage(f"{stage}: {source}"))
    for warning in structure.warnings if warn else ():
        terminal.warn(warning)
    return structure


def _refuse_to_overwrite(output: Path, sources: tuple[str, ...]) -> None:
    from tb_structview._sources.search import FileSearch

    roots = (FileSearch(source).root for source in sources)
    files = [root for root in roots if isinstance(root, Path)]
    if output.exists() and any(file.exists() and output.samefile(file) for file in files):
        raise click.ClickException(f"{output}: is a source, so it is not overwritten")


def _side(source: str, scope: str | None) -> "Structure | StoredModel":
    from tb_structview._api.stored import read_stored

    stored = read_stored(source)
    if stored is not None and scope is not None:
        raise click.ClickException(f"{source}: holds no graph that a scope could narrow")
    return stored or _load(source, scope, warn=False)
