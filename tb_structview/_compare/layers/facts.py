"""Gives steps what the analysis knows of their blocks and weights."""

from tb_structview._analysis.results import Analysis
from tb_structview._block_specs import BlockKind
from tb_structview._compare.layers.steps import Step, StepKind
from tb_structview._layer_specs import LayerKind, Variant
from tb_structview._ops import COPIES, REARRANGEMENTS, ROUTING, SHAPE_READERS, OpKind
from tb_structview._walks import reach_within

_PICKING = frozenset({OpKind.VARIABLE, OpKind.CONST, OpKind.GATHER, OpKind.BROADCAST, OpKind.TILE})
_HANDING_ON = COPIES | REARRANGEMENTS | ROUTING | SHAPE_READERS | _PICKING


def add_block_settings(side: Analysis, steps: list[Step]) -> None:
    """The analysis has worked out what attention's constant masks and rotations mean."""
    attending = [step for step in steps if step.kind is StepKind.ATTENTION]
    blocks = (b for b in side.blocks if b.spec.kind is BlockKind.ATTENTION) if attending else ()
    by_op = {op: block for block in blocks for op in block.ops}
    for step in attending:
        if (block := by_op.get(step.ops[-1])) is not None:
            step.notes["block"] = block.spec
            if block.name != side.layers[block.layers[0]].name:
                step.notes["name"] = block.name
            if step.settings["causal"] is None:
                step.settings["causal"] = block.spec.causal


def add_weight_facts(side: Analysis, steps: list[Step]) -> None:
    """How long a norm's scale is, and which weights are worked on, as `W + B @ A` does."""
    flow, weighted = side.flow, side.model.weighted
    arithmetic = (op for op in weighted if flow.kinds[op] not in _HANDING_ON)
    worked_on = reach_within(arithmetic, flow.inputs, weighted | side.variable_of.keys())
    for step in steps:
        variables = [
            side.variables[i] for layer in step.layers for i in side.layers[layer].variables
        ]
        variant = step.spec and step.spec.variant
        if variables and step.is_layer(LayerKind.NORMALIZATION):
            sizes = [variable.size for variable in variables]
            step.sizes["scale's length"] = (
                None if None in sizes else max(filter(None, sizes), default=0)
            )
        # These two are written out with arithmetic on their weights.
        if variant not in (Variant.BATCH_NORM, Variant.PRELU):
            step.notes["computes weights"] = any(v.ops[0] in worked_on for v in variables)
