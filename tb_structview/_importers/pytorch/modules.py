"""Which module each op ran in.

An op's scope lists only the modules that were called, so it lacks each ModuleList and ModuleDict.
A parameter's lists them all, and so restores them for the ops around its users.
"""

import re
from collections import defaultdict
from itertools import groupby
from typing import TypeAlias

from tb_structview._importers.pytorch.nodes import CONSTANT, GET_ATTRIBUTE, Node
from tb_structview._importers.pytorch.op_tables import PACKERS

Module: TypeAlias = tuple[str, ...]  # ("ModuleList[blocks]", "Block[0]", "Linear[fc]")

_SEGMENT = re.compile(r"([^\[]*)\[(.*)\]", re.DOTALL)


def class_of(module: Module) -> str:
    named = _SEGMENT.fullmatch(module[-1]) if module else None
    return named[1] if named else ""


def path_of(module: Module) -> str:
    """blocks/0/fc"""
    return "/".join(named[2] if (named := _SEGMENT.fullmatch(s)) else s for s in module)


def restore_modules(nodes: list[Node]) -> list[Module]:
    """For each node, given in running order. Values that become no op are left at the root."""
    owners = {node.outputs[0][0]: node.scope[:-1] for node in nodes if node.op == GET_ATTRIBUTE}
    for node in nodes:  # Recurrent layers take their parameters in a list.
        listed = [owners[name] for name in node.inputs if name in owners]
        if listed and node.op in PACKERS:
            owners[node.outputs[0][0]] = listed[0]
    folded = {GET_ATTRIBUTE, CONSTANT, *PACKERS}
    ran = [index for index, node in enumerate(nodes) if node.op not in folded]
    proofs = {index: _proven_levels(nodes[index], owners) for index in ran}
    children = _children(set(owners.values()))
    modules: list[Module] = [() for _ in nodes]
    for depth in range(max((len(nodes[index].scope) for index in ran), default=0)):
        last_list: dict[Module, Module] = {}
        places = {index: (modules[index], nodes[index].scope[depth : depth + 1]) for index in ran}
        for (parent, segment), group in groupby(ran, key=places.__getitem__):
            if not segment:
                continue
            members = list(group)
            proven = [_level(proofs[index], depth, parent) for index in members]
            if not any(proven):
                proven[0] = _unproven(parent, segment[0], last_list.get(parent), children)
            for index, module in zip(members, _filled(proven), strict=True):
                modules[index] = module
                if len(module) > len(parent) + 1:
                    last_list[parent] = module[:-1]
    return modules


def _level(levels: list[Module], depth: int, parent: Module) -> Module:
    return levels[depth] if depth < len(levels) and levels[depth][: len(parent)] == parent else ()


def _filled(proven: list[Module]) -> list[Module]:
    """Spreads the proven modules over a run of ops with one scope.

    The run may be calls of two modules of one class and index, from different lists. Each then
    starts as many ops before its first parameter as the first does.
    """
    lead = next(position for position, module in enumerate(proven) if module)
    filled, last_proven = [proven[lead]] * (lead + 1), lead
    for position, module in enumerate(proven[lead + 1 :], lead + 1):
        if module and module != filled[-1]:
            start = max(last_proven + 1, position - lead)
            filled[start:] = [module] * (position - start)
        filled.append(module or filled[-1])
        last_proven = position if module else last_proven
    return filled


def _proven_levels(node: Node, owners: dict[str, Module]) -> list[Module]:
    """The whole path of each called module that holds one of the node's parameters."""
    best: list[Module] = []
    for owner in (owners[name] for name in node.inputs if name in owners):
        levels: list[Module] = []
        for position, segment in enumerate(owner):
            if node.scope[len(levels) : len(levels) + 1] == (segment,):
                levels.append(owner[: position + 1])
        best = max(best, levels, key=len)
    return best


def _children(owners: set[Module]) -> dict[Module, dict[str, str]]:
    children: dict[Module, dict[str, str]] = defaultdict(dict)
    for owner in owners:
        for depth, segment in enumerate(owner):
            children[owner[:depth]][path_of((segment,))] = segment
    return children


def _unproven(
    parent: Module, segment: str, last_list: Module | None, children: dict[Module, dict[str, str]]
) -> Module:
    """Places a module without parameters. A numbered one most likely lies in the last list used."""
    name = path_of((segment,))
    if not name.isdigit() or last_list is None:
        return (*parent, segment)
    if children[last_list].get(name, segment) == segment:
        return (*last_list, segment)
    return (*parent, f"{class_of((segment,))}_{name}")
