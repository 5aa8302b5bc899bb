"""Reads the measured time and memory of ops, from RunMetadata and from the profiler's files."""

import re
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from google.protobuf.message import DecodeError
from tensorboard.compat.proto.config_pb2 import RunMetadata
from tensorboard.compat.proto.event_pb2 import Event

from tb_structview._results.logdir import Logdir
from tb_structview._results.logged import OpCost, Profile
from tb_structview._results.trials import Trial
from tb_structview._results.xplane import read_xplane
from tb_structview._sources.decoding.opening import check_size, open_content
from tb_structview._sources.decoding.wire import Span
from tb_structview._sources.faults import Unreadable, cause_of
from tb_structview._sources.locations import Location
from tb_structview._sources.walking import names_in, natural_key

# Each is a choice in a menu, and a list of every box's cost.
MAX_PROFILES = 20
_LARGEST_PROFILE_BYTES = 256 * 1024**2
_GPU = re.compile(r"/(?:device:)?gpu:", re.I)


def read_profiles(logdir: Logdir, trial: Trial) -> tuple[list[Profile], dict[str, str]]:
    """The latest profiles, oldest first, and why any file was left out."""
    profiles, faults = [], {}
    files = logdir.files(trial.graph_folder)
    logged = [(file.path, record) for file in files for record in file.profiles]
    for path, record in [*logged, *((path, None) for path in _captures(logdir, trial))][
        -MAX_PROFILES:
    ]:
        try:
            with open_content(path) as content:
                span = Span(content.span.file, *record) if record else content.span
                check_size(span.size, _LARGEST_PROFILE_BYTES, "a profile")
                data = span.read()
            name = f"{path.parent.name} {path.name.removesuffix('.xplane.pb')}"
            profile = _of_event(data) if record else Profile(name, None, read_xplane(data))
        except (DecodeError, UnicodeDecodeError):
            faults[path.name] = "holds a damaged profile"
        except (Unreadable, OSError) as error:
            faults[path.name] = cause_of(error)
        else:
            if profile.ops:  # PyTorch's add_graph and TF2's callback write one without timings.
                profiles.append(profile)
    return profiles, faults


def _captures(logdir: Logdir, trial: Trial) -> Iterator[Location]:
    """Keras 3 writes them under `train`, and tf-keras beside it."""
    for folder in dict.fromkeys([trial.name, trial.graph_folder]):
        parent = (logdir.root if folder == "." else logdir.root / folder) / "plugins" / "profile"
        for capture in sorted(names_in(parent), key=natural_key):
            for name in sorted(names_in(parent / capture)):
                if name.endswith(".xplane.pb"):
                    yield parent / capture / name


def _of_event(data: bytes) -> Profile:
    event: Any = Event.FromString(data)
    devices = RunMetadata.FromString(event.tagged_run_metadata.run_metadata).step_stats.dev_stats
    # A GPU's op is listed at its launch, on its own stream, and on "stream:all", which is its time.
    has_streams = any(device.device.endswith("/stream:all") for device in devices)
    ops: defaultdict[str, OpCost] = defaultdict(OpCost)
    for device in devices:
        name = device.device
        if re.search(r"/stream:[0-9]|/memcpy$|^/host:", name):
            continue
        is_launch = has_streams and _GPU.search(name) and not name.endswith("/stream:all")
        for node in device.node_stats:
            op = str(node.node_name).partition(":")[0]
            micros = 0 if is_launch else node.all_end_rel_micros
            ops[op] = ops[op].plus(OpCost(micros, sum(use.total_bytes for use in node.memory)))
    return Profile(str(event.tagged_run_metadata.tag), event.step, dict(ops))
