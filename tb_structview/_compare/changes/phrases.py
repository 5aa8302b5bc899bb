"""Names for ops and places in a model, as its author would give them."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import islice

from tb_structview._compare import op_tables
from tb_structview._compare.canonical.form import INPUT
from tb_structview._compare.side import Side
from tb_structview._wording import counted, listed

_MAX_LISTED = 3
_MAX_LIST_LENGTH = 60  # In characters.
_LANDMARK_DISTANCE = 100  # In nodes. A layer farther off than this does not place an op.
_NAME_NUMBER = re.compile(r"\d+(?=[/.])")  # The 3 of "block_3/up".
_SERIAL_NUMBER = re.compile(r"(?<!\d)(?:0|[1-9][0-9]{0,8})(?!\d)")


@dataclass
class Wording:
    """A message around the places where an edit was made. Equal edits join their places."""

    kind: str
    opening: str
    places: list[str]
    closing: str
    detail: str = ""
    # The layers that it touches besides those that hold its ops.
    layers_a: list[int] = field(default_factory=list)
    layers_b: list[int] = field(default_factory=list)
    # The same edit as it reads in other blocks, with their names in it.
    echoes: set[tuple[str, str]] = field(default_factory=set)

    @property
    def message(self) -> str:
        more = f", and likewise in {counted(len(self.echoes), 'more place')}" if self.echoes else ""
        return f"{self.opening}{name_list(self.places)}{self.closing}{more}"

    @property
    def pattern(self) -> tuple[str, str]:
        """Equal for equal edits. Rewiring names its ends, and each block numbers those anew."""
        if self.kind == "rewired":
            return _NAME_NUMBER.sub("", self.opening), _NAME_NUMBER.sub("", self.closing)
        return self.opening, self.closing

    @property
    def likeness(self) -> tuple[str, ...] | None:
        """Equal where the same layers came or went in several numbered blocks."""
        names = [_NAME_NUMBER.sub("", place) for place in self.places]
        if self.kind not in ("added", "removed") or self.opening or names == self.places:
            return None
        return self.kind, self.detail, *names

    def join(self, other: "Wording") -> None:
        if (self.opening, self.closing) == (other.opening, other.closing):
            self.places += other.places
        else:
            self.echoes.add((other.opening, other.closing))
        self.layers_a += other.layers_a
        self.layers_b += other.layers_b
        if self.detail != other.detail:
            self.detail = ""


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


def scope_names(side: Side, layers: Iterable[int]) -> list[str]:
    return [side.path_name(path) for path in side.scopes_covering(layers)]


def op_title(side: Side, node: int) -> str:
    label = side.form.labels[node]
    if label.type == INPUT:
        from_loom = side.form.ops[node] in side.analysis.graph.weavers
        return "Loom input" if from_loom else f"input {side.name(node)}"
    if side.is_weight(node):
        return f"variable {side.path_name(tuple(side.name(node).split('/')))}"
    if label.type == "Activation":
        return str(dict(label.attributes).get("activation", label.type))
    title = op_tables.CONTROL_TITLES.get(label.type)
    return title or op_tables.activation_name(label.type) or op_tables.short_type(label.type)


def ops_title(side: Side, nodes: Sequence[int]) -> str:
    """ "softmax", "dropout", "Mul and input mask", "7 ops (Erf, Mul, …)"."""
    titles = list(dict.fromkeys(op_title(side, node) for node in reversed(nodes)))
    types = {side.type(node) for node in nodes}
    draws = any("RandomUniform" in op_type for op_type in types)
    if draws and not types.isdisjoint(op_tables.DROPOUT_MASKS) and types <= op_tables.DROPOUT_PARTS:
        return "dropout"
    if len(titles) <= _MAX_LISTED:
        return brief_list(titles)
    return f"{counted(len(nodes), 'op')} ({', '.join(titles[:_MAX_LISTED])}, …)"


def landmark(side: Side, node: int) -> str:
    """The name of the layer or input that the node is, or empty."""
    if node in side.layer_of:
        return side.layer_name(side.layer_of[node])
    return op_title(side, node) if node in side.form.inputs else ""


def position(side: Side, nodes: Sequence[int]) -> tuple[str, str]:
    """Where some ops lie: ("after", "conv2"), by the last of the layers that feed them."""
    own, every_layer = set(nodes), range(len(side.analysis.layers))
    sources = [at for node in nodes for _, at in side.form.operands[node] if at not in own]
    reach = 2 * len(nodes) + len(sources) + _LANDMARK_DISTANCE
    above = [at for at in islice(side.upstream(sources, every_layer), reach) if at not in own]
    feeders = [at for at in above if at in side.layer_of and not side.is_weight(at)]
    if not feeders and not side.analysis.looms:
        feeders = [at for at in above if at in side.form.inputs]
    if feeders:
        return "after", landmark(side, max(feeders))
    for node in islice(side.downstream(nodes), reach):
        if node not in own and node in side.layer_of:
            return "before", landmark(side, node)
    scope = side.name(nodes[0]).split("/")[-2:-1]
    return "in", scope[0] if scope else "the graph"


def value_title(side: Side, node: int) -> str:
    """What gives a value: "conv1", "input x", "MaxPool after conv1"."""
    return landmark(side, node) or " ".join((op_title(side, node), *position(side, [node])))


def block_title(side: Side, nodes: Iterable[int]) -> str:
    """The name of the Fold block that holds one of the nodes, or empty."""
    ops = {side.form.ops[node] for node in nodes}
    blocks = (block for loom in side.analysis.looms for depth in loom.depths for block in depth)
    return next((block.name for block in blocks if not ops.isdisjoint(block.ops)), "")
