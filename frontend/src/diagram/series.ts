/** Finds the ops and name scopes that would make a frame very wide: `AddN`, `AddN_1` … `AddN_20`. */

import { groupBy } from "../data/collections";
import type { Ops } from "./ops";
import { type Member, opsOn } from "./place";

const SHORTEST_SERIES = 6;

/** An op or a name scope, among the others at its level. */
export interface Sibling {
  name: string;
  members: Member[];
}

/**
 * Gathers siblings whose names differ only in numbers, and which read the same other siblings. So a
 * series lies side by side, and a chain is never one. Any other sibling is returned alone.
 */
export function gatherSeries(siblings: Sibling[], sides: Ops[]): Sibling[][] {
  const namesakes = groupBy(siblings, ({ name }) => name.replace(/_?\d+/g, ""));
  const candidates = [...namesakes.values()].filter(({ length }) => length >= SHORTEST_SERIES);
  const seriesOf = new Map<Sibling, Sibling[]>();
  const sourcesOf = candidates.length ? sourceFinder(siblings, sides) : () => "";
  for (const alike of candidates) {
    for (const series of groupBy(alike, sourcesOf).values()) {
      if (series.length < SHORTEST_SERIES || series.length === siblings.length) continue;
      for (const sibling of series) seriesOf.set(sibling, series);
    }
  }
  return [...new Set(siblings.map((sibling) => seriesOf.get(sibling) ?? [sibling]))];
}

/** The other siblings that one reads, as a text that is equal for equal sets. */
function sourceFinder(siblings: Sibling[], sides: Ops[]): (sibling: Sibling) => string {
  const owners = sides.map((ops, side) => {
    const owner = new Int32Array(ops.boxes.length).fill(-1);
    for (const [index, { members }] of siblings.entries()) {
      for (const op of opsOn(members, side)) owner[op] = index;
    }
    return owner;
  });
  return (sibling) => {
    const read = new Set<number>();
    for (const [side, ops] of sides.entries()) {
      const owner = owners[side];
      const isUndrawn = (op: number) => owner[op] < 0 && ops.isMinor(op);
      for (const op of opsOn(sibling.members, side)) {
        for (const source of ops.sources(op, isUndrawn))
          if (owner[source] >= 0 && owner[source] !== owner[op]) read.add(owner[source]);
      }
    }
    return [...read].sort().join();
  };
}
