"""Names for ops and places, and lists of them."""

import re
from collections import defaultdict
from collections.abc import Iterable

from tb_structview._compare.changes.readings.places import OpName, Place
from tb_structview._compare.changes.readings.statements import Ops
from tb_structview._ops import OpKind
from tb_structview._wording import counted, listed

_MAX_LISTED = 3
_MAX_LIST_LENGTH = 60  # In characters: with the rest of its sentence, one line of a terminal.
_SERIAL_NUMBER = re.compile(r"(?<!\d)(?:0|[1-9][0-9]{0,8})(?!\d)")
_CONTROL_FLOW = {
    OpKind.LOOP_VARIABLE: "loop variable",
    OpKind.LOOP_RESULT: "loop result",
    OpKind.CHOICE: "cond",
}


def brief_list(items: Iterable[str]) -> str:
    """The distinct items, or the first two of many."""
    return listed(list(dict.fromkeys(items)), _MAX_LISTED - 1)


def name_list(names: Iterable[str]) -> str:
    """Like `brief_list`, but a numbered series in a long list is written once."""
    distinct = list(dict.fromkeys(names))
    is_long = len(distinct) > _MAX_LISTED or sum(map(len, distinct)) > _MAX_LIST_LENGTH
    titles = _series_titles(distinct) if is_long else distinct
    shown = list(dict.fromkeys(titles))
    if len(shown) <= _MAX_LISTED:
        return listed(shown)
    del shown[_MAX_LISTED - 1 :]
    return listed(shown + [title for title in titles if title not in shown], len(shown))


def _series_titles(names: list[str]) -> list[str]:
    """For each name the longest unbroken series that holds it, "block_{0…11}/up", or itself."""
    numbers: dict[tuple[str, str], dict[str, int]] = defaultdict(dict)
    for name in names:
        for found in _SERIAL_NUMBER.finditer(name):
            numbers[name[: found.start()], name[found.end() :]][name] = int(found[0])
    titles = {name: name for name in names}
    for (before, after), members in sorted(numbers.items(), key=lambda item: len(item[1])):
        first, last = min(members.values()), max(members.values())
        if 1 < len(members) == last - first + 1:
            titles |= dict.fromkeys(members, f"{before}{{{first}…{last}}}{after}")
    return list(titles.values())


def op_text(op: OpName) -> str:
    if op.kind is OpKind.INPUT:
        return f"input {op.name}" if op.name else "Loom input"
    if op.kind is OpKind.VARIABLE:
        return f"{'the use of ' if op.is_read else ''}variable {op.name}"
    return _CONTROL_FLOW.get(op.kind, op.word)


def ops_text(ops: Ops) -> str:
    """ "softmax", "Mul and input mask", "7 ops (Erf, Mul, Add, …)"."""
    titles = list(dict.fromkeys(map(op_text, ops.names)))
    if len(titles) <= _MAX_LISTED:
        return listed(titles)
    return f"{counted(ops.total, 'op')} ({', '.join(titles[:_MAX_LISTED])}, …)"


def places_text(places: Iterable[Place]) -> str:
    """ "conv1", "relu after conv1 and conv2": what places share is said once."""
    alike: dict[str, list[Place]] = defaultdict(list)
    for place in places:
        opening = " ".join(filter(None, (place.op and op_text(place.op), place.relation)))
        alike[opening].append(place)
    return brief_list(f"{opening} {_names(own)}".strip() for opening, own in alike.items())


def _names(places: list[Place]) -> str:
    """ "every q_proj and v_proj", where the whole names are long and that is true."""
    text, paths = name_list(map(_place_name, places)), {place.path for place in places}
    if len(text) <= _MAX_LIST_LENGTH or () in paths:
        return text
    own = dict.fromkeys(place.path[-1] for place in places)
    every = {layer.path for layer in places[0].side.analysis.layers if layer.path[-1] in own}
    is_short = every == paths and 2 * len(own) <= len(paths) and not any(map(str.isdigit, own))
    return f"every {brief_list(own)}" if is_short else text


def _place_name(place: Place) -> str:
    if place.path:
        return place.side.path_name(place.path)
    if place.landmark:
        return op_text(place.landmark)
    return place.name or ("the graph" if place.relation else "")
