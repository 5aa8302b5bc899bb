import { useEffect, useMemo } from "preact/hooks";
import { smallest } from "../data/collections";
import type { ModelDocument, VariableEntry } from "../data/documents";
import {
  type Branch,
  depthThatFits,
  leavesOf,
  parametersOf,
  rowsOf,
  totalsOf,
  treeOf,
} from "../data/variableTree";
import { shortCount } from "../data/wording";
import { faceOf, lineage } from "../diagram/place";
import { revealVariables } from "../state/actions";
import { selectedPlace } from "../state/drawn";
import { LongList } from "./LongList";
import { TreeName, useOpening } from "./TreeName";

const ROWS_AT_FIRST = 26;

/** The variable scopes, in the order of the drawing and linked to it both ways. */
export function ScopeTree({
  model,
  variables,
}: {
  model: ModelDocument;
  variables: VariableEntry[];
}) {
  const { root, all, totals, depth } = useMemo(() => {
    const drawnAt = drawingOrder(model);
    const flow = (index: number) =>
      smallest(
        variables[index].layers.map((layer) => drawnAt[layer]),
        model.boxes.length,
      );
    const shown = [...variables.keys()].filter((index) => variables[index].role !== "slot");
    const root = treeOf(
      shown.sort((a, b) => flow(a) - flow(b)).map((index) => [index, variables[index].path]),
    );
    const totals = totalsOf(root, (index) => parametersOf(variables[index]));
    return { root, all: rowsOf(root), totals, depth: depthThatFits(root, ROWS_AT_FIRST) };
  }, [model, variables]);
  const current = selectedBranch(model, all);
  const path = current ? lineage(current) : [];
  const opening = useOpening((scope) => scope.depth < depth || path.includes(scope));
  useEffect(() => opening.reopen(path), [current]);
  const rows = rowsOf(root, opening.isOpen);
  if (!rows.length) return <p class="muted">This graph has no variables.</p>;
  const figure = (branch: Branch) => {
    const total = totals.get(branch) ?? null;
    return branch.index !== null
      ? variables[branch.index].shape
      : total === 0
        ? ""
        : shortCount(total);
  };
  const choose = (branch: Branch) => {
    if (branch.index === null)
      opening.setOpen(branch, branch !== current || !opening.isOpen(branch));
    revealVariables(
      leavesOf(branch).map((index) => variables[index]),
      branch.path,
    );
  };
  return (
    <LongList rows={rows} current={current ? rows.indexOf(current) : -1}>
      {(branch) => (
        <div key={branch.key} class={`row ${branch === current ? "current" : ""}`}>
          <TreeName branch={branch} opening={opening} onClick={() => choose(branch)} />
          <span class="muted">{figure(branch)}</span>
        </div>
      )}
    </LongList>
  );
}

/** For each layer, its first box. */
function drawingOrder({ layers, boxes }: ModelDocument): number[] {
  return layers.map((layer) => smallest(layer.boxes, boxes.length));
}

/** The scope of the selected box's variables, or of the nearest box around it that has one. */
function selectedBranch(model: ModelDocument, all: Branch[]): Branch | undefined {
  for (const place of selectedPlace.value ? lineage(selectedPlace.value).reverse() : []) {
    const { layer, path } = faceOf(place);
    const named =
      all.find((branch) => branch.path === path) ??
      all.find((branch) => branch.path.startsWith(`${path}/`));
    if (path && named) return named;
    const leaf =
      layer === null
        ? undefined
        : all.find(({ index }) => index === model.layers[layer].variables[0]);
    if (leaf) return leaf.parent?.parent ? leaf.parent : leaf;
  }
  return undefined;
}
