/** What the user has opened, and so which of a place's children are on screen. */

import { clamp } from "../data/collections";
import type { Diagram } from "./diagram";
import { appearanceOf, canOpen, lineage, type Place } from "./place";

/** Boxes in one frame. Ordering this many takes about a tenth of a second. */
export const PAGE_SIZE = 100;

export interface Folding {
  /**
   * What is open unless `open` says otherwise: as much as fits the window, nothing, or the first
   * screen that links of version 1 count from. Only an untouched view goes by the window.
   */
  base: "window" | "closed" | "version1";
  /** The places that differ from the base, by key. */
  open: ReadonlyMap<string, boolean>;
  /** Scopes whose boxes are drawn without their frame. */
  unframed: ReadonlySet<string>;
  /** For each frame, the index of a child on the page, or of the step, that it shows. */
  shown: ReadonlyMap<string, number>;
  unfolded: ReadonlySet<string>;
  /** Long texts are cut short, so that a wide drawing fits. */
  narrow: boolean;
  /** Rows are close together, so that a tall one does. */
  tight: boolean;
}

export const CLOSED: Folding = {
  base: "closed",
  open: new Map(),
  unframed: new Set(),
  shown: new Map(),
  unfolded: new Set(),
  narrow: false,
  tight: false,
};
export const UNTOUCHED: Folding = { ...CLOSED, base: "window" };

export interface Page {
  start: number;
  size: number;
  total: number;
}

export function isOpen(place: Place, folding: Folding): boolean {
  const chosen = folding.open.get(place.key);
  if (chosen !== undefined) return chosen && canOpen(place);
  // A later step looks like the first, so that stepping changes only the names.
  if (place.twin) return isOpen(place.twin, folding);
  if (folding.base === "version1") return place.openInVersion1 && place.children.length > 0;
  return wrapsOtherSide(place);
}

/** A frame of one side around a box of both. Closed, it would leave a gap where that box is. */
function wrapsOtherSide(place: Place): boolean {
  const lacking = place.appearances.indexOf(null);
  return (
    lacking >= 0 &&
    appearanceOf(place).kind !== "repeat" &&
    place.children.some((child) => child.appearances[lacking] || wrapsOtherSide(child))
  );
}

export function isFolded(place: Place, folding: Folding): boolean {
  return (
    appearanceOf(place).kind === "repeat" &&
    place.children.length > 0 &&
    !folding.unfolded.has(place.key)
  );
}

export function pageOf(place: Place, total: number, folding: Folding): Page {
  const size = isFolded(place, folding) ? 1 : PAGE_SIZE;
  const index = clamp(folding.shown.get(place.key) ?? 0, 0, total - 1);
  return { start: index - (index % size), size, total };
}

/** Whether only its boxes are drawn: an untitled step, a wrapper, or a section that is left alone. */
export function isSeenThrough(place: Place, folding: Folding = CLOSED): boolean {
  const { kind, title } = appearanceOf(place);
  if (!place.children.length) return false;
  if (kind === "section") return !folding.open.has(place.key);
  // Unfolded, the steps of a repeat need their frames.
  if (kind === "step" && (!title || !isFolded(place.parent as Place, folding))) return !title;
  if (folding.open.has(place.key)) return false;
  return folding.unframed.has(place.key) || (!!place.twin && isSeenThrough(place.twin, folding));
}

/** A scope or section that was seen through gets its frame. */
export function withOpen(folding: Folding, place: Place, open: boolean): Folding {
  if (isOpen(place, folding) === open && !isSeenThrough(place, folding)) return folding;
  const next = { ...folding, open: new Map(folding.open), unframed: new Set(folding.unframed) };
  next.open.delete(place.key);
  next.unframed.delete(place.key);
  if (isOpen(place, next) !== open || isSeenThrough(place, next)) next.open.set(place.key, open);
  return next;
}

export function isSameFolding(a: Folding, b: Folding): boolean {
  const text = ({ base, narrow, tight, open, unframed, shown, unfolded }: Folding) =>
    JSON.stringify([
      base,
      narrow,
      tight,
      ...[open, unframed, shown, unfolded].map((part) => [...part].sort()),
    ]);
  return text(a) === text(b);
}

export function withShown(folding: Folding, frame: Place, index: number): Folding {
  const shown = new Map(folding.shown);
  if (index) shown.set(frame.key, index);
  else shown.delete(frame.key);
  return { ...folding, shown };
}

export function withUnfolded(folding: Folding, repeat: Place, unfold: boolean): Folding {
  const unfolded = new Set(folding.unfolded);
  if (unfold) unfolded.add(repeat.key);
  else unfolded.delete(repeat.key);
  return { ...withOpen(folding, repeat, true), unfolded };
}

/** Opens the path to a place, and turns to the pages and steps that hold it. */
export function withRevealed(folding: Folding, diagram: Diagram, place: Place): Folding {
  let next = folding;
  for (const child of lineage(place)) {
    const frame = child.parent;
    const siblings = (frame && diagram.inside(frame)) ?? [];
    const index = siblings.indexOf(child);
    if (!frame || index < 0) continue;
    if (frame.parent && !isSeenThrough(frame, next)) next = withOpen(next, frame, true);
    const { start, size } = pageOf(frame, siblings.length, next);
    if (index < start || index >= start + size) next = withShown(next, frame, index);
  }
  return isSeenThrough(place, next) && appearanceOf(place).title
    ? withOpen(next, place, true)
    : next;
}
