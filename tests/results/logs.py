"""Writes runs with results, as each writer lays them out, without any framework."""

import math
import struct

from tensorboard.compat.proto import config_pb2, event_pb2, types_pb2
from tensorboard.plugins.hparams.plugin_data_pb2 import HParamsPluginData

import tb_structview as sv
from tb_structview._analysis import analyse
from tb_structview._importers import import_graph
from tb_structview._results.run_graph import RunGraph
from tb_structview._results.runs import Runs
from tb_structview._views.graph_documents import GraphDocuments
from tb_structview._views.sweep.choice import Choice
from tb_structview._views.sweep.table import Sweep
from tb_structview._views.training import training_document
from tests.sources.files import dense_graph, graph_event, write_run

LAYERS = ("fc1", "fc2", "fc3", "logits")


def scalar(tag, step, number, as_tensor=False):
    event = event_pb2.Event(wall_time=1.0 + step, step=step)
    value = event.summary.value.add(tag=tag)
    if as_tensor:
        value.tensor.dtype = types_pb2.DT_FLOAT
        value.tensor.tensor_shape.SetInParent()
        value.tensor.tensor_content = struct.pack("<f", number)
        value.metadata.plugin_data.plugin_name = "scalars"
    else:
        value.simple_value = number
    return event


def curve(tag, numbers, start=0, as_tensor=False):
    return [scalar(tag, step, number, as_tensor) for step, number in enumerate(numbers, start)]


def hparams(**values):
    data = HParamsPluginData()
    for name, value in values.items():
        kind = {str: "string_value", bool: "bool_value"}.get(type(value), "number_value")
        setattr(data.session_start_info.hparams[name], kind, value)
    event = event_pb2.Event(wall_time=1.0)
    plugin = event.summary.value.add(tag="_hparams_/session_start_info").metadata.plugin_data
    plugin.plugin_name, plugin.content = "hparams", data.SerializeToString()
    return event


def histograms(tag, sizes, count=24):
    """At each step, values of plus and minus that size."""
    events = [event_pb2.Event(wall_time=1.0, step=step) for step in range(len(sizes))]
    for event, size in zip(events, sizes, strict=True):
        histogram = event.summary.value.add(tag=tag).histo
        histogram.min, histogram.max, histogram.num = -size, size, count
        histogram.sum, histogram.sum_squares = 0 * size, count * size * size
        histogram.bucket_limit.extend([0, 1e9])
        histogram.bucket.extend([count / 2, count / 2])
    return events


def profile(step, *records, device="/device:CPU:0"):
    """Each record is an op's name, its microseconds and its bytes, and perhaps its device."""
    metadata = config_pb2.RunMetadata()
    for name, micros, size, *own in records:
        stats = metadata.step_stats.dev_stats.add(device=own[0] if own else device)
        stats.node_stats.add(node_name=name, all_end_rel_micros=micros).memory.add(total_bytes=size)
    event = event_pb2.Event(wall_time=1.0, step=step)
    event.tagged_run_metadata.tag = f"step{step}"
    event.tagged_run_metadata.run_metadata = metadata.SerializeToString()
    return event


def trial(folder, losses, *events, units=24, layers=LAYERS, **settings):
    """Laid out as Keras does."""
    write_run(folder / "train", graph_event(dense_graph(units, layers)), *events)
    write_run(folder / "validation", *curve("epoch_loss", losses, as_tensor=True))
    if settings:
        write_run(folder, hparams(**settings))


def write_sweep(logs):
    for seed, best in enumerate([0.5, 0.5625, 0.4375]):
        trial(logs / f"trial_{seed}", [2, best, 1], seed=seed, lr=0.1)
    trial(logs / "trial_3", [2, 1, 0.125], units=48, seed=0, lr=0.1)
    trial(logs / "trial_4", [2, 1, 0.40625], seed=0, lr=0.5)
    blown = histograms("fc2/kernel", [0.2, 0.2, math.nan]) + histograms("fc1/kernel", [0.2] * 3)
    timed = profile(2, ("fc1/MatMul", 300, 4096), ("fc2/MatMul", 100, 0))
    trial(logs / "trial_5", [2, 1, math.nan], *blown, timed, seed=0, lr=9)
    return logs


def _searched(logs):
    graphs = sv.find_graphs(logs)
    return graphs, [RunGraph.of(graph, logs) for graph in graphs]


def sweep_of(logs):
    (graphs, places), sweep = _searched(logs), Sweep(Runs())
    for graph in graphs:
        sweep.add(graph.id, graph.id, lambda graph=graph: analyse(import_graph(graph.read())))
    sweep.search(places)
    return sweep


def rows_of(logs, **choice):
    return {row["runs"][0]["name"]: row for row in sweep_of(logs).table(Choice(**choice))["rows"]}


def training_of(logs):
    """The document of the folder's first graph, and that graph's other documents."""
    (graphs, places), runs = _searched(logs), Runs()
    runs.search(places)
    documents = GraphDocuments(analyse(import_graph(graphs[0].read())), "GraphDef")
    return training_document(runs, places[0], documents), documents.model()
