import runpy
from pathlib import Path

import pytest

import tb_structview as sv

tf = pytest.importorskip("tensorflow")
keras = pytest.importorskip("keras")
np = pytest.importorskip("numpy")


def roles(source):
    return {item["name"]: item["role"] for item in sv.load(source).to_dict()["variables"]}


def layers(source):
    return sorted(layer["name"] for layer in sv.load(source).to_dict()["layers"])


def frozen(function):
    from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2

    return convert_variables_to_constants_v2(function).graph.as_graph_def()


class Subclassed(keras.Model):
    def __init__(self):
        super().__init__(name="net")
        self.hidden = keras.layers.Dense(4, name="hidden", trainable=False)
        self.out = keras.layers.Dense(2, name="out")

    def call(self, inputs):
        return self.out(self.hidden(inputs))


class Affine(tf.Module):
    def __init__(self, rows, columns):
        self.w = tf.Variable(tf.ones([rows, columns]))
        self.b = tf.Variable(tf.zeros([columns]))

    def __call__(self, x):
        return x @ self.w + self.b


class Unscoped(tf.Module):
    def __init__(self):
        self.first, self.second = Affine(3, 4), Affine(4, 2)

    @tf.function(input_signature=[tf.TensorSpec([None, 3])])
    def __call__(self, x):
        return self.second(tf.tanh(self.first(x)))


@pytest.fixture(scope="module")
def recurrent():
    tokens = keras.Input((6,), dtype="int32")
    x = keras.layers.Embedding(20, 4, name="embed")(tokens)
    x = keras.layers.SeparableConv1D(4, 3, name="mix")(x)
    x = keras.layers.BatchNormalization(name="norm")(x)
    x = keras.layers.GRU(5, name="memory")(x)
    return keras.Model(tokens, keras.layers.Dense(2, name="cond")(x), name="model")


@pytest.fixture(scope="module")
def traced(recurrent):
    return tf.function(recurrent).get_concrete_function(tf.TensorSpec([None, 6], tf.int32))


def test_subclassed_model_is_logged_with_names_and_roles(tmp_path):
    model = Subclassed()
    sv.log_graph(model, tmp_path / "run", np.zeros((2, 3)))
    assert roles(tmp_path / "run") == {
        "net/hidden/bias": "frozen",
        "net/hidden/kernel": "frozen",
        "net/out/bias": "trainable",
        "net/out/kernel": "trainable",
    }
    assert sv.load(model).fingerprint == sv.load(tmp_path / "run").fingerprint


def test_unbuilt_model_asks_for_inputs():
    with pytest.raises(sv.GraphError, match=r"'net'.*example inputs"):
        sv.load(Subclassed())


def test_unnamed_captures_get_the_names_that_keras_gave(recurrent, traced):
    logged = traced.graph.as_graph_def(add_shapes=True)
    assert roles(logged) == {f"model/{name}": role for name, role in roles(recurrent).items()}


def test_every_form_of_a_model_is_the_same_model(recurrent, traced, tmp_path):
    recurrent.export(tmp_path / "export", verbose=False)
    forms = [recurrent, traced, traced.graph, tmp_path / "export", frozen(traced)]
    assert len({sv.load(form).fingerprint for form in forms}) == 1
    assert layers(frozen(traced)) == [f"model/{name}" for name in layers(recurrent)]


def test_module_without_scopes_is_named_by_its_attributes(tmp_path):
    module = Unscoped()
    tf.saved_model.save(module, tmp_path)
    assert layers(module) == layers(tmp_path) == ["first", "second"]
    assert len(layers(module.__call__)) == 2


def test_the_spare_copies_in_a_keras_export_are_no_variables(tmp_path):
    """Laid out as Keras 3.12 does it, since later releases write no copies."""
    from tensorflow.core.protobuf import saved_model_pb2

    archive = tf.Module()
    archive.kernel, archive.unread, copy = (
        tf.Variable(tf.ones([3, 2]), name=name) for name in ("fc/kernel", "fc/gate", "fc/kernel")
    )
    archive._all_variables = [copy]
    serve = tf.function(lambda x: x @ archive.kernel, input_signature=[tf.TensorSpec([None, 3])])
    tf.saved_model.save(archive, tmp_path, signatures=serve)
    file = tmp_path / "saved_model.pb"
    saved = saved_model_pb2.SavedModel.FromString(file.read_bytes())
    nodes = saved.meta_graphs[0].graph_def.node
    nodes.append(next(node for node in nodes if node.op == "VarHandleOp"))
    nodes[-1].name = "Variable_1"
    file.write_bytes(saved.SerializeToString())

    assert roles(tmp_path) == {"fc/kernel": "trainable", "fc/gate": "trainable"}
    assert layers(tmp_path) == ["fc"]


def test_saved_model_without_a_signature_shows_its_main_function(tmp_path):
    def save(activation, folder):
        module = tf.Module()
        module.first, module.second = Affine(3, 3), Affine(3, 3)
        module.run = tf.function(lambda x: module.second(activation(module.first(x))))
        module.run.get_concrete_function(tf.TensorSpec([None, 3]))
        tf.saved_model.save(module, folder, signatures={})

    save(tf.tanh, tmp_path / "tanh")
    save(tf.nn.relu, tmp_path / "relu")
    assert layers(tmp_path / "tanh") == ["first", "second"]
    assert sv.diff(tmp_path / "tanh", tmp_path / "relu").to_dict()["verdict"] == "different"


def test_loops_and_conds_are_the_same_once_frozen():
    weights = {name: tf.Variable(tf.random.normal([4, 4], seed=1)) for name in "abc"}

    def layer(name, x):
        with tf.name_scope(name):
            return x @ weights[name]

    def step(i, x):
        return i + 1, tf.cond(tf.reduce_sum(x) > 0, lambda: layer("a", x), lambda: layer("b", x))

    def model(x):
        _, x = tf.while_loop(lambda i, x: i < 3, step, (0, x))
        return tf.switch_case(tf.size(x), [lambda: layer("c", x), lambda: -x])

    function = tf.function(model, autograph=False).get_concrete_function(tf.TensorSpec([None, 4]))
    assert layers(frozen(function)) == ["a", "b", "c"]
    assert sv.load(frozen(function)).fingerprint == sv.load(function).fingerprint


def test_captured_tensor_is_compared_by_value():
    def scaled(factor):
        table = tf.fill([500], factor)
        return tf.function(lambda x: x * table).get_concrete_function(tf.TensorSpec([500]))

    assert sv.load(scaled(2.0)).fingerprint == sv.load(scaled(2.0)).fingerprint
    assert sv.load(scaled(2.0)).fingerprint != sv.load(scaled(3.0)).fingerprint


def test_v1_graph_keeps_what_is_trainable(tmp_path):
    with tf.Graph().as_default() as graph:
        x = tf.compat.v1.placeholder(tf.float32, [None, 3])
        for name in ("fixed", "learned"):
            x = x @ tf.compat.v1.get_variable(f"{name}/w", [3, 3], trainable=name == "learned")
    sv.log_graph(graph, tmp_path)
    assert roles(graph) == roles(tmp_path) == {"fixed/w": "frozen", "learned/w": "trainable"}


@pytest.mark.parametrize("source", [42, tf.constant(1.0), tf.Module()])
def test_other_objects_are_refused(source):
    with pytest.raises(sv.GraphError, match="is not a graph"):
        sv.load(source)


@pytest.mark.parametrize("name", ["MobileNet", "MobileNetV3Small"])
def test_keras_applications_have_the_layers_and_parameters_that_keras_counts(name, tmp_path):
    check = runpy.run_path(str(Path(__file__).parents[2] / "scripts/check_keras_applications.py"))
    model = getattr(keras.applications, name)(weights=None, input_shape=(32, 32, 3), classes=2)
    for source in check["sources"](model, tmp_path).values():
        assert list(check["mismatches"](model, source)) == []


def test_inputs_are_named_by_their_keys_or_parameters(tmp_path):
    class Scorer(Subclassed):
        def call(self, features, scale):
            return self.out(features["user"] * features["item id"]) * scale

    example = np.ones((2, 3))
    sv.log_graph(Scorer(), tmp_path, {"user": example, "item id": example}, np.ones((2, 1)))
    names = {entry["name"] for entry in sv.load(tmp_path).to_dict()["inputs"]}
    assert names == {"user", "features", "scale"}


@pytest.mark.parametrize("package", ["keras", "tf_keras"])
def test_a_saved_model_lists_what_is_frozen(package, tmp_path):
    library = pytest.importorskip(package)

    class Gain(library.layers.Layer):
        def build(self, shape):
            self.gain = self.add_weight(name="gain", shape=(), initializer="ones")

        def call(self, x):
            return x * self.gain

    def saved(count):
        base = [library.layers.Dense(16), library.layers.BatchNormalization(), Gain()]
        model = library.Sequential([library.Input((10,)), *base, library.layers.Dense(4)])
        for layer in model.layers[:count]:
            layer.trainable = False
        (model.export if package == "keras" else model.save)(str(tmp_path / str(count)))
        return sv.load(tmp_path / str(count)).to_dict()

    found = [saved(count) for count in (0, 3, 4)]
    assert [each["trainable_parameters"] for each in found] == [277, 68, 0]
    assert len({(each["parameters"], each["fingerprint"]) for each in found}) == 1


@pytest.mark.parametrize("package", ["keras", "tf_keras"])
def test_a_group_norm_needs_no_telling_name(package):
    library = pytest.importorskip(package)
    norm = library.layers.GroupNormalization(2, name="gn")
    (layer,) = sv.load(library.Sequential([library.Input((8, 8, 4)), norm])).to_dict()["layers"]
    assert layer["form"] == "GroupNorm 4"


def training_step(optimizer, frozen=False):
    base = keras.layers.Dense(16, name="base", trainable=not frozen)
    model = keras.Sequential([keras.Input((10,)), base, keras.layers.Dense(4, name="head")])
    weights = model.trainable_variables
    optimizer.build(weights)

    @tf.function
    def step(x, y):
        with tf.GradientTape() as tape:
            loss = tf.reduce_mean(tf.square(model(x) - y))
        optimizer.apply_gradients(zip(tape.gradient(loss, weights), weights, strict=True))
        return loss

    return sv.load(step.get_concrete_function(tf.TensorSpec([8, 10]), tf.TensorSpec([8, 4])))


def test_an_optimizer_whose_name_keras_splits():
    steps = (training_step(each()) for each in (keras.optimizers.Adam, keras.optimizers.AdamW))
    assert "Adam → AdamW" in str(sv.diff(*steps))
