import importlib
import itertools

import pytest

import tb_structview as sv


@pytest.fixture(params=["keras", "tf_keras"])
def keras(request):
    return importlib.import_module(request.param)


@pytest.fixture
def load(tmp_path):
    """Loads a model by way of its JSON."""
    numbers = itertools.count()

    def load_json(model):
        path = tmp_path / f"model_{next(numbers)}.json"
        path.write_text(model if isinstance(model, str) else model.to_json())
        return sv.load(path)

    return load_json
