"""jax2tf writes a whole model as one op, with its compiled code in an attribute.

The code holds source locations, so its bytes differ after any edit to the file that defined it.
"""

from dataclasses import replace

from tb_structview._graph import Unseen
from tb_structview._importers.tensorflow.attributes import COMPILED_CODE
from tb_structview._importers.tensorflow.constants import digest
from tb_structview._importers.tensorflow.draft import Draft


def mark_compiled_ops(draft: Draft) -> None:
    graph, details = draft.graph, draft.details
    for op in [] if draft.first_release else draft.ops_of_type(COMPILED_CODE.keys()):
        code = draft.nodes[op].attr.get(COMPILED_CODE[graph.types[op]])
        graph.compiled[op] = digest(b"" if code is None else code.s)
    if graph.compiled:
        graph.unseen += (Unseen("the ops inside a compiled function", tuple(graph.compiled)),)
        graph.as_fingerprinted = lambda: replace(
            graph, details=details.with_compiled_code(), as_fingerprinted=None
        )
