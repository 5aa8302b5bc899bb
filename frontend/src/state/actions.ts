/** What the user can do to the drawing. */

import { batch, signal } from "@preact/signals";
import { clamp, groupBy, reach } from "../data/collections";
import type { VariableEntry } from "../data/documents";
import { commonScope } from "../data/wording";
import { placesOfChange } from "../diagram/changes";
import type { Diagram } from "../diagram/diagram";
import {
  type Folding,
  isFolded,
  isOpen,
  UNTOUCHED,
  withOpen,
  withRevealed,
  withShown,
  withUnfolded,
} from "../diagram/folding";
import { appearanceOf, canOpen, lineage, opsOn, type Place } from "../diagram/place";
import type { Item } from "../diagram/scene";
import { withStep } from "../diagram/steps";
import { FIRST_POSITION, type View } from "./address";
import { comparing, comparison, diagram, folding, loadOps, scene, selectedPlace } from "./drawn";
import { currentView, go, inspectedSide, notice, update, view } from "./view";

/** What the camera is to do once the next drawing is laid out. */
export type Aim = { hold: string } | { centre: string[] } | { keepInSight: string };
export const aim = signal<Aim | null>(null);

/** The places last revealed together. They are outlined for as long as the first stays selected. */
export const revealed = signal<string[]>([]);

export function select(place: Place | null): void {
  update({ selected: place?.key ?? "" });
}

export function setOpen(place: Place, open: boolean): void {
  if (!canOpen(place)) return;
  batch(() => {
    aim.value = { hold: place.key };
    update({ folding: withOpen(folding.value, place, open), selected: place.key });
  });
}

export function toggle(place: Place): void {
  setOpen(place, !isOpen(place, folding.value));
}

export function turnPage(frame: Item, direction: number): void {
  if (!frame.page) return;
  const { start, size, total } = frame.page;
  const pages = Math.ceil(total / size);
  turnTo(frame, ((start / size + direction + pages) % pages) * size);
}

/** Shows the step, or the page, that holds a frame's child with this index. */
export function turnTo({ place, page }: Item, index: number): void {
  const [tree, selected] = [diagram.value, selectedPlace.value];
  if (!page || !tree) return;
  const turned = isFolded(place, folding.value)
    ? withStep(folding.value, tree, place, [page.start, index])
    : { folding: withShown(folding.value, place, index), moved: null };
  batch(() => {
    aim.value = { hold: place.key };
    update({ folding: turned.folding });
    if (selected)
      select(turned.moved?.get(selected) ?? scene.value?.itemFor(selected)?.place ?? null);
  });
}

export function toggleUnfolded(repeat: Place): void {
  const before = folding.value;
  batch(() => {
    aim.value = { hold: repeat.key };
    update({ folding: withUnfolded(before, repeat, !before.unfolded.has(repeat.key)) });
    // Its own "fold" may now be far below, and the inspector has another.
    select(repeat);
  });
}

export function resetFolding(): void {
  update({ folding: UNTOUCHED, selected: "", at: null });
}

/** Shows a set-aside part, or with "" the model again. */
export function showPart(part: string): void {
  if (part !== view.part.value || view.raw.value)
    update({ part, raw: false, selected: part, at: null });
}

/** Opens the way to some places, selects the first and centres them. */
export function reveal(places: Place[]): void {
  const tree = diagram.value;
  if (!tree || !places.length) return;
  const partOf = (place: Place) =>
    lineage(place).find((outer) => tree.asides.includes(outer))?.key ?? "";
  const [first] = places;
  const together = places.filter((place) => partOf(place) === partOf(first));
  // The first goes last, so that its step is the one left showing.
  const opened = together.reduceRight(
    (next, place) => withRevealed(next, tree, place),
    folding.value,
  );
  batch(() => {
    if (partOf(first) !== view.part.value) update({ part: partOf(first), at: null });
    revealed.value = together.map(({ key }) => key);
    aim.value = { centre: revealed.value };
    update({ folding: opened, selected: first.key, trees: false });
  });
}

/** A layer of a long repeat has thousands of sites; opening the way to a few shows it. */
const MOST_REVEALED = 8;
/** Shared weights lie in every copy of a model, and one screen shows two at most. */
const MOST_FRAMES_REVEALED = 2;

function fewOf(places: Place[]): Place[] {
  const frames = [...groupBy(places, ({ parent }) => parent).values()];
  return frames.slice(0, MOST_FRAMES_REVEALED).flat().slice(0, MOST_REVEALED);
}

export function revealBoxes(boxes: number[], side = 0): void {
  batch(() => {
    if (!comparing.value) go({ mode: "model" });
    if (view.raw.value) update({ raw: false, at: null });
    inspectedSide.value = side;
    const places = boxes.flatMap((box) => diagram.value?.placeOfBox(side, box) ?? []);
    reveal(fewOf(places));
    // The others are outlined too, or the closed frames that hold them.
    revealed.value = [...new Set([...revealed.value, ...places.map(({ key }) => key)])];
  });
}

/** Shows the box named after a variable scope, or else the layers that use its variables. */
export function revealVariables(variables: VariableEntry[], scope: string, side = 0): void {
  const { boxes = [], layers = [] } = diagram.value?.sides[side] ?? {};
  const users = [...new Set(variables.flatMap((variable) => variable.layers))];
  const named = boxes.findIndex(({ path }) => path === scope);
  const sites =
    users.length === 1
      ? layers[users[0]].boxes
      : users.flatMap((layer) => layers[layer].boxes.slice(0, 1));
  if (named >= 0 && users.length !== 1) revealBoxes([named], side);
  else if (sites.length) revealBoxes(sites, side);
  else if (variables.length) revealOpNamed(variables[0].name, side);
}

async function revealOpNamed(name: string, side: number): Promise<void> {
  await loadOps();
  const names = diagram.value?.ops?.[side].document.names ?? [];
  const op = names.includes(name)
    ? names.indexOf(name)
    : names.findIndex((other) => other.startsWith(`${name}/`));
  if (op >= 0) await revealOp(op, side);
  else notice.value = `No layer uses ${name}.`;
}

export async function revealOp(op: number, side = 0): Promise<void> {
  await loadOps();
  batch(() => {
    if (!comparing.value) go({ mode: "model" });
    if (!diagram.value?.placeOfOp(side, op)) update({ plumbing: true });
    const place = diagram.value?.placeOfOp(side, op);
    inspectedSide.value = side;
    if (place) reveal([place]);
  });
}

/** Where the first place is a gap on one side, that side's first box comes next. */
function bothSidesFirst(places: Place[]): Place[] {
  const leading = [0, 1].flatMap(
    (side) => places.find(({ appearances }) => appearances[side]) ?? [],
  );
  return [...new Set([...places.slice(0, 1), ...leading, ...places])];
}

/** What was open before and after the last step to a change. */
let lastStep: { before: Folding; after: Folding } | undefined;

/** Closes what the last step opened, unless the user has opened or closed anything since. */
export function showChange(index: number): void {
  const change = comparison.value?.changes[index];
  const before = lastStep?.after === folding.value ? lastStep.before : folding.value;
  const tree = diagram.value;
  const places = tree && change ? fewOf(bothSidesFirst(placesOfChange(tree, change))) : [];
  batch(() => {
    update({ change: index + 1, ...(places.length ? { folding: before } : {}) });
    reveal(places);
  });
  lastStep = { before, after: folding.value };
}

export function stepChange(direction: number): void {
  const count = comparison.value?.changes.length ?? 0;
  const from = view.change.value ? view.change.value - 1 : clamp(-direction, -1, 0);
  if (count) showChange((from + direction + count) % count);
}

/** The view that the last switch left, and what was selected on arriving in the other. */
let lastSwitch: { left: View; arrivedAt: string } | undefined;

/**
 * Switches between the model and the raw graph, and finds the selection there. Finding it is not
 * exact, so a switch back with the same selection returns to the view as it was left.
 */
export async function setRaw(raw: boolean): Promise<void> {
  await loadOps();
  const [left, last] = [currentView(), lastSwitch];
  const isReturn =
    last?.left.graph === left.graph && last.left.raw === raw && last.arrivedAt === left.selected;
  const ops = diagram.value && selectedPlace.value ? opsAt(diagram.value, selectedPlace.value) : [];
  batch(() => {
    const { part, selected, at } = isReturn ? last.left : FIRST_POSITION;
    update({ raw, part, selected, at });
    const tree = diagram.value;
    if (isReturn) aim.value = selected && !at ? { centre: [selected] } : null;
    else if (tree && ops.length) {
      const place = ops.length === 1 ? tree.placeOfOp(0, ops[0]) : undefined;
      reveal([place ?? (raw ? scopeAround(tree, ops) : commonestHolder(tree, ops))]);
    }
  });
  lastSwitch = { left, arrivedAt: view.selected.value };
}

/** The ops that do a place's work: without constants and variables, if it has any others. */
export function opsAt(tree: Diagram, place: Place, side = 0): number[] {
  const ops = tree.ops?.[side];
  if (!ops) return [];
  const all =
    (place.members && opsOn(place.members, side)) ??
    [...reach([place], ({ children }) => children)].flatMap(({ appearances }) =>
      ops.inBox(appearances[side]?.box ?? -1),
    );
  const working = all.filter((op) => !ops.isMinor(op) && ops.document.inputs[op].length);
  return working.length ? working : all;
}

/** In the raw graph, the name scope that holds all the ops, or else the first op. */
function scopeAround(raw: Diagram, ops: number[]): Place {
  const scope = commonScope(ops.map((op) => raw.ops?.[0].name(op) ?? ""));
  const first = raw.placeOfOp(0, ops[0]) as Place;
  return (
    lineage(first).findLast(
      (place) => place.parent && scope.startsWith(`${appearanceOf(place).path}/`),
    ) ?? first
  );
}

/** In the model, the smallest box that holds most of the ops. */
function commonestHolder(tree: Diagram, ops: number[]): Place {
  const holders = ops.flatMap((op) => lineage(tree.holderOf(0, op) as Place).slice(1));
  const counts = [...groupBy(holders, (place) => place)].map(([place, { length }]) => ({
    place,
    length,
  }));
  return counts.reduce((best, next) => (next.length >= best.length ? next : best)).place;
}
