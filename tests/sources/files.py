"""Writes small graphs and the files that hold them, without TensorFlow."""

import io
import json
import struct
import zipfile

from google.protobuf import text_format
from tensorboard.compat.proto import config_pb2, event_pb2, graph_pb2, meta_graph_pb2, types_pb2

from tb_structview._sources.decoding.parsing import saved_model_class
from tb_structview._sources.decoding.records import checksum

EVENTS = "events.out.tfevents.1700000000.host"


def dense_graph(units=24, layers=("hidden", "logits"), inputs=8):
    """Dense layers in a row. The last has 3 units, and the others `units`."""
    graph = graph_pb2.GraphDef()

    def add(name, op, *operands, shape):
        node = graph.node.add(name=name, op=op, input=operands)
        shapes = [node.attr["_output_shapes"].list.shape.add()]
        node.attr["T" if operands else "dtype"].type = types_pb2.DT_FLOAT
        if not operands:
            shapes.append(node.attr["shape"].shape)
        for target in shapes:
            for size in shape:
                target.dim.add(size=size)
        return name

    width, value = inputs, add("x", "Placeholder", shape=[-1, inputs])
    for layer in layers:
        out = 3 if layer == layers[-1] else units
        kernel = add(f"{layer}/kernel", "VariableV2", shape=[width, out])
        value = add(f"{layer}/MatMul", "MatMul", value, kernel, shape=[-1, out])
        value, width = add(f"{layer}/Relu", "Relu", value, shape=[-1, out]), out
    return graph


def meta_graph(graph, signatures=(), tags=("serve",)):
    meta = meta_graph_pb2.MetaGraphDef(graph_def=graph)
    meta.meta_info_def.tags.extend(tags)
    meta.collection_def["train_op"].node_list.value.append(graph.node[-1].name)
    for name in signatures:
        meta.signature_def[name].inputs["x"].name = "x:0"
        meta.signature_def[name].outputs["y"].name = f"{graph.node[-1].name}:0"
    return meta


def saved_model(*meta_graphs):
    return saved_model_class()(saved_model_schema_version=1, meta_graphs=meta_graphs)


def keras_json(units=4):
    layers = [
        {"class_name": "InputLayer", "config": {"name": "x", "batch_shape": [None, 8]}},
        {"class_name": "Dense", "config": {"name": "dense", "units": units, "activation": "relu"}},
    ]
    return json.dumps({"class_name": "Sequential", "config": {"name": "net", "layers": layers}})


def keras_archive():
    with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
        archive.writestr("config.json", keras_json())
    return content.getvalue()


def as_text(message):
    return text_format.MessageToString(message)


def graph_event(graph, time=1.0, step=0):
    return event_pb2.Event(wall_time=time, step=step, graph_def=graph.SerializeToString())


def meta_graph_event(graph, time=1.0):
    return event_pb2.Event(wall_time=time, meta_graph_def=meta_graph(graph).SerializeToString())


def scalar_event(step, tag="loss"):
    event = event_pb2.Event(wall_time=1.0, step=step)
    event.summary.value.add(tag=tag, simple_value=0.5)
    return event


def blob_event(plugin, tag, blob, time=1.0, step=0):
    event = event_pb2.Event(wall_time=time, step=step)
    value = event.summary.value.add(tag=tag)
    value.tensor.dtype = types_pb2.DT_STRING
    value.tensor.tensor_shape.SetInParent()
    value.tensor.string_val.append(blob)
    value.metadata.plugin_data.plugin_name = plugin
    value.metadata.plugin_data.content = b"1"
    return event


def keras_event(time=1.0):
    return blob_event("graph_keras_model", "keras", keras_json().encode(), time)


def eager_op():
    graph = graph_pb2.GraphDef()
    graph.node.add(name="x", op="_Arg")
    graph.node.add(name="Neg", op="Neg", input=["x"])
    graph.node.add(name="y", op="_Retval", input=["Neg"])
    return graph


def trace_event(*functions, time=1.0):
    trace = config_pb2.RunMetadata()
    for function in functions:
        trace.function_graphs.add(pre_optimization_graph=function)
    return blob_event("graph_run_metadata_graph", "step", trace.SerializeToString(), time)


def records(*events):
    framed = []
    for event in events:
        data = event.SerializeToString()
        length = struct.pack("<Q", len(data))
        framed += [length, checksum(length), data, checksum(data)]
    return b"".join(framed)


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def write_run(folder, *events, name=EVENTS):
    version = event_pb2.Event(wall_time=1.0, file_version="brain.Event:2")
    return write(folder / name, records(version, *events))


def append(path, content):
    with path.open("ab") as file:
        file.write(content)


def flip(data, offset):
    changed = bytearray(data)
    changed[offset] ^= 1
    return bytes(changed)
