import math

import pytest

from tb_structview._results.xplane import _space_class
from tests.results.logs import LAYERS, curve, histograms, profile, training_of
from tests.sources.files import blob_event, dense_graph, graph_event, keras_json, write, write_run

NAN, INF = math.nan, math.inf


def trained(folder, *events, graph=None):
    write_run(folder, graph_event(graph or dense_graph(24, LAYERS)), *events)
    return training_of(folder)


def joined(folder, *tags, **options):
    events = (event for tag in tags for event in histograms(tag, [1]))
    training, model = trained(folder, *events, **options)
    return {
        entry["tag"]: (model["layers"][entry["layer"]]["name"], entry["quantity"])
        for entry in training["histograms"]
    }


@pytest.mark.parametrize(
    ("tag", "expected"),
    [
        ("fc2/kernel/histogram", ("fc2", "weights")),
        ("sequential/fc2/kernel_0/histogram", ("fc2", "weights")),
        ("fc2/lstm_cell/kernel/histogram", ("fc2", "weights")),
        ("fc2.kernel.grad", ("fc2", "gradients")),
        ("grads/net.fc2.kernel", ("fc2", "gradients")),
        ("fc2/kernel_0_grad", ("fc2", "gradients")),
        ("activations/fc2", ("fc2", "activations")),
        ("fc2_out", ("fc2", "activations")),
        ("kernel/histogram", None),
        ("fc2_1/activations", None),
        ("fc2/kernel/Adam", None),
        ("fc2", None),
    ],
)
def test_a_tag_finds_its_layer_or_none(tmp_path, tag, expected):
    assert joined(tmp_path, tag).get(tag) == expected


def test_another_models_histograms_are_not_taken(tmp_path):
    tags = "fc1.kernel", "ema.fc1.kernel", "actor.fc2.kernel", "critic.fc2.kernel"
    assert list(joined(tmp_path, *tags)) == ["fc1.kernel"]


def test_in_tf1_the_graph_says_what_a_summary_shows(tmp_path):
    graph = dense_graph(24, LAYERS)
    for tag, source in ("summaries/w", "fc3/kernel"), ("fc1/activations", "fc2/Relu"):
        name = graph.node.add(name=f"{tag}/tag", op="Const")
        name.attr["dtype"].type = name.attr["value"].tensor.dtype = 7
        name.attr["value"].tensor.string_val.append(tag.encode())
        graph.node.add(name=tag, op="HistogramSummary", input=[name.name, source])
    assert joined(tmp_path, "summaries/w", "fc1/activations", graph=graph) == {
        "summaries/w": ("fc3", "weights"),
        "fc1/activations": ("fc2", "activations"),
    }


def steady(*sizes):
    return [[size] * 3 for size in sizes]


@pytest.mark.parametrize(
    ("suffix", "sizes", "expected"),
    [
        ("", steady(0.2, 9, 0.2, 0.2), [("large-weights", ["fc2"], 0)]),
        ("", steady(0.2, 9, 9, 0.2), [("large-weights", [n], 0) for n in ("fc2", "fc3")]),
        ("", [*steady(0.2, 0.2, 0.2), [0.2, 5, 50]], [("large-weights", ["logits"], 1)]),
        ("", [[0.2, 0.2, NAN], [0.2, NAN, NAN], *steady(1, 1)], [("not-finite", ["fc2"], 1)]),
        ("", steady(0.3, 0.001, 0, 0.001), []),  # Its neighbours start at or near zero.
        ("", steady(5, 5, 5, 5), []),
        (".grad", steady(1e-8, 1e-6, 1e-4, 1e-2), [("vanishing-gradients", ["fc1", "fc2"], 0)]),
        (".grad", [[1, 0, 0], *steady(1, 1, 1)], [("vanishing-gradients", ["fc1"], 1)]),
        (".grad", [[1, INF, INF], *steady(1, 1, 1)], [("not-finite", ["fc1"], 1)]),
        (".grad", steady(1e-2, 1e-8, 1e-8, 1e-2), []),  # A closed residual branch.
        (".grad", [[0, 1, 1], [0, 1, 1], [0, 1, 1], [1, 1, 1]], []),  # A head that starts at zero.
        (".grad", steady(1e-6, 1e-2, 1e-6, 1e-2), []),  # Adapters: second halves start at zero.
        (".grad", [[0], [0], [0], [1]], []),
        (".grad", [[INF, 1, INF], *steady(1, 1, 1)], []),  # Loss scaling overflows now and then.
        (".grad", steady(1e-9, 1e-9, 1e-9, 1e-9), []),  # It has converged.
    ],
)
def test_findings(tmp_path, suffix, sizes, expected):
    logged = zip(LAYERS, sizes, strict=True)
    events = [e for name, steps in logged for e in histograms(f"{name}.kernel{suffix}", steps)]
    found = trained(tmp_path, *events)[0]["findings"]
    assert [(each["kind"], each["layers"], each["step"]) for each in found] == expected


@pytest.mark.parametrize(
    ("losses", "step"),
    [
        ({"loss": [1, NAN, NAN]}, 1),
        ({"loss": [NAN, NAN]}, 0),
        ({"loss": [1, INF, 1]}, None),
        ({"loss": [2, 1], "mask_loss": [NAN, NAN], "precision": [1, NAN]}, None),
    ],
)
def test_a_loss_that_stays_not_finite_is_found_without_histograms(tmp_path, losses, step):
    events = [event for tag, numbers in losses.items() for event in curve(tag, numbers)]
    found = trained(tmp_path, *events)[0]["findings"]
    assert [each["step"] for each in found] == ([] if step is None else [step])


def test_a_small_gradient_beside_a_sound_one_is_no_fault(tmp_path):
    """As queries have beside its values, and an adapter beside a frozen layer."""
    graph = dense_graph(24, LAYERS)
    graph.node.extend(dense_graph(24, ("values", "unused")).node[1:4])
    graph.node.add(name="sum", op="Add", input=["fc1/Relu", "values/Relu"])
    next(node for node in graph.node if node.name == "fc2/MatMul").input[0] = "sum"
    for size, kinds in (1e-2, []), (None, []), (1e-8, ["vanishing-gradients"]):
        sizes = {"fc1": 1e-8, "values": size, "fc2": 1e-6, "fc3": 1e-4, "logits": 1e-2}
        sizes = {name: size for name, size in sizes.items() if size}
        events = [e for name in sizes for e in histograms(f"{name}.kernel.grad", [sizes[name]] * 2)]
        found = trained(tmp_path, *events, graph=graph)[0]["findings"]
        assert [each["kind"] for each in found] == kinds


def times(training, model, index=0):
    return {
        model["boxes"][cost["box"]]["title"]: [
            cost[phase]["micros"] for phase in ("forward", "backward", "update")
        ]
        for cost in training["profiles"][index]["boxes"]
        if model["boxes"][cost["box"]]["kind"] == "layer"
    }


def test_times_are_summed_over_trips_and_split_by_pass(tmp_path):
    graph = dense_graph(24, LAYERS)
    gradient = graph.node.add(name="gradients/fc1/MatMul_grad/MatMul", op="MatMul")
    gradient.input.extend(["x", "logits/Relu"])
    graph.node.add(name="rate", op="Const")
    update = graph.node.add(name="sgd/update", op="ApplyGradientDescent")
    update.input.extend(["fc1/kernel", "rate", gradient.name])
    ran = [("fc1/MatMul", 10, 64)] * 3 + [("fc1/kernel", 1, 0), (gradient.name, 50, 8)]
    events = profile(0), profile(7, *ran, (update.name, 4, 0), ("_SOURCE", 2, 0))
    training, model = trained(tmp_path, *events, graph=graph)
    (only,) = training["profiles"]
    assert times(training, model) == {"fc1": [31, 50, 4]}
    assert (only["step"], only["total"]["micros"], only["unplaced"]["micros"]) == (7, 87, 2)
    assert only["total"]["allocated_bytes"] == 200


def test_a_gpu_op_counts_once_at_its_kernels_time(tmp_path):
    gpu = "/device:GPU:0"
    ran = [
        ("fc1/MatMul", 5, 64, f"/job:localhost{gpu}"),
        ("fc1/MatMul:MatMul", 90, 0, f"{gpu}/stream:all"),
        ("fc1/MatMul:MatMul", 90, 0, f"{gpu}/stream:14"),
    ]
    assert times(*trained(tmp_path, profile(1, *ran))) == {"fc1": [90, 0, 0]}


def capture(folder, *events):
    """Each event is a name, a start and a duration in microseconds."""
    space = _space_class()()
    plane = space.planes.add(name="/host:CPU")
    line = plane.lines.add()
    for key, (name, start, duration) in enumerate(events, 1):
        plane.event_names.add(key=key).values.add(name=name)
        line.events.add(id=key, start_ps=start * 10**6, duration_ps=duration * 10**6)
    return write(folder / "plugins/profile/2026_01_01/host.xplane.pb", space.SerializeToString())


@pytest.mark.parametrize("scope", ["net/dense", "net_1/dense_1"])
def test_a_capture_is_placed_by_scope_on_keras_json(tmp_path, scope):
    write_run(tmp_path / "train", blob_event("graph_keras_model", "keras", keras_json().encode()))
    capture(
        tmp_path,
        ("call:StatefulPartitionedCall", 0, 100),
        (f"{scope}/Relu:_FusedMatMul", 10, 20),
        (f"gradient_tape/{scope}/MatMul/MatMul_1:MatMul", 40, 50),
        ("Iterator::Prefetch", 200, 999),
    )
    training, model = training_of(tmp_path)
    assert times(training, model) == {"dense": [20, 50, 0]}
    assert training["profiles"][0]["total"]["micros"] == 100


def test_a_damaged_capture_is_named_and_costs_nothing_else(tmp_path):
    path = capture(tmp_path, ("fc1/MatMul:MatMul", 0, 1))
    path.write_bytes(path.read_bytes()[:-3])
    training, _ = trained(tmp_path, *histograms("fc1/kernel", [1]))
    assert [problem["source"] for problem in training["problems"]] == ["host.xplane.pb"]
    assert (training["profiles"], len(training["histograms"])) == ([], 1)
