"""Turns one summary value into a scalar, a histogram's statistics or hparams."""

import json
import math
import struct
from collections.abc import Sequence
from typing import Any

from tensorboard.plugins.hparams.plugin_data_pb2 import HParamsPluginData

from tb_structview._results.logged import Hparam, Logged, Series, Statistics

_SESSION_TAG = "_hparams_/session_start_info"
_TRAINER_TAG = "args/text_summary"  # Hugging Face's Trainer logs its arguments as JSON text.
# By TensorProto.dtype: the format of `tensor_content`, and the field that is used in its place.
_NUMBER_TYPES = {
    1: ("f", "float_val"),
    2: ("d", "double_val"),
    3: ("i", "int_val"),
    9: ("q", "int64_val"),
}
_NOT_FINITE = Statistics(math.nan, math.nan, math.nan, math.nan, 0)


class SummaryReader:
    def __init__(self, logged: Logged) -> None:
        self._logged = logged
        self._plugins: dict[str, str] = {}  # TF1 names a tag's plugin with its first value only.

    def add(self, step: int, value: Any) -> None:
        tag = value.tag
        if not isinstance(tag, str):  # Older protobufs give bytes for text that is not UTF-8.
            return
        if plugin := value.metadata.plugin_data.plugin_name:
            self._plugins[tag] = plugin
        if (number := self.scalar(value)) is not None:
            self._logged.scalars.setdefault(tag, Series()).append(step, number)
        elif statistics := self._statistics(value):
            series = self._logged.histograms.setdefault(tag, Series(width=len(statistics)))
            series.append(step, *statistics)
        elif tag == _SESSION_TAG and not self._logged.hparams:
            self._logged.hparams = _hparams(value.metadata.plugin_data.content)
        elif tag == _TRAINER_TAG and not self._logged.hparams:
            self._logged.hparams = _trainer_arguments(value.tensor.string_val)

    def scalar(self, value: Any) -> float | None:
        if value.HasField("simple_value"):
            return float(value.simple_value)
        if self._plugins.get(value.tag) == "scalars" and len(found := _numbers(value.tensor)) == 1:
            return float(found[0])
        return None

    def _statistics(self, value: Any) -> Statistics | None:
        if value.HasField("histo"):
            histogram = value.histo
            if not histogram.num > 0:
                return None
            sums = histogram.num, histogram.sum, histogram.sum_squares
            return _of_sums(histogram.min, histogram.max, *sums)
        if self._plugins.get(value.tag) == "histograms":
            return _of_buckets(_numbers(value.tensor))
        return None


def _numbers(tensor: Any) -> Sequence[float]:
    if tensor.dtype not in _NUMBER_TYPES:
        return ()
    code, listed = _NUMBER_TYPES[tensor.dtype]
    content = tensor.tensor_content
    count = len(content) // struct.calcsize(code)
    return struct.unpack_from(f"<{count}{code}", content) or tuple(getattr(tensor, listed))


def _of_buckets(numbers: Sequence[float]) -> Statistics | None:
    """Rows of left edge, right edge and count. The deviation comes within 3% of the true one."""
    if not all(map(math.isfinite, numbers)):  # Keras writes NaN weights as NaN edges, uncounted.
        return _NOT_FINITE
    rows = [row for row in zip(*[iter(numbers)] * 3, strict=False) if row[2] > 0]
    if not rows:
        return None
    total = first = second = 0.0
    for left, right, count in rows:
        middle = (left + right) / 2
        total += count
        first += count * middle
        second += count * middle * middle
    return _of_sums(rows[0][0], rows[-1][1], total, first, second)


def _of_sums(low: float, high: float, count: float, total: float, squares: float) -> Statistics:
    mean = total / count
    return Statistics(low, high, mean, math.sqrt(max(squares / count - mean * mean, 0.0)), count)


def _hparams(content: bytes) -> dict[str, Hparam]:
    hparams: dict[str, Hparam] = {}
    logged = HParamsPluginData.FromString(content).session_start_info.hparams
    for name, value in sorted(logged.items()):
        if (kind := value.WhichOneof("kind")) == "number_value":
            number = value.number_value  # Integers are stored as floats.
            if not math.isfinite(number):
                hparams[name] = str(number)
            else:
                hparams[name] = int(number) if number % 1 == 0 and abs(number) < 2**53 else number
        elif kind in ("string_value", "bool_value"):
            hparams[name] = getattr(value, kind)
    return hparams


def _trainer_arguments(texts: Sequence[bytes]) -> dict[str, Hparam]:
    try:
        arguments = json.loads(texts[0], parse_constant=str)
    except (IndexError, ValueError, RecursionError):
        return {}
    if not isinstance(arguments, dict):
        return {}
    return {
        name: value if isinstance(value, int | float | str) else json.dumps(value)
        for name, value in sorted(arguments.items())
    }
