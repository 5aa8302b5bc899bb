/** What feeds a place and what it feeds, by the model's edges, whatever is on screen. */

import { isOpen, isSeenThrough } from "./folding";
import { appearanceOf, contains, lineage, opsOn, type Place } from "./place";
import type { Scene } from "./scene";

export interface Neighbour {
  place: Place;
  shapes: string[];
  inferred: boolean;
  /** The value comes from the trip or step before. */
  back: boolean;
}

export type Direction = "inputs" | "outputs";

export function neighboursOf(
  scene: Scene,
  place: Place,
  side: number,
  direction: Direction,
): Neighbour[] {
  const found = new Map<Place, Neighbour>();
  const crossings =
    place.members || scene.diagram.asides.includes(place) ? opCrossings : crossingsOf;
  for (const crossing of crossings(scene, place, side, direction)) {
    const named = namedFrom(scene, place, crossing.place);
    const known = found.get(named) ?? crossing;
    found.set(named, {
      place: named,
      shapes: [...new Set([...known.shapes, ...crossing.shapes])].filter(Boolean),
      inferred: known.inferred && crossing.inferred,
      back: known.back && crossing.back,
    });
  }
  return [...found.values()];
}

function crossingsOf({ diagram }: Scene, place: Place, side: number, direction: Direction) {
  return diagram.edges.flatMap((edge): Neighbour[] => {
    const [source, target] = [diagram.places[edge.source], diagram.places[edge.target]];
    const [near, far] = direction === "inputs" ? [target, source] : [source, target];
    if (edge.side === "ba"[side] || !contains(place, near) || contains(place, far)) return [];
    const [sent, read] = side ? [edge.shape_b, edge.read_shape_b] : [edge.shape, edge.read_shape];
    // A frame takes in the whole value, of which each trip or step inside reads a slice.
    const isSliced = lineage(near).some(
      (frame) => contains(place, frame) && ["loop", "repeat"].includes(appearanceOf(frame).kind),
    );
    const shape = direction === "inputs" && !isSliced ? read || sent : sent;
    return [{ place: far, shapes: [shape], inferred: edge.inferred, back: edge.back }];
  });
}

/** For name scopes and set-aside parts, which the model's edges do not reach. */
function opCrossings(scene: Scene, place: Place, side: number, direction: Direction): Neighbour[] {
  const { diagram } = scene;
  const ops = diagram.ops?.[side];
  if (!ops) return [];
  const own = new Set(opsOn(diagram.membersOf(place), side));
  const skipped = (op: number) => !diagram.raw && ops.isMinor(op) && !own.has(op);
  const drawn = scene.opItems(side);
  const readers = direction === "inputs" ? own : ops.downstream(own, skipped);
  return [...readers].flatMap((reader) =>
    ops.sources(reader, skipped).flatMap((source) => {
      const [near, far] = direction === "inputs" ? [reader, source] : [source, reader];
      if (!own.has(near) || own.has(far) || skipped(far)) return [];
      const holder = diagram.raw ? diagram.placeOfOp(side, far) : diagram.holderOf(side, far);
      const other = drawn.get(far)?.place ?? holder;
      return other
        ? { place: other, shapes: [ops.shape(source)], inferred: false, back: false }
        : [];
    }),
  );
}

/**
 * The box by which a place would name another: the outermost closed one that does not hold both.
 * From step 7 of a repeat, a layer in step 6 is named as that step.
 */
export function namedFrom(scene: Scene, place: Place, other: Place): Place {
  const isEntered = (frame: Place) => {
    const { kind, title } = appearanceOf(frame);
    if (kind === "step" && title && contains(frame.parent as Place, place))
      return Boolean(scene.itemAt(frame)?.children.length);
    return isSeenThrough(frame, scene.folding) || isOpen(frame, scene.folding);
  };
  return lineage(other).find((frame) => !contains(frame, place) && !isEntered(frame)) ?? other;
}
