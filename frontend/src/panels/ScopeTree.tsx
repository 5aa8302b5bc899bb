import { useEffect, useMemo, useState } from "preact/hooks";
import { type BoxTree, boxTree } from "../data/boxTree";
import type { ModelDocument, VariableEntry } from "../data/documents";
import { type Branch, depthThatFits, leavesOf, rowsOf } from "../data/variableTree";
import { appearanceOf, lineage } from "../diagram/place";
import { revealBoxes, revealVariables } from "../state/actions";
import { selectedPlace } from "../state/drawn";
import { view } from "../state/view";
import { LongList } from "./LongList";
import { TreeName, useOpening } from "./TreeName";

const ROWS_AT_FIRST = 26;

/** The variables, in the boxes of the drawing and linked to it both ways. */
export function ScopeTree({
  model,
  variables,
}: {
  model: ModelDocument;
  variables: VariableEntry[];
}) {
  const tree = useMemo(() => boxTree(model, variables), [model, variables]);
  const depth = useMemo(() => depthThatFits(tree.root, ROWS_AT_FIRST), [tree]);
  // One box may hold many variables, and the row that was clicked stays the current one.
  const [clicked, setClicked] = useState<{ branch: Branch; selected: string } | null>(null);
  const current =
    clicked?.selected === view.selected.value ? clicked.branch : selectedBranch(tree, model);
  const path = current ? lineage(current) : [];
  const isDrawn = (scope: Branch) => tree.boxOf.has(scope) || !tree.boxOf.size;
  const opening = useOpening(
    (scope) => (scope.depth < depth && isDrawn(scope)) || path.includes(scope),
  );
  useEffect(() => opening.reopen(path), [current]);
  const rows = rowsOf(tree.root, opening.isOpen);
  if (!rows.length) return <p class="muted">This graph has no variables.</p>;
  const choose = (branch: Branch) => {
    if (branch.index === null)
      opening.setOpen(branch, branch !== current || !opening.isOpen(branch));
    const box = tree.boxOf.get(branch);
    const layer = box === undefined ? null : model.boxes[box].layer;
    if (box !== undefined) revealBoxes(layer === null ? [box] : model.layers[layer].boxes);
    else
      revealVariables(
        leavesOf(branch).map((index) => variables[index]),
        branch.path,
      );
    setClicked({ branch, selected: view.selected.value });
  };
  return (
    <LongList rows={rows} current={current ? rows.indexOf(current) : -1}>
      {(branch) => (
        <div key={branch.key} class={`row ${branch === current ? "current" : ""}`}>
          <TreeName branch={branch} opening={opening} onClick={() => choose(branch)} />
          <span class="muted">{tree.figureOf(branch)}</span>
        </div>
      )}
    </LongList>
  );
}

/** That of the selected box, or of the nearest box around it that has one. */
function selectedBranch(tree: BoxTree, { layers }: ModelDocument): Branch | undefined {
  const places = selectedPlace.value ? lineage(selectedPlace.value).reverse() : [];
  return places
    .map((place) => appearanceOf(place))
    .map(({ box, layer }) => (layer === null ? box : layers[layer].boxes[0]))
    .map((box) => (box === null ? undefined : tree.branchOf(box)))
    .find(Boolean);
}
