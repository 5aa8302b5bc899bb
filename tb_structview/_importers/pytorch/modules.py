"""Which module each op ran in.

An op's scope lists only the modules that were called, so it lacks each ModuleList and ModuleDict.
A parameter's lists them all, and so restores them for the ops around its users.
"""

import re
from collections import defaultdict
from itertools import groupby
from typing import TypeAlias

from tb_structview._importers.pytorch.nodes import GET_ATTRIBUTE, Node

Module: TypeAlias = tuple[str, ...]  # ("ModuleList[blocks]", "Block[0]", "Linear[fc]")

_SEGMENT = re.compile(r"([^\[]*)\[(.*)\]", re.DOTALL)


def class_of(module: Module) -> str:
    named = _SEGMENT.fullmatch(module[-1]) if module else None
    return named[1] if named else ""


def path_of(module: Module) -> str:
    """blocks/0/fc"""
    return "/".join(named[2] if (named := _SEGMENT.fullmatch(s)) else s for s in module)


def restore_modules(nodes: list[Node]) -> list[Module]:
    """For each node, given in running order."""
    owners = {node.outputs[0][0]: node.scope[:-1] for node in nodes if node.op == GET_ATTRIBUTE}
    for node in nodes:  # Recurrent layers take their parameters in a list.
        listed = [owners[name] for name in node.inputs if name in owners]
        if listed and node.op == "prim::ListConstruct":
            owners[node.outputs[0][0]] = listed[0]
    ran = [index for index, node in enumerate(nodes) if node.op != GET_ATTRIBUTE]
    proofs = {index: _proven_levels(nodes[index], owners) for index in ran}
    children = _children(set(owners.values()))
    modules: list[Module] = [() for _ in nodes]
    for depth in range(max((len(nodes[index].scope) for index in ran), default=0)):
        last_list: dict[Module, Module] = {}
        calls = groupby(ran, key=lambda i, d=depth: (modules[i], nodes[i].scope[d : d + 1]))  # type: ignore[misc]
        for (parent, segment), members in [(key, list(group)) for key, group in calls]:
            if not segment:
                continue
            proven = {
                index: proofs[index][depth]
                for index in members
                if depth < len(proofs[index]) and proofs[index][depth][: len(parent)] == parent
            }
            module = next(iter(proven.values()), None)
            module = module or _unproven(parent, segment[0], last_list.get(parent), children)
            for index in members:
                # Two lists can hold modules of one class and index, called one after the other.
                modules[index] = module = proven.get(index, module)
            if len(module) > len(parent) + 1:
                last_list[parent] = module[:-1]
    return modules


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
