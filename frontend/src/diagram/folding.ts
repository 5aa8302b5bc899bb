/** What the user has opened, and so which of a place's children are on screen. */

import { clamp } from "../data/collections";
import type { Diagram } from "./diagram";
import { canOpen, faceOf, lineage, type Place } from "./place";

/** Boxes in one frame. Ordering this many takes about a tenth of a second. */
export const PAGE_SIZE = 100;

export interface Folding {
  /** The places that differ from the first screen, by key. */
  open: ReadonlyMap<string, boolean>;
  /** For each frame, the index of a child on the page, or of the step, that it shows. */
  shown: ReadonlyMap<string, number>;
  unfolded: ReadonlySet<string>;
}

export const UNTOUCHED: Folding = { open: new Map(), shown: new Map(), unfolded: new Set() };

export interface Page {
  start: number;
  size: number;
  total: number;
}

export function isOpen(place: Place, folding: Folding): boolean {
  const chosen = folding.open.get(place.key);
  if (chosen !== undefined) return chosen && canOpen(place);
  // A later step looks like the first, so that stepping changes only the names.
  return place.twin ? isOpen(place.twin, folding) : place.openAtFirst && place.children.length > 0;
}

export function isFolded(place: Place, folding: Folding): boolean {
  return (
    faceOf(place).kind === "repeat" && place.children.length > 0 && !folding.unfolded.has(place.key)
  );
}

export function pageOf(place: Place, total: number, folding: Folding): Page {
  const size = isFolded(place, folding) ? 1 : PAGE_SIZE;
  const index = clamp(folding.shown.get(place.key) ?? 0, 0, total - 1);
  return { start: index - (index % size), size, total };
}

/** A step without a title only wraps its boxes, and gets no frame. */
export function isSeenThrough(place: Place): boolean {
  const { kind, title } = faceOf(place);
  return kind === "step" && !title && place.children.length > 0;
}

export function withOpen(folding: Folding, place: Place, open: boolean): Folding {
  if (isOpen(place, folding) === open) return folding;
  const next = new Map(folding.open);
  next.delete(place.key);
  if (isOpen(place, { ...folding, open: next }) !== open) next.set(place.key, open);
  return { ...folding, open: next };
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
    if (frame.parent && !isSeenThrough(frame)) next = withOpen(next, frame, true);
    const { start, size } = pageOf(frame, siblings.length, next);
    if (index < start || index >= start + size) next = withShown(next, frame, index);
  }
  return next;
}
