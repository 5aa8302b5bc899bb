/** From the view to its drawing: documents, diagram, scene, layout. Each step reruns only if its inputs change. */

import { computed, effect, signal } from "@preact/signals";
import { compareDiagram, modelDiagram, rawDiagram } from "../diagram/diagram";
import { withRevealed } from "../diagram/folding";
import {
  HEIGHT_AGAINST_VERSION_1,
  placesMeant,
  withCurrentKeys,
  withoutBase,
} from "../diagram/olderKeys";
import { Ops } from "../diagram/ops";
import { Scene } from "../diagram/scene";
import { traceFrom } from "../diagram/trace";
import { layOut } from "../layout/drawing";
import { fitFirstScreen } from "../layout/firstScreen";
import type { Size } from "../layout/geometry";
import { comparisonOf, isListed, modelOf, opsOf } from "./library";
import { update, view } from "./view";

export const comparing = computed(() => view.mode.value === "compare");

/** The graph on each side. */
export const subjects = computed(() =>
  comparing.value ? [view.graph.value, view.other.value] : [view.graph.value],
);
const listed = computed(() => subjects.value.every(isListed));

export const model = computed(() =>
  listed.value && !comparing.value ? modelOf(view.graph.value).need() : null,
);
export const comparison = computed(() =>
  listed.value && comparing.value ? comparisonOf(view.graph.value, view.other.value).need() : null,
);

const opsOnSide = (side: number) => {
  const document = computed(() =>
    listed.value && subjects.value[side] ? opsOf(subjects.value[side]).loaded.value : null,
  );
  return computed(
    () => document.value && new Ops(document.value, comparison.value?.[side ? "b" : "a"].op_boxes),
  );
};
const [opsA, opsB] = [opsOnSide(0), opsOnSide(1)];

export async function loadOps(): Promise<void> {
  await Promise.all(subjects.value.map((graph) => opsOf(graph).load()));
}

/** Without ops, so that what is worked out from it stands when they load. */
const boxDiagram = computed(() =>
  comparison.value
    ? compareDiagram(comparison.value, null, false)
    : model.value && modelDiagram(model.value, null, false),
);

export const diagram = computed(() => {
  const [a, b, plumbing] = [opsA.value, opsB.value, view.plumbing.value];
  if (model.value && view.raw.value) return rawDiagram(model.value, a);
  if (!a && !plumbing) return boxDiagram.value;
  if (comparison.value) return compareDiagram(comparison.value, a && b && [a, b], plumbing);
  return model.value && modelDiagram(model.value, a, plumbing);
});

/** The room for one side of the drawing. It is empty until a pane has been measured. */
export const paneSize = signal<Size>({ width: 0, height: 0 });

export const firstScreen = computed(() =>
  boxDiagram.value ? fitFirstScreen(boxDiagram.value, paneSize.value) : view.folding.value,
);

/** What is open. Change it by writing a changed copy to `view.folding`. */
export const folding = computed(() => {
  const stored = view.folding.value;
  if (stored.base === "window") return firstScreen.value;
  return diagram.value ? withCurrentKeys(stored, diagram.value) : stored;
});

// A selection or a viewpoint means something only in one drawing, so that drawing is kept.
effect(() => {
  const [{ base }, at, tree] = [view.folding.value, view.at.value, diagram.value];
  if (!tree || base === "closed" || !(base === "version1" || at || view.selected.value)) return;
  if (base === "version1") {
    const y = (at?.y ?? 0) * HEIGHT_AGAINST_VERSION_1;
    // The raw graph has none of the model's boxes, which a return to the model needs.
    const boxes = (model.value && boxDiagram.value) || tree;
    update({
      folding: withoutBase(withCurrentKeys(folding.value, boxes), boxes),
      at: at && { ...at, y },
    });
  } else if (paneSize.value.width) {
    const selected = tree.find(view.selected.value);
    const isHidden = selected && !new Scene(tree, tree.root, firstScreen.value).itemAt(selected);
    view.folding.value = isHidden
      ? withRevealed(firstScreen.value, tree, selected)
      : firstScreen.value;
  }
});

export const scene = computed(() => {
  const tree = diagram.value;
  return tree && new Scene(tree, tree.find(view.part.value) ?? tree.root, folding.value);
});

export const drawing = computed(() => scene.value && layOut(scene.value));

// It goes by the scene, because building that is what makes places at op level.
export const selectedPlace = computed(() => {
  const [tree, key] = [scene.value?.diagram, view.selected.value];
  return tree && (tree.find(key) ?? placesMeant(tree, key)[0]);
});
export const selectedItem = computed(
  () => selectedPlace.value && scene.value?.itemFor(selectedPlace.value),
);

export const trace = computed(() => {
  const start = view.trace.value && selectedItem.value ? selectedPlace.value : undefined;
  const links = drawing.value?.edges.map(({ link }) => link) ?? [];
  return start && scene.value ? traceFrom(scene.value, start, links) : null;
});
