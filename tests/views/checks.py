"""What must hold of every drawing, and a plain-text outline to compare drawings by."""

import graphlib
from collections import Counter, defaultdict

from tb_structview._compare.modes import compare
from tb_structview._views.graph_documents import GraphDocuments
from tb_structview._views.side_by_side.document import compare_document

MAX_CHILDREN = 200
MAX_SHOWN = 45


def children_of(boxes):
    children = defaultdict(list)
    for index, box in enumerate(boxes):
        children[box["parent"]].append(index)
    return children


def lineage(boxes, index):
    way = []
    while index is not None:
        way.append(index)
        index = boxes[index]["parent"]
    return way[::-1]


def shown(boxes, kinds, everything=False):
    """The boxes on screen with their depths, each repeat folded to its first step."""
    children, found = children_of(boxes), []
    stack = [(index, 0) for index in reversed(children[None]) if kinds[index] != "aside"]
    while stack:
        index, depth = stack.pop()
        found.append((index, depth))
        if everything or boxes[index]["open"]:
            inside = children[index][:1] if kinds[index] == "repeat" else children[index]
            stack += [(child, depth + 1) for child in reversed(inside)]
    return found


def label(box):
    return f"{box['title']}: {box['subtitle']}" if box["subtitle"] else box["title"]


def outline(analysis, everything=True):
    """One indented line for each box. An untitled step has no frame, so it has no line."""
    boxes = GraphDocuments(analysis, "test").model()["boxes"]
    return [
        "  " * sum(bool(boxes[frame]["title"]) for frame in lineage(boxes, index)[:-1])
        + label(boxes[index])
        for index, _ in shown(boxes, [box["kind"] for box in boxes], everything)
        if boxes[index]["title"]
    ]


def edge_titles(analysis):
    model = GraphDocuments(analysis, "test").model()
    boxes = model["boxes"]
    return {
        (boxes[edge["source"]]["title"], boxes[edge["target"]]["title"]): edge
        for edge in model["edges"]
    }


def check_tree(boxes, edges):
    children = children_of(boxes)
    assert len({box["key"] for box in boxes}) == len(boxes)
    assert all(box["parent"] is None or box["parent"] < index for index, box in enumerate(boxes))
    # Across frameworks, one side's layer may be paired with the other's frame.
    assert not any(
        edge.get("side", "both") == "both" or boxes[child][edge["side"]] is not None
        for edge in edges
        for end in ("source", "target")
        for child in children[edge[end]]
    )
    assert all(edge["source"] != edge["target"] for edge in edges)


def check_no_cycle(boxes, edges):
    order = graphlib.TopologicalSorter()
    for edge in edges:
        if not edge["back"]:
            ways = zip(lineage(boxes, edge["source"]), lineage(boxes, edge["target"]), strict=False)
            source, target = next(pair for pair in ways if pair[0] != pair[1])
            order.add(target, source)
    order.prepare()


def check_ops(boxes, op_boxes, op_count):
    children = children_of(boxes)
    assert len(op_boxes) == op_count
    assert not any(children[index] for index in set(op_boxes))
    totals = Counter()
    for index, count in Counter(op_boxes).items():
        totals.update(dict.fromkeys(lineage(boxes, index), count))
    assert [box["op_count"] for box in boxes] == [totals[index] for index in range(len(boxes))]


def check_model(analysis):
    documents = GraphDocuments(analysis, "test")
    model = documents.model()
    boxes, edges = model["boxes"], model["edges"]
    children = children_of(boxes)
    check_tree(boxes, edges)
    check_no_cycle(boxes, edges)
    check_ops(boxes, documents.ops()["boxes"], len(analysis.graph))
    for index, box in enumerate(boxes):
        assert box["title"] or box["kind"] == "step"
        assert box["twin"] is None or boxes[box["twin"]]["kind"] == box["kind"]
        if box["kind"] == "repeat":
            assert [boxes[step]["kind"] for step in children[index]] == ["step"] * box["count"]
        else:
            assert len(children[index]) <= MAX_CHILDREN
    for layer in model["layers"]:
        assert layer["boxes"]
        assert {boxes[index]["kind"] for index in layer["boxes"]} == {"layer"}
    on_screen = [index for index, _ in shown(boxes, [box["kind"] for box in boxes])]
    assert min(2, len(analysis.model.ops)) <= len(on_screen) <= MAX_SHOWN
    return model


def check_comparison(a, b):
    document = compare_document(GraphDocuments(a, "test"), GraphDocuments(b, "test"), compare(a, b))
    boxes = document["boxes"]
    check_tree(boxes, document["edges"])
    for side, analysis in ("a", a), ("b", b):
        own = document[side]["boxes"]
        check_ops(own, document[side]["op_boxes"], len(analysis.graph))
        placed = Counter(box[side] for box in boxes if box[side] is not None)
        assert max(placed.values()) == 1
        assert placed.keys() >= set(range(len(own))) - children_of(own).keys()
        rows = [row[side] for row in document["variables"] if row[side] is not None]
        assert sorted(rows) == list(range(len(analysis.variables)))
    is_marked = any(box["status"] != "same" for box in boxes) or any(
        edge["changed"] for edge in document["edges"]
    )
    if document["verdict"] == "different":
        assert is_marked
    elif not document["changes"]:
        assert not is_marked
    return document
