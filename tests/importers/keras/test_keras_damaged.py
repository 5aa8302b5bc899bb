"""JSON that no Keras would write."""

import contextlib
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import tb_structview as sv
from tb_structview._analysis import analyse
from tb_structview._importers.keras.importer import import_keras
from tb_structview._sources.payload import Format, Payload


def layer(class_name, name, *sources, **config):
    nodes = [[[source, 0, 0, {}]] for source in sources]
    config = {"name": name, "trainable": True, **config}
    return {"class_name": class_name, "name": name, "config": config, "inbound_nodes": nodes}


def model(*layers, output, call=0):
    layers = [layer("InputLayer", "x", batch_input_shape=[None, 8, 4]), *layers]
    ends = {"input_layers": [["x", 0, 0]], "output_layers": [[output, call, 0]]}
    return layer("Functional", "model", layers=layers, **ends)


def imported(document):
    return import_keras(Payload("model.json", Format.KERAS_JSON, document))


def doubled(levels):
    """Each level calls the one below twice."""
    document = model(layer("Dense", "fc", "x", units=4), output="fc")
    for _ in range(levels):
        document["inbound_nodes"] = [[["x", 0, 0, {}]], [["model", 1, 0, {}]]]
        document = model(document, output="model", call=2)
    return document


@pytest.mark.parametrize(
    ("document", "cause"),
    [
        ([], "no class_name"),
        (layer("MyModel", "mine"), "log_graph"),
        (model(output="gone"), "'gone' that it lacks"),
        (model(layer("ReLU", "a", "x"), output="a", call=5), "call of 'a'"),
        (model(layer("ReLU", "a", "b"), layer("ReLU", "b", "a"), output="b"), "cycle"),
        (model(layer("ReLU", "a", "x"), layer("ReLU", "a", "x"), output="a"), "same name"),
        (doubled(40), "ops once nested models are inlined"),
        (doubled(110), "nested more than"),
    ],
)
def test_the_error_names_the_file_and_the_cause(document, cause):
    with pytest.raises(sv.GraphError, match=rf"model\.json.*{cause}"):
        imported(document)


def test_a_setting_of_the_wrong_type_makes_the_total_unknown():
    graph = imported(model(layer("Dense", "fc", "x", units="many"), output="fc"))
    assert analyse(graph).trainable_parameters is None


def test_wrappers_cannot_multiply_the_work():
    wrapped = layer("GRU", "gru", units=2)
    for _ in range(60):
        wrapped = layer("Bidirectional", "rnn", "x", layer=wrapped, merge_mode="sum")
    assert analyse(imported(model(wrapped, output="rnn"))).trainable_parameters is None


def test_a_local_path_counts_but_is_not_kept():
    def attributes(path):
        lookup = layer("StringLookup", "ids", "x", vocabulary=path)
        return imported(model(lookup, output="ids")).details.shown_attributes(1)

    assert "home" not in str(attributes("/home/words.txt"))
    assert attributes("/home/words.txt") != attributes("/home/other.txt")


SAMPLE = model(
    layer("Conv1D", "conv", "x", filters=4, kernel_size=[3], strides=[1], padding="same"),
    layer("BatchNormalization", "norm", "conv", axis=[2]),
    layer("Lambda", "own", "norm", function=["4wEAAAA=", None, None], function_type="lambda"),
    layer("TimeDistributed", "each", "own", layer=doubled(1)),
    layer("Bidirectional", "rnn", "each", layer=layer("GRU", "gru", units=2), merge_mode="concat"),
    output="rnn",
)
ODD_VALUES = [None, True, -1, 0, 10**30, 1.5, "", "x", [], [[]], [None], {}, {"class_name": "Add"}]


def places(document):
    found, pending = [], [document]
    while pending:
        holder = pending.pop()
        for key in holder if isinstance(holder, dict) else range(len(holder)):
            found.append((holder, key))
            if isinstance(holder[key], dict | list):
                pending.append(holder[key])
    return found


@settings(max_examples=300)
@given(st.sampled_from(range(len(places(SAMPLE)))), st.sampled_from(ODD_VALUES))
def test_any_value_anywhere_gives_a_result_or_a_graph_error(place, value):
    document = json.loads(json.dumps(SAMPLE))
    holder, key = places(document)[place]
    holder[key] = value
    with contextlib.suppress(sv.GraphError):
        assert analyse(imported(document)).graph.dialect.name == "Keras JSON"


@pytest.mark.parametrize(("spell", "warned"), [(float, False), (str, True)])
def test_a_whole_number_is_the_same_however_it_is_spelled(tmp_path, spell, warned):
    def written(number):
        sizes = {"kernel_size": [number(3)], "strides": [number(1)], "dilation_rate": [number(1)]}
        convolution = layer("Conv1D", "7", "x", filters=number(8), padding="same", **sizes)
        document = model(convolution, layer("Dense", "fc", "7", units=number(2)), output="fc")
        document["config"]["layers"][0]["config"]["batch_input_shape"][2] = number(4)
        path = tmp_path / f"{number.__name__}.json"
        path.write_text(json.dumps(document))
        return sv.load(path), imported(document).warnings

    (plain, _), (respelled, warnings) = written(int), written(spell)
    assert respelled.fingerprint == plain.fingerprint
    assert respelled.trainable_parameters == 3 * 4 * 8 + 8 + 8 * 2 + 2
    assert bool(warnings) == warned
