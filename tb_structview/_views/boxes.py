"""Writes a drawing as the boxes of a document, followed by those of the ops set aside."""

from collections import Counter
from functools import cache, cached_property, partial

from tb_structview._analysis.results import Analysis, Role
from tb_structview._layer_wording import layer_text
from tb_structview._views.documents import Box, Edge, LayerEntry
from tb_structview._views.drawing.draw import Drawing
from tb_structview._views.drawing.elements import DrawnBox
from tb_structview._views.drawing.labels import facts
from tb_structview._views.drawing.repeat_edges import repeat_edges
from tb_structview._wording import counted


class BoxTable:
    def __init__(self, analysis: Analysis, drawing: Drawing) -> None:
        self.analysis = analysis
        self.drawing = drawing
        self.boxes = _drawn_boxes(analysis, drawing)
        self._role_boxes: dict[Role, int] = {}
        self._set_aside()

    def box_of(self, op: int) -> int:
        drawn = self.drawing.box_of.get(op)
        return drawn.id if drawn else self._role_boxes[self.analysis.roles[op]]

    @cached_property
    def op_boxes(self) -> list[int]:
        role_boxes = self._role_boxes
        result = [role_boxes.get(role, 0) for role in self.analysis.roles]
        for op, box in self.drawing.box_of.items():
            result[op] = box.id
        return result

    @cached_property
    def loop_bounds(self) -> dict[int, DrawnBox]:
        """The counters and limits that decide when a loop ends, each with its loop's frame."""
        graph, flow = self.analysis.graph, self.analysis.flow
        drawn = {op for box in self.drawing.boxes for piece in box.pieces for op in piece.ops}
        bounds: dict[int, DrawnBox] = {}
        for box in self.drawing.boxes:
            region = (
                graph.regions[box.container.number]
                if box.container and box.kind == "loop"
                else None
            )
            stack = [flow.origin(region.predicate).op] if region and region.predicate else []
            while stack:
                op = stack.pop()
                if op not in bounds and op not in drawn and op not in graph.variables:
                    bounds[op] = box
                    stack += flow.inputs[op]
        return bounds

    def edges(self) -> list[Edge]:
        carried, to_every_step = repeat_edges(self.drawing.edges)
        shape_of = cache(partial(facts.tensor_shape, self.analysis))
        return [
            {
                "source": ends[0].id,
                "target": ends[1].id,
                "shape": shape_of(link.sent),
                "read_shape": shape_of(link.received),
                "stub": "always" if link.is_stub else to_every_step.get(ends, "never"),
                "carried": ends in carried,
                "inferred": link.inferred,
                "back": link.back,
            }
            for ends, link in self.drawing.edges.items()
        ]

    @cached_property
    def layers(self) -> list[LayerEntry]:
        sites = self.analysis.sites
        return [
            {
                "name": layer.name,
                "kind": layer.spec.kind.value,
                "form": layer_text(layer.spec),
                "parameters": layer.parameters,
                "site_count": layer.site_count,
                "boxes": sorted({self.box_of(sites[site].anchor) for site in layer.sites}),
                "variables": list(layer.variables),
            }
            for layer in self.analysis.layers
        ]

    def _set_aside(self) -> None:
        roles = self.analysis.roles
        everywhere, drawn = Counter(roles), Counter(map(roles.__getitem__, self.drawing.box_of))
        counts = {role: everywhere[role] - drawn[role] for role in Role}
        loss = next((box for box in self.drawing.root.children if box.is_loss()), None)
        if loss:
            self._role_boxes[Role.LOSS] = loss.id
            self.boxes[loss.id]["op_count"] += counts.pop(Role.LOSS)
        # An op of the model that serves no box, such as a constant that nothing reads.
        strays = counts.pop(Role.MODEL)
        counts[Role.OTHER] += strays
        for role, count in sorted(counts.items(), key=lambda item: -item[1]):
            if count:
                self._role_boxes[role] = len(self.boxes)
                self.boxes.append(self._aside_box(role, count))
        if strays:
            self._role_boxes[Role.MODEL] = self._role_boxes[Role.OTHER]

    def _aside_box(self, role: Role, count: int) -> Box:
        detail = ", ".join(self.analysis.optimizers) if role is Role.OPTIMIZER else ""
        box = DrawnBox("aside", role.value, detail or counted(count, "op"))
        return _entry(self.analysis, box, f"aside:{role.value}", count, "")


def _drawn_boxes(analysis: Analysis, drawing: Drawing) -> list[Box]:
    op_counts = [len(box.ops) for box in drawing.boxes]
    devices = [
        analysis.graph.details.device(box.pieces[0].anchor) if box.pieces else ""
        for box in drawing.boxes
    ]
    for box in reversed(drawing.boxes):
        if box.children:
            op_counts[box.id] = sum(op_counts[child.id] for child in box.children)
            inside = {devices[child.id] for child in box.children}
            devices[box.id] = inside.pop() if len(inside) == 1 else ""
    uses: Counter[str] = Counter()
    entries = []
    for box in drawing.boxes:
        name = f"{box.kind}:{box.path or box.title}"
        # The count leads, so that no name can pass for another's second use.
        key = f"{uses[name]}:{name}" if uses[name] else name
        uses[name] += 1
        entries.append(_entry(analysis, box, key, op_counts[box.id], devices[box.id]))
    return entries


def _entry(analysis: Analysis, box: DrawnBox, key: str, op_count: int, device: str) -> Box:
    dtype, is_frozen = facts.weight_types(analysis, box.layers) if box.layers else ("", False)
    state = [tensor for piece in box.pieces for tensor in piece.state]
    return {
        "key": key,
        "parent": box.parent.id if box.parent and box.parent.id >= 0 else None,
        "kind": box.kind,
        "title": str(box.title),
        "subtitle": box.subtitle,
        "note": box.note,
        "path": box.path,
        "layer": box.layer,
        "layer_kind": box.layer_kind,
        "parameters": box.parameters,
        "op_count": op_count,
        "count": box.count,
        "twin": box.twin.id if box.twin else None,
        "device": device,
        "class_name": facts.class_name(analysis, box),
        "source": facts.source_line(analysis, box),
        "dtype": dtype,
        "frozen": is_frozen,
        "symbol": facts.symbol(analysis, box),
        "state": [facts.tensor_shape(analysis, tensor) for tensor in state],
        "open": box.open,
    }
