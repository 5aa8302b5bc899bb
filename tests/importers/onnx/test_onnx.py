"""ONNX files, as each exporter writes them."""

import io
from itertools import count

import pytest
from tensorboard.compat.proto.graph_pb2 import GraphDef

import tb_structview as sv
from tb_structview import _limits
from tb_structview._sources.decoding.onnx_files import without_weights
from tb_structview._sources.decoding.wire import Span
from tests.importers.onnx.building import entries, graph, linear, model_bytes, node, tensor, value

X = [value("x", [2, 4])]
SIGNATURE = "pkg.torch.export.ExportedProgram.graph_signature"


@pytest.fixture
def load(tmp_path):
    numbers = count()

    def loaded(body, **fields):
        path = tmp_path / f"{next(numbers)}.onnx"
        path.write_bytes(body if isinstance(body, bytes) else model_bytes(body, **fields))
        return sv.load(path)

    return loaded


def mlp(units=6, **attributes):
    (first, weights), (second, more) = linear("fc", "x", 4, units), linear("out", "h", units, 2)
    activation = node("LeakyRelu", "fc", "h", **attributes)
    return graph([*first, activation, *second], X, "out", weights + more)


def layers(structure):
    return [(layer["name"], layer["parameters"]) for layer in structure.to_dict()["layers"]]


def signature(*parameters):
    return entries({SIGNATURE: "\n".join(f"p: PARAMETER target='{p}'" for p in parameters)})


def test_layers_and_weights_keep_their_names(load):
    described = load(mlp()).to_dict()
    assert described["dialect"] == "ONNX"
    assert [variable["name"] for variable in described["variables"]][:2] == ["fc.bias", "fc.weight"]
    assert layers(load(mlp())) == [("fc", 30), ("out", 14)]


def test_the_fingerprint_is_pinned(load):
    assert load(mlp()).fingerprint == "sv1-7436411f519b6a63d820840d766ad437"


def test_defaults_order_and_weight_values_do_not_count_but_settings_do(load):
    shuffled = mlp(alpha=0.01)
    shuffled["node"].reverse()
    assert load(shuffled).fingerprint == load(mlp()).fingerprint
    assert load(mlp(alpha=0.2)).fingerprint != load(mlp()).fingerprint


def test_axes_are_one_setting_as_an_attribute_or_an_operand(load):
    early = graph([node("ReduceMean", "x", "y", axes=[1])], X, "y")
    late = graph([node("ReduceMean", "x a", "y")], X, "y", [tensor("a", [1], [1], "q")])
    assert load(early, opset=11).fingerprint == load(late, opset=18).fingerprint


def test_an_early_softmax_over_several_axes_is_another_op(load):
    body = graph([node("Softmax", "x", "y", axis=1)], [value("x", [2, 3, 4])], "y")
    assert load(body, opset=11).fingerprint != load(body, opset=13).fingerprint


def test_large_weights_are_not_read():
    class Counting(io.BytesIO):
        total = 0

        def read(self, size=-1):
            self.total += size
            return super().read(size)

    data = model_bytes(mlp(units=20_000))
    file = Counting(data)
    assert len(without_weights(Span(file, 0, len(data)))) < 1000
    assert file.total < 2000 < len(data) / 100


def test_files_with_unread_weights_are_never_identical(load):
    assert sv.diff(load(mlp(20_000)), load(mlp(20_000))).verdict == "same-model"


def test_external_weights_may_be_missing(load):
    body = mlp()
    for weight in body["initializer"]:
        weight.update(raw_data=b"", data_location=1)
    assert load(body).fingerprint == load(mlp()).fingerprint


def test_a_transposed_nameless_kernel_takes_its_bias_as_one_layer(load):
    nodes = [
        node("MatMul", "x onnx::MatMul_7", "p", "/blocks/blocks.0/fc/MatMul"),
        node("Add", "blocks.0.fc.bias p", "s", "/blocks/blocks.0/fc/Add"),
        node("Mul", "s onnx::Mul_9", "y", "/Mul"),
    ]
    stored = [tensor("onnx::MatMul_7", [4, 3]), tensor("blocks.0.fc.bias", [3])]
    scale = tensor("onnx::Mul_9", [1])
    assert layers(load(graph(nodes, X, "y", [*stored, scale]))) == [("blocks.0.fc", 15)]


@pytest.mark.parametrize("exporter", ["TorchScript", "dynamo"])
def test_equal_weights_that_were_merged_are_counted_apart(load, exporter):
    ones = [tensor("a.weight", [4], [1.0])]
    if exporter == "dynamo":
        nodes = [
            node("LayerNormalization", "x a.weight", "h", scopes=["", "a", "layer_norm"]),
            node("LayerNormalization", "h a.weight", "y", scopes=["", "b", "layer_norm_1"]),
        ]
        body = graph(nodes, X, "y", ones, metadata_props=signature("a.weight", "b.weight"))
    else:
        nodes = [
            node("Identity", "a.weight", "b.weight"),
            node("LayerNormalization", "x a.weight", "h", "/a/LayerNormalization"),
            node("LayerNormalization", "h b.weight", "y", "/b/LayerNormalization"),
        ]
        body = graph(nodes, X, "y", ones)
    structure = load(body)
    assert (layers(structure), structure.trainable_parameters) == ([("a", 4), ("b", 4)], 8)
    assert "weights of b as one" in str(structure)


def test_a_folded_norm_is_told_and_the_layer_keeps_its_name(load):
    scopes = ["", "bn", "_native_batch_norm_legit_no_training"]
    nodes = [node("Conv", "x conv.weight conv.weight_bias", "y", scopes=scopes)]
    stored = [tensor("conv.weight", [2, 3, 1, 1]), tensor("conv.weight_bias", [2])]
    listed = signature("conv.weight", "bn.weight", "bn.bias")
    structure = load(graph(nodes, [value("x", [1, 3, 5, 5])], "y", stored, metadata_props=listed))
    assert layers(structure) == [("conv", 8)]
    assert "folded a batch norm into conv" in str(structure)


def test_a_table_that_was_replaced_by_its_rows_leaves_the_count_unknown(load):
    folded = value("rows", **{"pkg.onnxscript.optimizer.folded_from": ["pos.weight", "val_1"]})
    fields = {"value_info": [folded], "metadata_props": signature("pos.weight")}
    structure = load(
        graph([node("Add", "x rows", "y")], X, "y", [tensor("rows", [2, 4])], **fields)
    )
    assert (layers(structure), structure.trainable_parameters) == ([("pos", None)], None)


def test_scales_and_zero_points_are_no_weights(load):
    nodes = [node("DequantizeLinear", "fc.weight_quantized s z", "w"), node("MatMul", "x w", "y")]
    stored = [tensor("fc.weight_quantized", [4, 3], [1], "b"), tensor("s", [3])]
    structure = load(graph(nodes, X, "y", [*stored, tensor("z", [3], [0], "b")]))
    assert (layers(structure)[0][0], structure.trainable_parameters) == ("fc", 12)


def test_a_packed_kernel_counts_as_its_float_one(load):
    nodes = [node("MatMulNBits", "x fc.weight_Q4 s", "y", domain="com.microsoft", K=4, N=3)]
    packed = tensor("fc.weight_Q4", [3, 1, 2], [1], "b") | {"data_type": 2}
    assert load(graph(nodes, X, "y", [packed, tensor("s", [3])])).trainable_parameters == 12


def test_a_loop_reads_outer_weights_and_knows_its_trips(load):
    cell, weights = linear("cell", "h", 4, 4)
    inputs = [value("i"), value("go"), value("h")]
    body = graph([*cell, node("Identity", "go", "on")], inputs, "on cell cell")
    nodes = [node("Loop", "n - x", "last steps", body=body)]
    described = load(graph(nodes, X, "last steps", [*weights, tensor("n", [], [5], "q")])).to_dict()
    assert [loop["trips"] for loop in described["loops"]] == [5]
    assert described["trainable_parameters"] == 20


def test_weights_that_a_loop_carries_unchanged_are_weights(load):
    inputs = [value(name) for name in ("i", "go", "w", "h")]
    body = graph(
        [node("MatMul", "h w", "next"), node("Identity", "w", "same")], inputs, "go same next"
    )
    nodes = [node("Loop", "n - cell.weight x", "unread y", body=body)]
    stored = [tensor("cell.weight", [4, 4]), tensor("n", [], [5], "q")]
    assert layers(load(graph(nodes, X, "y", stored))) == [("cell", 16)]


def test_a_later_call_is_known_by_its_weight_not_by_its_number(load):
    calls = (("x a", "p", "dense_7"), ("p a", "q", "dense_7_1"), ("q b", "y", "dense_8"))
    nodes = [
        node("MatMul", f"{reads}:0", gives, f"{scope}/MatMul") for reads, gives, scope in calls
    ]
    body = graph(nodes, X, "y", [tensor("a:0", [4, 4]), tensor("b:0", [4, 4])])
    sites = {layer["name"]: layer["sites"] for layer in load(body).to_dict()["layers"]}
    assert sites == {"dense_7": 2, "dense_8": 1}


def test_the_direction_of_a_scan_counts(load):
    def scan(direction):
        body = graph([node("Sub", "h row", "next")], [value("h"), value("row")], "next")
        settings = {"num_scan_inputs": 1, "scan_input_directions": [direction]}
        nodes = [node("Scan", "start x", "y", body=body, **settings)]
        return load(graph(nodes, [*X, value("start", [4])], "y"))

    assert scan(0).to_dict()["loops"][0]["trips"] == 2
    assert scan(0).fingerprint != scan(1).fingerprint


def test_the_branches_of_an_if_are_told_apart(load):
    def choice(*activations):
        first, second = (graph([node(name, "x", name)], [], name) for name in activations)
        nodes = [node("If", "test", "y", then_branch=first, else_branch=second)]
        return load(graph(nodes, [*X, value("test", [], 9)], "y")).fingerprint

    assert choice("Relu", "Tanh") != choice("Tanh", "Relu")


def function(name, *nodes):
    return {"name": name, "domain": "own", "input": ["a"], "output": ["b"], "node": nodes}


def test_a_function_is_its_ops_with_the_attributes_of_its_call(load):
    inner = node("LeakyRelu", "a", "b") | {"attribute": [{"name": "alpha", "ref_attr_name": "k"}]}
    body = mlp()
    body["node"][1] = node("Act", "fc", "h", domain="own", k=0.2)
    called = load(body, functions=[function("Act", inner)])
    assert called.fingerprint == load(mlp(alpha=0.2)).fingerprint


def test_open_lengths_stay_open_through_computed_shapes(load):
    nodes = [
        node("Shape", "x", "lengths", end=2),
        node("Concat", "lengths heads", "target", axis=0),
        node("Reshape", "x target", "y"),
    ]
    body = graph(nodes, [value("x", [-1, -1, 12])], "y", [tensor("heads", [2], [-1, 4], "q")])
    assert "?×?×3×4" in str(load(body))


def test_settings_that_make_no_sense_cost_only_their_shapes(load):
    nodes = [
        node("ConstantOfShape", "times", "filled", value=1),
        node("Tile", "small times", "empty"),
        node("Concat", "x filled empty", "y", axis=0),
    ]
    stored = [tensor("times", [2], [10**12, 0], "q"), tensor("small", [1, 2], [1, 2], "q")]
    assert load(graph(nodes, X, "y", stored)).fingerprint


def test_a_logged_graph_has_its_layers_but_no_shapes():
    logged = GraphDef()
    for name in ("x", "y"):
        logged.node.add(name=name, op="Variable").attr["dtype"].type = 1
    conv = logged.node.add(name="y", op="Conv", input=["x", "stem.weight"])
    conv.attr["parameters"].s = b"kernel_shape = [3, 3] = 7, strides = [2, 2] = 7"
    structure = sv.load(logged)
    assert layers(structure) == [("stem", None)]
    assert "Conv 3×3 /2" in str(structure)


def test_a_value_that_nothing_gives_is_an_input_with_a_warning(load):
    [warning] = load(graph([node("Add", "x ghost", "y")], X, "y")).warnings
    assert "ghost" in warning


def doubling_calls(depth):
    calls = (
        function(f"F{i}", *(node(f"F{i + 1}", *io, domain="own") for io in ("am", "mb")))
        for i in range(depth)
    )
    return model_bytes(graph([node("F0", "x", "y", domain="own")], X, "y"), functions=list(calls))


REFUSED = {
    "truncated": model_bytes(mlp(2000))[:-9000],
    "names no opset": model_bytes(mlp())[:-4],
    "two nodes give": model_bytes(graph([node("Relu", "x", "y")] * 2, X, "y")),
    "more than 3,000,000 ops": doubling_calls(40),
    "calls itself": model_bytes(
        graph([node("F", "x", "y", domain="own")], X, "y"),
        functions=[function("F", node("F", "a", "b", domain="own"))],
    ),
}


@pytest.mark.parametrize("cause", REFUSED)
def test_bad_files_are_refused_with_their_cause(load, cause):
    with pytest.raises(sv.GraphError, match=rf"0\.onnx: .*{cause}"):
        load(REFUSED[cause])


@pytest.mark.parametrize("limit", ["MAX_ONNX_GRAPH_BYTES", "MAX_ONNX_FIELDS"])
def test_a_file_past_a_limit_is_refused(load, monkeypatch, limit):
    monkeypatch.setattr(_limits, limit, 2)
    with pytest.raises(sv.GraphError, match=r"limit|more than"):
        load(mlp())


@pytest.mark.parametrize(("module", "count"), [("fc", 15), ("other", 12)])
def test_a_zero_bias_that_dynamo_dropped_is_counted(load, module, count):
    product = node("Gemm", "x fc.weight", "y", scopes=["", module, "linear"], transB=1)
    listed = signature("fc.weight", "fc.bias")
    body = graph([product], X, "y", [tensor("fc.weight", [3, 4])], metadata_props=listed)
    assert load(body).trainable_parameters == count


@pytest.mark.parametrize(
    ("op", "shape"),
    [
        (node("DepthToSpace", "x", "y", blocksize=2), [None, 2, 10, 10]),
        (node("Pad", "x pads - axes", "y"), [None, 8, 5, 8]),
        (
            node("MaxPool", "x", "y", kernel_shape=[2, 2], strides=[2, 2], ceil_mode=1),
            [None, 8, 3, 3],
        ),
        # A fourth window would start in the padding.
        (
            node(
                "MaxPool", "x", "y", kernel_shape=[2, 2], strides=[2, 2], pads=[1] * 4, ceil_mode=1
            ),
            [None, 8, 3, 3],
        ),
    ],
)
def test_a_shape_that_the_file_leaves_out_is_worked_out(load, op, shape):
    stored = [tensor("pads", [2], [1, 2], "q"), tensor("axes", [1], [-1], "q")]
    body = graph([op], [value("x", [-1, 8, 5, 5])], "y", stored)
    assert load(body).to_dict()["outputs"][0]["shape"] == shape
