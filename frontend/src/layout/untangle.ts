/**
 * Swaps neighbours in a row wherever that saves crossings. dagre's order cannot, since it sees an
 * open frame as a point and not as a row of ports.
 */

import { groupBy } from "../data/collections";
import type { Cell, Segment } from "./align";

const ROUNDS = 3;

export function untangle(rows: Cell[][], segments: Segment[]): void {
  const below = groupBy(segments, ({ upper }) => upper);
  const above = groupBy(segments, ({ lower }) => lower);
  const indices = new Map(rows.flatMap((row) => row.map((cell, index) => [cell, index] as const)));
  const spot = (cell: Cell, offset: number) =>
    (indices.get(cell) as number) + offset / (cell.width + 1);
  const farEnds = (cell: Cell) => [
    (above.get(cell) ?? []).map(({ upper, upperOffset }) => spot(upper, upperOffset)),
    (below.get(cell) ?? []).map(({ lower, lowerOffset }) => spot(lower, lowerOffset)),
  ];
  // Boxes in the midst of the flow keep their order, so that opening one does not shuffle them.
  const isFixed = (cell: Cell) => cell.kind === "box" && above.has(cell) && below.has(cell);
  for (let round = 0; round < ROUNDS; round++) {
    for (const row of round % 2 ? rows : rows.toReversed()) {
      for (let index = 1; index < row.length; index++) {
        const [left, right] = [row[index - 1], row[index]];
        if ((isFixed(left) && isFixed(right)) || saving(farEnds(left), farEnds(right)) <= 0)
          continue;
        row.splice(index - 1, 2, right, left);
        indices.set(right, index - 1).set(left, index);
      }
    }
  }
}

/** How many fewer crossings there are once two neighbours swap, given where their edges lead. */
function saving(left: number[][], right: number[][]): number {
  let saved = 0;
  for (const [direction, ends] of left.entries()) {
    for (const end of ends) for (const other of right[direction]) saved += Math.sign(end - other);
  }
  return saved;
}
