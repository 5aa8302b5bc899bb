"""Runs the finder of each kind of block."""

from tb_structview._analysis.blocks.adapters import find_adapters
from tb_structview._analysis.blocks.attention import find_attention
from tb_structview._analysis.blocks.experts import find_experts
from tb_structview._analysis.blocks.gates import find_gated_mlps
from tb_structview._analysis.blocks.wiring import Wiring
from tb_structview._analysis.guard import attempt_later
from tb_structview._analysis.inference import Inference
from tb_structview._analysis.results import Analysis, Block

# Stands for a sequence's length where the file leaves it open. No setting of a block depends on it.
_TRIAL_LENGTH = 32


def find_blocks(analysis: Analysis) -> tuple[Block, ...]:
    inference = Inference(analysis, _TRIAL_LENGTH)

    def find() -> list[Block]:
        wiring = Wiring(analysis, inference)
        finders = (find_adapters, find_attention, find_gated_mlps, find_experts)
        return [block for finder in finders for block in finder(wiring)]

    rank = analysis.flow.rank
    found = attempt_later(analysis.graph, "the blocks", lambda: inference.settle(find), list[Block])
    return tuple(sorted(found, key=lambda block: (rank[block.ops[0]], -len(block.ops))))
