/** Widens a small op's box into a bar where that straightens an edge, as figures draw a Concat or an Add. */

import { groupBy } from "../data/collections";
import type { Play } from "./align";
import type { Grid, GridCell, Outline } from "./grid";

/** At each end. With this much, a bar spans three layers side by side. */
const MOST_STRETCH = 220;
const LEAST_GAP = 12;

/** How much each box grows at its ends. The grid's cells have their places. */
export function stretchBoxes(grid: Grid, boxes: Outline[]): Map<GridCell, Play> {
  const ends = groupBy(
    grid.segments.flatMap(({ upper, lower, upperOffset, lowerOffset, upperPlay, lowerPlay }) => {
      const top = { cell: upper, x: upper.x + upperOffset, play: upperPlay };
      const bottom = { cell: lower, x: lower.x + lowerOffset, play: lowerPlay };
      return [
        { near: top, far: bottom },
        { near: bottom, far: top },
      ];
    }),
    ({ near }) => near.cell,
  );
  const stretches = new Map<GridCell, Play>();
  for (const cell of grid.boxes.filter((_, index) => boxes[index].mayStretch)) {
    const row = grid.rows[cell.row];
    const stretchTo = (side: keyof Play) => {
      const [sign, facing] = side === "left" ? [-1, "right" as const] : [1, "left" as const];
      const grown = (other: GridCell) => stretches.get(other)?.[facing] ?? 0;
      const next = row[row.indexOf(cell) + sign];
      const room = next
        ? Math.abs(next.x - cell.x) - (next.width + cell.width) / 2 - grown(next) - LEAST_GAP
        : Infinity;
      const lacks = (ends.get(cell) ?? []).map(
        ({ near, far }) =>
          sign * (far.x - near.x) - near.play[side] - far.play[facing] - grown(far.cell),
      );
      return Math.max(0, ...lacks.filter((lack) => lack <= Math.min(room, MOST_STRETCH)));
    };
    stretches.set(cell, { left: stretchTo("left"), right: stretchTo("right") });
  }
  return stretches;
}
