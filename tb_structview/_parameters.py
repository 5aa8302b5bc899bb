"""How many weights a model has, which count stands for its size, and how that is worded."""

from typing import NamedTuple

from tb_structview._arrays.counts import UNCOUNTED, Count
from tb_structview._wording import counted


class Parameters(NamedTuple):
    total: Count = UNCOUNTED  # Trained or frozen, without state or slots.
    trainable: Count = UNCOUNTED
    all_frozen: bool = False  # It has weights, and trains none.
    tells_frozen: bool = True  # If not, `trainable` may count frozen weights too.

    @property
    def size(self) -> Count:
        """What headlines, filters and tables show. "0 trainable" says nothing of a frozen graph."""
        return self.total if self.all_frozen else self.trainable


def parameters_text(parameters: Parameters) -> str:
    """`650 trainable parameters of 9,000`, `at least 650 frozen parameters`."""
    size, total = parameters.size, parameters.total
    if not total.is_exact and not size.at_least:
        return "parameters unknown"
    noun = "frozen parameter" if parameters.all_frozen else "trainable parameter"
    text = ("" if size.is_exact else "at least ") + counted(size.at_least, noun)
    return f"{text} of {_figure(total)}" if total.at_least > size.at_least else text


def compared_sizes(a: Parameters, b: Parameters) -> tuple[str, Count, Count]:
    """What is counted, and its two counts. A model and its frozen export are of one size."""
    has_frozen = any(side.trainable.at_least < side.total.at_least for side in (a, b))
    is_untold = has_frozen and not (a.tells_frozen and b.tells_frozen)
    if (a.all_frozen or b.all_frozen or is_untold) and a.total.at_least + b.total.at_least:
        return "parameter", a.total, b.total
    return "trainable parameter", a.trainable, b.trainable


def sizes_text(a: Parameters, b: Parameters) -> str:
    """`Trainable parameters: 650 → 700 (+50)`. Empty if neither is known."""
    noun, before, after = compared_sizes(a, b)
    start = f"{noun.capitalize()}s: {_figure(before)}"
    if before.is_exact and after.is_exact:
        change = after.at_least - before.at_least
        return f"{start} → {_figure(after)} ({change:+,})" if change else f"{start}, unchanged"
    if before == after:
        return f"{start} in both" if before.at_least else ""
    return f"{start} → {_figure(after)}"


def size_change_text(a: Parameters, b: Parameters) -> str:
    """The same in brief: `+50 trainable parameters`."""
    noun, before, after = compared_sizes(a, b)
    if not (before.is_exact and after.is_exact):
        return f"change in {noun}s unknown"
    change = after.at_least - before.at_least
    sign = "+" if change > 0 else "−"
    return sign + counted(abs(change), noun) if change else f"same number of {noun}s"


def _figure(count: Count) -> str:
    if count.is_exact:
        return f"{count.at_least:,}"
    return f"at least {count.at_least:,}" if count.at_least else "unknown"
