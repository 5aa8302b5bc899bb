"""Times `tb-structview --help`, and what the plugin adds to TensorBoard's start.

Target: under 0.3 s each. Times are wall seconds, the best of the runs.
"""

import argparse
import subprocess
import sys
import tempfile
import time

# Everything that TensorBoard asks of a plugin before it serves, once its own modules are in.
LOAD_PLUGIN = """
import sys, time, types
from tensorboard import default, program
from tensorboard.plugins.base_plugin import TBContext
start = time.perf_counter()
from tb_structview._plugin.loader import StructureLoader
plugin = StructureLoader().load(TBContext(logdir=sys.argv[1], flags=types.SimpleNamespace()))
plugin.get_plugin_apps(), plugin.frontend_metadata()
print(time.perf_counter() - start)
"""


def python_seconds(*arguments: str) -> float:
    start = time.perf_counter()
    subprocess.run([sys.executable, *arguments], check=True, stdout=subprocess.DEVNULL)
    return time.perf_counter() - start


def plugin_seconds() -> float:
    with tempfile.TemporaryDirectory() as logdir:
        return float(subprocess.check_output([sys.executable, "-c", LOAD_PLUGIN, logdir]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=5)
    runs = range(parser.parse_args().runs)
    floor = min(python_seconds("-c", "pass") for _ in runs)
    help_seconds = min(python_seconds("-m", "tb_structview", "--help") for _ in runs)
    print(f"Python alone          {floor:.3f} s")
    print(f"tb-structview --help  {help_seconds:.3f} s  {help_seconds / floor:.1f}×")
    print(f"loading the plugin    {min(plugin_seconds() for _ in runs):.3f} s")


if __name__ == "__main__":
    main()
