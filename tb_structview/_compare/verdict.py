from tb_structview._analysis.results import Analysis
from tb_structview._compare.canonical import canonical, is_isomorphism
from tb_structview._compare.results import Change, Comparison


def compare(a: Analysis, b: Analysis) -> Comparison:
    first, second = canonical(a), canonical(b)
    pairs = dict(zip(first.ordering.nodes, second.ordering.nodes, strict=False))
    if a.graph.dialect == b.graph.dialect and is_isomorphism(first.form, second.form, pairs):
        ops = {first.form.ops[x]: second.form.ops[y] for x, y in pairs.items()}
        return Comparison("same-model", "", a.caveats, (), (), ops, {}, {})
    change = Change("model", "changed", "the forward computation differs")
    return Comparison("different", "", a.caveats, (change,), (), {}, {}, {})
