"""`demo` and `view`: TensorBoard in this process, open at the Structure tab."""

import signal
import sys
import tempfile
import threading
import webbrowser
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from types import ModuleType

import click

from tb_structview._cli import terminal
from tb_structview._sources import choose_graph
from tb_structview._sources.locations import is_remote, kind_of
from tb_structview._sources.search import FileSearch

_PACKAGE = Path(__file__).resolve().parents[1]
# An untimed wait cannot be interrupted on Windows.
_WAKE_SECONDS = 0.5
DEMO_RUN = "torch_transformer"  # The model in the README's picture.


def demo_logs() -> Path:
    """Inside the package once it is built, and beside it in a checkout."""
    packaged = _PACKAGE / "_demo_logs"
    return packaged if packaged.is_dir() else _PACKAGE.parent / "demo_logs"


def serve(sources: Sequence[str], port: int | None, open_browser: bool, run: str = "") -> None:
    """`run` is the run that the tab opens on, in place of the first."""
    # Stopping by signal then cleans up as Ctrl+C does.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with tempfile.TemporaryDirectory() as empty_folder, suppress(KeyboardInterrupt):
        flags = _source_flags(sources, empty_folder)
        if port is not None:
            flags.append(f"--port={port}")
        if not any(map(is_remote, sources)):  # TensorBoard's other tabs may need it for a URL.
            _keep_tensorflow_out()
        with terminal.progress("starting TensorBoard"):
            address = f"{_launch(flags)}#structview" + (run and f"&p.structview.run={run}")
        terminal.show(f"Structure is at {address} (Ctrl+C stops it)")
        if open_browser:
            webbrowser.open(address)
        while True:
            threading.Event().wait(_WAKE_SECONDS)


def _source_flags(sources: Sequence[str], empty_folder: str) -> list[str]:
    """One logdir goes to TensorBoard itself, so that its other tabs show the runs too."""
    folders = [source for source in sources if _is_logdir(source)]
    if len(sources) == 1 and folders:
        return [f"--logdir={sources[0]}"]
    for source in sources:
        # A folder may get its graph later, but a wrong file is best said here.
        if source not in folders or is_remote(source):
            choose_graph(source)
    return [f"--logdir={empty_folder}", *(f"--structview_source={source}" for source in sources)]


def _is_logdir(source: str) -> bool:
    """A URL that cannot be reached from here may still be a logdir that TensorBoard can read."""
    kind = kind_of(FileSearch(source).root)
    return kind == "folder" or (kind is None and is_remote(source))


def _keep_tensorflow_out() -> None:
    """If this module exists TensorBoard uses its stub for TensorFlow, and starts seconds sooner."""
    sys.modules.setdefault("tensorboard.compat.notf", ModuleType("tensorboard.compat.notf"))


def _launch(flags: list[str]) -> str:
    try:
        import absl.logging
        from tensorboard import default, program
    except ModuleNotFoundError as error:
        advice = ': run pip install "setuptools<81"' if error.name == "pkg_resources" else ""
        raise click.ClickException(f"TensorBoard lacks the module {error.name}{advice}") from None
    absl.logging.set_verbosity(absl.logging.WARNING)
    board = program.TensorBoard(plugins=default.get_plugins())
    board.configure(["tensorboard", "--host=localhost", *flags])
    try:
        return str(board.launch())
    except program.TensorBoardServerException as error:
        raise click.ClickException(error.msg) from None
