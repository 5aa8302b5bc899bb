"""Models saved with their weights, as HDF5 or as an archive."""

import shutil

import keras
import pytest

import tb_structview as sv
from tb_structview import _limits


class Adapter(keras.layers.Layer):
    """Its config does not hold its rank."""

    rank = 3

    def build(self, shape):
        self.down = self.add_weight(name="down", shape=(shape[-1], self.rank))
        self.norm = keras.layers.BatchNormalization()
        self.norm.build((None, self.rank))

    def call(self, x):
        return self.norm(x @ self.down)


def model(rank):
    outer, inner = Adapter(name="outer"), Adapter(name="inner")
    outer.rank = rank
    nested = keras.Sequential([keras.Input((rank,)), inner], name="nested")
    return keras.Sequential([keras.Input((4,)), outer, nested, keras.layers.Dense(2, name="out")])


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    folder = tmp_path_factory.mktemp("saved")
    for name, rank in (("3.h5", 3), ("3.keras", 3), ("5.keras", 5)):
        model(rank).save(folder / name)
    model(3).save_weights(folder / "only.weights.h5")
    return folder


@pytest.fixture
def without_h5py(tmp_path, monkeypatch):
    (tmp_path / "h5py.py").write_text("raise ImportError")
    monkeypatch.syspath_prepend(tmp_path)


@pytest.mark.parametrize("name", ["3.h5", "3.keras"])
def test_saved_arrays_count_custom_layers(saved, tmp_path, name):
    described = sv.load(shutil.copy(saved / name, tmp_path / "model.keras")).to_dict()
    counts = {layer["name"]: layer["parameters"] for layer in described["layers"]}
    assert counts == {"outer": 18, "nested/inner": 15, "out": 8}
    assert described["trainable_parameters"] == sum(
        w.numpy().size for w in model(3).trainable_weights
    )


def test_a_diff_sees_what_only_the_arrays_show(saved):
    found = sv.diff(saved / "3.keras", saved / "5.keras")
    assert found.verdict == "different"
    assert "outer" in found.to_dict()["changes"][0]["layers_a"]


def test_an_archive_has_one_fingerprint_with_and_without_h5py(saved, request):
    counted = sv.load(saved / "3.keras")
    request.getfixturevalue("without_h5py")
    uncounted = sv.load(saved / "3.keras")
    assert (counted.trainable_parameters, uncounted.trainable_parameters) == (41, None)
    assert counted.fingerprint == uncounted.fingerprint
    assert "tb-structview[hdf5]" in uncounted.warnings[0]


def test_hdf5_without_h5py_says_what_to_install(saved, without_h5py):
    with pytest.raises(sv.GraphError, match=r"tb-structview\[hdf5\]"):
        sv.load(saved / "3.h5")


def test_weights_alone_are_no_graph(saved):
    assert len(sv.find_graphs(saved)) == 3
    with pytest.raises(sv.GraphError, match="save_weights"):
        sv.load(saved / "only.weights.h5")


def test_a_file_that_is_cut_short_is_refused(saved, tmp_path):
    (tmp_path / "cut.h5").write_bytes((saved / "3.h5").read_bytes()[:-2000])
    with pytest.raises(sv.GraphError, match=r"cut\.h5: .*damaged or cut short"):
        sv.load(tmp_path / "cut.h5")


def test_listing_is_stopped_at_its_time_limit(saved, monkeypatch):
    monkeypatch.setattr(_limits, "MAX_HDF5_SECONDS", 0)
    with pytest.raises(sv.GraphError, match="more than 0 seconds"):
        sv.load(saved / "3.h5")
