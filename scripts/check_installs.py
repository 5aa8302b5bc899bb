"""Installs the last commit in each supported way, and tries the tab, the readers and the extras.

    python scripts/check_installs.py [--oldest python3.10] [--newest python3.13] [CASE...]

Each case gets a new environment in a temporary folder, outside the checkout. Needs git, npm and
a POSIX system. Exits 1 if a case fails.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
import urllib.request
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parents[1]
WAIT_SECONDS = 120
PACKAGED_FILES = ("py.typed", "_static/NOTICES.txt", "licenses/LICENSE")
LIST_FILES = "import importlib.metadata as m; print(*m.files('tb-structview'), sep='\\n')"
LOAD_LIVE_GRAPH = """
import tensorflow as tf, tb_structview as sv
kernel = tf.Variable(tf.ones([3, 2]))
function = tf.function(lambda x: x @ kernel).get_concrete_function(tf.TensorSpec([None, 3]))
assert sv.load(function).trainable_parameters == 6
"""
# The tests' own helpers write the ONNX file, so that the onnx package is not installed.
WRITE_ONNX = """
import pathlib, runpy, sys, types
onnx = types.SimpleNamespace(**runpy.run_path(sys.argv[1] + "/tests/importers/onnx/building.py"))
nodes, weights = onnx.linear("fc", "x", 3, 2)
graph = onnx.graph(nodes, [onnx.value("x", [1, 3])], "fc", weights)
pathlib.Path("model.onnx").write_bytes(onnx.model_bytes(graph))
"""
LOAD_ONNX = """
import tb_structview as sv
assert sv.load("model.onnx").trainable_parameters == 8
"""
WRITE_HDF5 = """
import json, h5py
dense = {"name": "fc", "units": 2, "batch_input_shape": [None, 3]}
model = {"name": "model", "layers": [{"class_name": "Dense", "config": dense}]}
with h5py.File("model.h5", "w") as file:
    file.attrs["model_config"] = json.dumps({"class_name": "Sequential", "config": model})
"""
LOG_TORCH_MODEL = """
import torch, tb_structview as sv
sv.log_graph(torch.nn.Linear(3, 2), "torch_run", torch.ones(1, 3))
assert sv.load("torch_run").trainable_parameters == 8
"""
# Each extra but `dev`, which `run.py test` installs, with a package that it brings.
EXTRAS = {"hdf5": "h5py", "pictures": "mini_racer", "remote": "fsspec", "tensorflow": "tensorflow"}
FRAMEWORKS = {"flax", "jax", "keras", "onnx", "tensorflow", "tf_keras", "torch"}


class Case(NamedTuple):
    python: str  # "oldest" or "newest".
    from_git: bool = False  # Otherwise a wheel is built from the source archive, without Node.
    already_installed: tuple[str, ...] = ()  # Installing must leave these as they are.
    extra: str = ""


CASES = {
    "archive": Case("newest"),
    "git": Case("oldest", from_git=True),
    # Without these two pins TensorBoard 2.15 itself does not start.
    "old-tensorboard": Case("oldest", False, ("tensorboard==2.15.0", "numpy<2", "setuptools<81")),
    "old-tensorflow": Case("oldest", False, ("tensorflow==2.15.1",)),
    "torch": Case("newest", False, ("torch==2.13.0",)),
    **{extra: Case("newest", extra=extra) for extra in EXTRAS},
}


class CheckFailed(Exception):
    pass


def expect(condition: object, fault: str) -> None:
    if not condition:
        raise CheckFailed(fault)


class Environment:
    def __init__(self, python: str, folder: Path, with_node: bool) -> None:
        subprocess.run([python, "-m", "venv", folder], check=True)
        self.folder = folder
        search_path = [str(folder / "bin"), *([os.environ["PATH"]] if with_node else [])]
        self.variables = {**os.environ, "PATH": os.pathsep.join(search_path), "PYTHONPATH": ""}

    def run(self, *command: str | Path, status: int = 0) -> str:
        """What the command prints: its errors, if it is meant to fail."""
        done = subprocess.run(
            command, env=self.variables, cwd=self.folder, capture_output=True, text=True
        )
        printed = (done.stdout + done.stderr)[-2000:]
        expect(done.returncode == status, f"{command} exited {done.returncode}:\n{printed}")
        return done.stderr if status else done.stdout

    def install(self, *requirements: str | Path) -> None:
        self.run("pip", "install", "--no-compile", *requirements)

    def packages(self) -> set[str]:
        return set(self.run("pip", "list", "--format=freeze").split())

    @contextmanager
    def serving(self, *command: str | Path) -> Iterator[str]:
        """Yields the plugin's address, once the command has printed TensorBoard's."""
        with subprocess.Popen(
            [*command, "--port=0"],
            env=self.variables,
            cwd=self.folder,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        ) as server:
            try:
                words = (word for line in server.stdout for word in line.split())
                address = next((w for w in words if w.startswith("http://localhost:")), "")
                expect(address, f"{command} did not start")
                yield f"{address.partition('#')[0]}data/plugin/structview/"
            finally:
                server.terminate()


def fetch(address: str) -> bytes:
    """Asks until the work behind the address is done."""
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    deadline = time.monotonic() + WAIT_SECONDS
    while time.monotonic() < deadline:
        with direct.open(address, timeout=WAIT_SECONDS) as reply:
            body = reply.read()
        if reply.status == 200 and not (
            address.endswith("catalog") and json.loads(body)["scanning"]
        ):
            return body
        time.sleep(0.2)
    raise CheckFailed(f"{address} was not ready in {WAIT_SECONDS} s")


def check_tab(plugin: str) -> None:
    expect(b"render" in fetch(f"{plugin}index.js"), "the tab's script is missing")
    graphs = json.loads(fetch(f"{plugin}v1/catalog"))["graphs"]
    expect(graphs, "the tab lists no graph")
    for graph in graphs:
        model = json.loads(fetch(f"{plugin}v1/model/{graph['id']}"))
        expect(model["layers"], f"the tab shows no layer for {graph['run']}")


def check_extras(environment: Environment, installed: set[str], clone: Path) -> None:
    """Each feature works if its package is there, and otherwise names the extra to install."""
    run, logs = environment.run, clone / "demo_logs" / "resnet_before"
    if "h5py" in installed:
        run("python", "-c", WRITE_HDF5)
    else:
        (environment.folder / "model.h5").write_bytes(b"\x89HDF\r\n\x1a\n model_config")
    for extra, arguments, expected in (
        ("hdf5", ("summary", "model.h5"), "8 trainable parameters"),
        ("pictures", ("export", logs, "-o", "model.png"), ""),
        ("remote", ("summary", f"simplecache::{logs.as_uri()}"), "77,642 trainable"),
    ):
        works = EXTRAS[extra] in installed
        printed = run("tb-structview", *arguments, status=0 if works else 2)
        expect((expected if works else f"[{extra}]") in printed, f"{arguments} printed {printed}")
    if EXTRAS["pictures"] in installed:
        expect((environment.folder / "model.png").read_bytes()[1:4] == b"PNG", "bad picture")


def check_frameworks(environment: Environment, installed: set[str], clone: Path) -> None:
    environment.run("python", "-c", WRITE_ONNX, clone)
    environment.run("python", "-c", LOAD_ONNX)
    if "tensorflow" in installed:
        # In one process, since ONNX's messages must live beside TensorFlow's in its protobuf.
        environment.run("python", "-c", LOAD_LIVE_GRAPH + LOAD_ONNX)
    if "torch" in installed:
        environment.run("python", "-c", LOG_TORCH_MODEL)


def names_of(packages: set[str]) -> set[str]:
    return {package.partition("==")[0].lower().replace("-", "_") for package in packages}


def check(case: Case, environment: Environment, clone: Path, archive: Path) -> str:
    """Returns the demo's fingerprints, which must not depend on what is installed."""
    if case.already_installed:
        environment.install(*case.already_installed)
    before = environment.packages()
    source = f"git+{clone.as_uri()}" if case.from_git else archive.as_uri()
    environment.install(f"tb-structview[{case.extra}] @ {source}" if case.extra else source)
    after = environment.packages()
    expect(before <= after, "installing replaced a package")
    brought = names_of(after - before) & FRAMEWORKS
    expect(bool(brought) == (case.extra == "tensorflow"), f"frameworks installed: {brought}")
    expect(not case.extra or EXTRAS[case.extra] in names_of(after), "the extra brought nothing")
    files = environment.run("python", "-c", LIST_FILES)
    for name in PACKAGED_FILES:
        expect(f"/{name}\n" in files, f"the package lacks {name}")

    logs = clone / "demo_logs"
    with environment.serving("tb-structview", "demo", "--no-browser") as plugin:
        check_tab(plugin)
    with environment.serving("tensorboard", f"--logdir={logs}") as plugin:
        check_tab(plugin)
    environment.run("tb-structview", "export", logs, "-o", "demo.html")
    expect("structview-documents" in (environment.folder / "demo.html").read_text(), "bad export")
    check_extras(environment, names_of(after), clone)
    check_frameworks(environment, names_of(after), clone)
    graph_ids = environment.run("tb-structview", "list", "--ids", logs).splitlines()
    return environment.run("tb-structview", "fingerprint", *graph_ids)


def build_archive(clone: Path, scratch: Path) -> Path:
    builder = Environment(sys.executable, scratch / "builder", with_node=True)
    builder.install("build")
    builder.run("python", "-m", "build", "--sdist", "--outdir", scratch, clone)
    return next(scratch.glob("*.tar.gz"))


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("cases", nargs="*", metavar="CASE", help=", ".join(CASES))
    parser.add_argument("--oldest", default="python3.10")
    parser.add_argument("--newest", default="python3.13")
    options = parser.parse_args()
    if unknown := set(options.cases) - set(CASES):
        parser.error(f"no such case: {', '.join(unknown)}")

    failures, fingerprints = 0, set()
    with tempfile.TemporaryDirectory() as folder:
        scratch, clone = Path(folder), Path(folder, "clone")
        subprocess.run(["git", "clone", "--quiet", ROOT, clone], check=True)
        archive = build_archive(clone, scratch)
        for name in options.cases or CASES:
            case = CASES[name]
            environment = Environment(getattr(options, case.python), scratch / name, case.from_git)
            try:
                fingerprints.add(check(case, environment, clone, archive))
                expect(len(fingerprints) == 1, "the fingerprints differ from an earlier case's")
                versions = sorted(
                    p for p in environment.packages() if p.startswith(("tensor", "proto"))
                )
                print(f"{name}: passed with {', '.join(versions)}", flush=True)
            except (CheckFailed, OSError) as fault:
                failures += 1
                print(f"{name}: FAILED: {fault}", flush=True)
            shutil.rmtree(environment.folder)
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
