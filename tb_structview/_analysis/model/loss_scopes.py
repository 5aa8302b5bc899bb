"""The name scopes that their author called a loss."""

import re
from collections.abc import Iterator

from tb_structview._analysis.model.forward import ForwardPass

_LOSS_WORD = re.compile(
    "loss|cost|entropy|xent|objective|metric|accuracy|_error|hinge|log_prob|likelihood|divergence",
    re.IGNORECASE,
)


class LossScopes:
    """A name is not enough, as "cost_volume" shows: one must hold a loss op, and no layer."""

    def __init__(self, forward: ForwardPass, loss_ops: set[int]) -> None:
        self._names = forward.graph.names
        scoring = {scope for op in loss_ops for scope in self._named_around(op)}
        prefixes = tuple(scoring)
        inside = (op for op in forward.applications if self._names[op].startswith(prefixes))
        self._scopes = scoring - {scope for op in inside for scope in self._named_around(op)}

    def holds(self, op: int) -> bool:
        return not self._scopes.isdisjoint(self._named_around(op))

    def _named_around(self, op: int) -> Iterator[str]:
        name = self._names[op]
        ends = (name.find("/", word.end()) for word in _LOSS_WORD.finditer(name))
        return (name[: end + 1] for end in ends if end >= 0)
