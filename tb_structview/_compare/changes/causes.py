"""Finds the edits that only follow from another, as a layer's input follows the layer before."""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Mapping
from fractions import Fraction

from tb_structview._compare import op_tables
from tb_structview._compare.changes.edits import Aspect, Edit, result_ports
from tb_structview._compare.changes.field_wording import (
    edited_forms,
    is_chosen_size,
    is_only_less_known,
)
from tb_structview._compare.changes.fields import FieldKind
from tb_structview._compare.changes.layer_wording import step_counts
from tb_structview._compare.changes.phrases import Wording
from tb_structview._compare.matching.alignment import Alignment
from tb_structview._compare.side import Side

_BARE = ("constant", "other")  # The second is PyTorch's name for a right-hand operand.


def find_causes(alignment: Alignment, wordings: Mapping[Edit, Wording]) -> dict[Edit, Edit]:
    """From each edit that is a consequence to the author's edit that it comes from."""
    followers = {
        edit
        for edit in wordings
        if edit.aspect is Aspect.SIZE and not is_chosen_size(alignment, edit)
    }
    parents = _upstream_causes(alignment, list(wordings), followers)
    by_numbers = _causes_by_numbers(alignment, wordings, followers)
    for edit in wordings:
        if edit not in followers:
            cause = _cause_of_count(edit, by_numbers)
        elif edit not in parents:
            cause = _cause_with_same_numbers(alignment, edit, by_numbers, wordings)
        elif wordings[parents[edit]].kind == "steps":  # More steps leave the widths as they were.
            pairs = (pair for found in edit.fields() for pair in found.numbers)
            cause = next((by_numbers[pair] for pair in pairs if pair in by_numbers), None)
        else:
            continue
        if cause:
            parents[edit] = cause
    chosen = next((edit for edit in wordings if edit not in followers), None)
    for edit in wordings:
        if chosen and edit in followers and edit not in parents and _lost_size(alignment, edit):
            parents[edit] = chosen
    parents.update(_moved_outputs(alignment, list(wordings)))
    _add_loom_routing(alignment, list(wordings), parents)
    causes: dict[Edit, Edit] = {}
    for edit, parent in parents.items():  # Parents upstream come first, so chains stay short.
        while parent in parents:
            parent = causes.get(parent) or parents[parent]
        causes[edit] = parent
    return causes


def _upstream_causes(
    alignment: Alignment, edits: list[Edit], followers: set[Edit]
) -> dict[Edit, Edit]:
    """Carries each edit along the flow for as long as the shapes differ, or are unknown."""
    if not followers:
        return {}
    a = alignment.a
    starts: dict[int, Edit] = {}
    follows: dict[int, list[Edit]] = defaultdict(list)
    for edit in edits:
        if edit in followers:
            for node in _ops_of(a, edit):
                follows[node].append(edit)
        elif _may_reshape(edit):
            starts.update(dict.fromkeys(_ops_of(a, edit), edit))
    parents: dict[Edit, Edit] = {}
    carried: dict[int, Edit] = {}
    roots: set[Edit] = set()
    for node in sorted(alignment.pairs):
        arriving = (carried[at] for _, at in a.form.operands[node] if at in carried)
        cause = starts.get(node) or next(arriving, None)
        for follower in follows.get(node, ()):
            if follower not in parents and follower not in roots:
                if cause:
                    parents[follower] = cause
                else:
                    roots.add(follower)
            cause = cause or follower
        if cause and _shapes_may_differ(alignment, node):
            carried[node] = cause
    return parents


def _ops_of(side: Side, edit: Edit) -> Iterator[int]:
    """The edit's paired nodes, with each weight's users in its place."""
    for node in edit.paired:
        if side.is_weight(node):
            yield from (user for _, user in side.form.users[node])
        else:
            yield node


def _may_reshape(edit: Edit) -> bool:
    if edit.aspect is not Aspect.SETTING:
        return edit.aspect not in (Aspect.OUTPUT, Aspect.OUTPUT_ORDER)
    return any(
        not op_tables.activation_name(found.before)
        if found.kind is FieldKind.TYPE
        else "." not in found.before and found.name != "activation"
        for found in edit.fields()
    )


def _shapes_may_differ(alignment: Alignment, node: int) -> bool:
    before, after = alignment.a.shape(node), alignment.b.shape(alignment.pairs[node])
    if before is None or after is None or len(before) < 2 or None in before[1:]:
        return True
    same_batch = alignment.a.form.batch == alignment.b.form.batch
    return before != after if same_batch else before[1:] != after[1:]


def _relations(numbers: tuple[int, int]) -> Iterator[Hashable]:
    """Sizes that follow from another equal it, or are multiples of it or sums with it."""
    yield numbers
    before, after = numbers
    if before:
        yield "ratio", Fraction(after, before)
    yield "step", after - before


def _causes_by_numbers(
    alignment: Alignment, wordings: Mapping[Edit, Wording], followers: set[Edit]
) -> dict[Hashable, Edit]:
    causes: dict[Hashable, Edit] = {}
    for edit, wording in wordings.items():
        numbers = []
        if wording.kind in ("steps", "sites"):
            numbers = [step_counts(alignment, wording.layers_a[0], wording.layers_b[0])]
        elif edit.aspect is Aspect.BOUND or (edit.aspect is Aspect.SIZE and edit not in followers):
            forms = edited_forms(alignment, edit)
            numbers = [pair for found in edit.fields() for pair in found.numbers]
            if forms and forms[0].units and forms[1].units and forms[0].units != forms[1].units:
                numbers = [(forms[0].units, forms[1].units)]
        for pair in numbers:
            for relation in _relations(pair):
                causes.setdefault(relation, edit)
    return causes


def _cause_with_same_numbers(
    alignment: Alignment,
    edit: Edit,
    causes: Mapping[Hashable, Edit],
    wordings: Mapping[Edit, Wording],
) -> Edit | None:
    """For sizes that lie before their cause, such as a zero state or a sequence's length."""
    is_input = next(iter(edit.paired)) in alignment.a.form.inputs
    pairs = [pair for found in edit.fields() for pair in found.numbers]
    for relation in (relation for pair in pairs for relation in _relations(pair)):
        cause = causes.get(relation)
        # A layer's width does not decide an input's, unless the input is a Loom's state.
        if cause and (
            not is_input or alignment.a.analysis.looms or wordings[cause].kind != "resized"
        ):
            return cause
    return None


def _cause_of_count(edit: Edit, causes: Mapping[Hashable, Edit]) -> Edit | None:
    """A bare integer that changed exactly as a size did, such as a width on its way to a shape."""
    fields = edit.fields()
    if edit.aspect is not Aspect.SETTING or any(found.name not in _BARE for found in fields):
        return None
    candidates = {causes.get(found.numbers[0] if found.numbers else None) for found in fields}
    return candidates.pop() if len(candidates) == 1 else None


def _lost_size(alignment: Alignment, edit: Edit) -> bool:
    """A size that is worked out from activations can become unknown through any edit."""
    return is_only_less_known(edit) and any(map(alignment.a.is_weight, edit.paired))


def _moved_outputs(alignment: Alignment, edits: list[Edit]) -> Iterator[tuple[Edit, Edit]]:
    """Ops that are put after an output become that output, and give it back when taken away."""
    a, b = alignment.a, alignment.b
    marks = {node: edit for edit in edits if edit.aspect is Aspect.OUTPUT for node in edit.paired}
    for edit in edits if marks else ():
        for side, nodes, in_a in ((a, edit.removed, None), (b, edit.added, alignment.reverse)):
            if any(result_ports(side, node) for node in nodes):
                for source in {at for node in nodes for _, at in side.form.operands[node]}:
                    marked = source if in_a is None else in_a.get(source)
                    if marked in marks and not result_ports(side, source):
                        yield marks[marked], edit


def _add_loom_routing(alignment: Alignment, edits: list[Edit], parents: dict[Edit, Edit]) -> None:
    """A Loom has a state for each shape, so a new width adds, removes or merges states."""
    if not (alignment.a.analysis.looms and alignment.b.analysis.looms):
        return
    routing = dict.fromkeys(edit for edit in edits if is_loom_routing(alignment, edit))
    causes = [edit for edit in edits if edit not in parents and edit not in routing]
    if causes:
        cause = next((edit for edit in causes if edit.aspect is Aspect.SIZE), causes[0])
        parents.update((edit, cause) for edit in routing if edit not in parents)


def is_loom_routing(alignment: Alignment, edit: Edit) -> bool:
    a, b = alignment.a, alignment.b
    types = {a.type(node) for node in (*edit.removed, *edit.paired)}
    types.update(b.type(node) for node in edit.added)
    in_loom = not types.isdisjoint(op_tables.LOOM_ROUTING)
    return edit.aspect is Aspect.WIRING and in_loom and types <= op_tables.LOOM_STATE_PARTS
