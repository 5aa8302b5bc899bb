"""Comparing two models."""

import copy
from functools import cached_property, partial
from typing import Any

from tb_structview._api.stored import from_description, read_stored
from tb_structview._api.structures import Structure, load
from tb_structview._collector import collector_paused
from tb_structview._compare.across import MAX_OPS_UNASKED, same_layers
from tb_structview._compare.canonical.fingerprint import first_released_fingerprint
from tb_structview._compare.headline import headline
from tb_structview._compare.modes import compare
from tb_structview._compare.results import Comparison, Verdict
from tb_structview._compare.stored import StoredModel, compare_stored
from tb_structview._compare.unseen import strictly
from tb_structview._views.cost import flops_of
from tb_structview._views.diff_description import DescribedSide, DiffDescription, describe_diff
from tb_structview._wording import printable


class Diff:
    """Whether two graphs hold the same model, and what was edited. `diff` makes these.

    `print` lists the changes, and a notebook shows the two models side by side.
    """

    def __init__(
        self, comparison: Comparison, a: Structure | StoredModel, b: Structure | StoredModel
    ) -> None:
        self._comparison = comparison
        self._sides = a, b
        self._structures = [a, b] if isinstance(a, Structure) and isinstance(b, Structure) else None

    @cached_property
    def _description(self) -> DiffDescription:
        """Made when it is first shown, so that a check that passes counts no FLOPs."""
        with collector_paused():
            description = describe_diff(self._comparison, *map(_described, self._sides))
        models = (side._analysis.model for side in self._structures or ())
        if all(len(model.varying) <= MAX_OPS_UNASKED for model in models):
            description["same_layers"] = self.same_layers
        return description

    @property
    def verdict(self) -> Verdict:
        """One of "identical", "same-model", "different" and "undecided"."""
        return self._comparison.verdict

    @property
    def same_model(self) -> bool:
        """Whether the verdict is "identical" or "same-model"."""
        return self._comparison.is_same

    @cached_property
    def same_layers(self) -> bool | None:
        """Whether the layers agree in kinds, sizes, settings and wiring; None if it cannot be told.

        It is the answer across frameworks, where the verdict is "undecided".
        """
        if self._structures is None:
            return self._comparison.same_layers
        with collector_paused():
            return same_layers(self._comparison, *(side._analysis for side in self._structures))

    def to_dict(self) -> dict[str, Any]:
        """The verdict and the changes, ready for JSON."""
        return dict(copy.deepcopy(self._description))

    def to_markdown(self) -> str:
        """The verdict and the changes, ready for a pull request. Names are escaped."""
        from tb_structview._export.markdown import diff_markdown

        return diff_markdown(self._description)

    def __repr__(self) -> str:
        line = printable(headline(self._comparison))
        return f"<Diff: {line}>" if self.same_model else f"<Diff, {self.verdict}: {line}>"

    def __str__(self) -> str:
        from tb_structview._views.text.diff import diff_text
        from tb_structview._views.text.tables import plain

        return plain(diff_text(self._description))

    def _repr_html_(self) -> str | None:
        from tb_structview._api.pages import notebook_html

        return (
            None if self._structures is None else notebook_html(self, self._structures, self._png)
        )

    def _repr_png_(self) -> bytes | None:
        return self._png

    @cached_property
    def _png(self) -> bytes | None:
        from tb_structview._api.pages import notebook_png

        return (
            None if self._structures is None else notebook_png(self._structures, self._comparison)
        )


@collector_paused()
def diff(a: object, b: object, strict: bool = False) -> Diff:
    """Compares two models: `a` is before, and `b` after.

    Each is anything that `load` takes, a fingerprint, or a stored description: the result of
    `Structure.to_dict`, or the path of a JSON file that holds one. With `strict` the
    verdict is "undecided", not "same", where the files lack something that could hide an edit.

    Raises:
        GraphError: A source cannot be read.
    """
    before, after = (read_stored(side) or load(side) for side in (a, b))
    if isinstance(before, Structure) and isinstance(after, Structure):
        found = compare(before._analysis, after._analysis)
    else:
        found = compare_stored(_stored_form(before), _stored_form(after))
    return Diff(strictly(found) if strict else found, before, after)


def assert_same_model(a: object, b: object, strict: bool = False) -> None:
    """Takes what `diff` takes.

    Raises:
        AssertionError: The models differ, or it is undecided. The message lists the changes.
    """
    __tracebackhide__ = True  # pytest then points at the caller's line.
    found = diff(a, b, strict)
    if not found.same_model:
        raise AssertionError(str(found))


def _stored_form(side: Structure | StoredModel) -> StoredModel:
    if isinstance(side, StoredModel):
        return side
    earlier = partial(first_released_fingerprint, side._analysis)
    return from_description(side.to_dict(), repr(side))._replace(first_released_fingerprint=earlier)


def _described(side: Structure | StoredModel) -> DescribedSide:
    if isinstance(side, StoredModel):
        return DescribedSide((), side.parameters, (), side.flops)
    analysis = side._analysis
    flops = flops_of(analysis)
    return DescribedSide(analysis.graph.names, analysis.parameters, side.warnings, flops)
