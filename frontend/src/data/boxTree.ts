/** The variables as a tree that folds and groups as the drawing does. */

import { append } from "./collections";
import type { Box, ModelDocument, VariableEntry } from "./documents";
import { type Branch, parametersOf, rowsOf, totalsOf, treeOf } from "./variableTree";
import { commonScope, fullCount, shortCount } from "./wording";

export interface BoxTree {
  root: Branch;
  /** The box of each branch that has one. A variable has that of its layer. */
  boxOf: Map<Branch, number>;
  /** Each box's branch. The later steps of a repeat have those of the first. */
  branchOf(box: number): Branch | undefined;
  figureOf(branch: Branch): string;
}

export function boxTree({ boxes, layers }: ModelDocument, variables: VariableEntry[]): BoxTree {
  const root = treeOf([]);
  const [branches, boxOf] = [new Map<number, Branch>(), new Map<Branch, number>()];
  const add = (parent: Branch, key: string, name: string, path: string, index: number | null) => {
    const branch = { key, name, path, depth: parent.depth + 1, parent, children: [], index };
    parent.children.push(branch);
    return branch;
  };
  const ensure = (at: number | null): Branch => {
    if (at === null) return root;
    const box = boxes[at];
    if (box.kind === "step" || box.kind === "section") return ensure(box.parent);
    const branch = branches.get(at) ?? add(ensure(box.parent), box.key, box.title, box.path, null);
    branches.set(at, branch);
    boxOf.set(branch, at);
    return branch;
  };
  const inLaterStep: boolean[] = [];
  for (const [at, { twin, parent }] of boxes.entries())
    inLaterStep[at] = twin !== null || (parent !== null && inLaterStep[parent]);

  // A shared layer is listed once, at its first site.
  const held = new Map<number, number[]>();
  for (const layer of layers)
    for (const index of layer.variables) append(held, layer.boxes[0], index);
  for (const [at, indices] of [...held].sort(([a], [b]) => a - b)) {
    if (inLaterStep[at] || !boxes[at]) continue;
    const start = commonScope(indices.map((index) => variables[index].path.join("/"))).length;
    for (const index of new Set(indices)) {
      const { path, name } = variables[index];
      boxOf.set(add(ensure(at), `${at}#${index}`, path.join("/").slice(start), name, index), at);
    }
  }
  const placed = new Set([...held.values()].flat());
  const others = treeOf(
    variables.flatMap(({ role, path }, index): [number, string[]][] =>
      role === "slot" || placed.has(index) ? [] : [[index, path]],
    ),
  );
  const totals = totalsOf(others, (index) => parametersOf(variables[index]));
  if (others.children.length) {
    const holder = placed.size ? add(root, "others", "other variables", "", null) : root;
    totals.set(holder, totals.get(others) ?? null);
    for (const branch of rowsOf(others)) branch.depth += holder.depth + 1;
    for (const branch of others.children)
      holder.children.push(Object.assign(branch, { parent: holder }));
  }

  const count = (total: number | null) => (total === 0 ? "" : shortCount(total));
  return {
    root,
    boxOf,
    branchOf(at) {
      let first = at;
      while (boxes[first].twin !== null) first = boxes[first].twin as number;
      return branches.get(first);
    },
    figureOf(branch) {
      if (branch.index !== null) return variables[branch.index].shape;
      const at = boxOf.get(branch);
      if (at === undefined) return count(totals.get(branch) ?? null);
      return boxes[at].kind === "repeat"
        ? perStep(boxes[at], boxes[at + 1])
        : count(boxes[at].parameters);
    },
  };
}

/** "12 × 7.1 M" for a stack of blocks. Steps that share their weights count once. */
function perStep(repeat: Box, step: Box): string {
  const { parameters, count } = repeat;
  if (parameters === null || parameters === step.parameters) return shortCount(parameters);
  const isEven = parameters === (count ?? 0) * (step.parameters ?? 0);
  return isEven ? `${fullCount(count)} × ${shortCount(step.parameters)}` : shortCount(parameters);
}
