/**
 * Chooses where edges meet closed boxes.
 *
 * An edge may meet a box anywhere along its border. So where the two ends of a segment overlap, as a
 * fork does with both of its branches, the segment runs straight down.
 */

import { clamp, groupBy, largest, smallest } from "../data/collections";
import type { Play } from "./align";
import type { Point } from "./geometry";
import type { GridCell, GridSegment, Outline } from "./grid";

/** Keeps an edge off a box's rounded corner, and the round end of a pill. */
const CORNER = 11;
const HEAD_CLEARANCE = 4;
const HEAD_SPACING = 10;

/** One end of a segment, with the range in which its x may lie. */
interface End {
  point: Point;
  cell: GridCell;
  least: number;
  most: number;
}

export interface Span {
  segment: GridSegment;
  top: Point;
  bottom: Point;
}

/** How far from its middle an edge may leave a box, or reach it between its badges. */
export function playOf(box: Outline | undefined, isTarget: boolean): Play {
  const half = !box || box.entries || box.isCentred ? 0 : (box.coreWidth ?? 0) / 2;
  const room = (badges = 0) =>
    Math.max(0, half - Math.max(CORNER, isTarget ? badges + HEAD_CLEARANCE : 0));
  return { left: room(box?.covered?.left), right: room(box?.covered?.right) };
}

/** Moves the spans' points. `closedBox` is undefined for an open frame, a port or a pass. */
export function placeEnds(
  spans: Span[],
  closedBox: (cell: GridCell) => Outline | undefined,
  stretches: Map<GridCell, Play>,
): void {
  const endAt = (point: Point, cell: GridCell, { left, right }: Play): End => ({
    point,
    cell,
    least: point.x - left - (stretches.get(cell)?.left ?? 0),
    most: point.x + right + (stretches.get(cell)?.right ?? 0),
  });
  const pairs = spans.map(({ segment, top, bottom }) => [
    endAt(top, segment.upper, segment.upperPlay),
    endAt(bottom, segment.lower, segment.lowerPlay),
  ]);
  const bent = new Set(pairs.filter(([top, bottom]) => !straighten(top, bottom)));
  for (const [top, bottom] of bent) {
    const box = closedBox(bottom.cell);
    if (box) bottom.point.x += lean(top.point.x - bottom.point.x, box);
  }
  const straight = groupBy(
    pairs.filter((pair) => !bent.has(pair)).flatMap((pair) => [...pair.entries()]),
    ([, { cell }]) => cell,
  );
  // A bent segment keeps to its own side of the straight ones, or it would cross them.
  for (const pair of bent) {
    for (const [side, end] of pair.entries()) {
      const far = pair[1 - side].point.x;
      const xs = (straight.get(end.cell) ?? []).flatMap(([at, { point }]) =>
        at === side ? point.x : [],
      );
      const spacing = side ? HEAD_SPACING : 0;
      const floor = largest(xs.filter((x) => x < far)) + spacing;
      const ceiling = smallest(xs.filter((x) => x > far)) - spacing;
      if (end.point.x < floor) end.point.x = Math.max(end.point.x, Math.min(floor, end.most));
      if (end.point.x > ceiling) end.point.x = Math.min(end.point.x, Math.max(ceiling, end.least));
    }
  }
}

/** False if the ends have no x in common. The middle of the target is best, then that of the source. */
function straighten(top: End, bottom: End): boolean {
  const [least, most] = [Math.max(top.least, bottom.least), Math.min(top.most, bottom.most)];
  if (least > most + 0.01) return false;
  const centred = [bottom, top].find(({ point }) => least <= point.x && point.x <= most);
  top.point.x = bottom.point.x = centred?.point.x ?? (least + most) / 2;
  return true;
}

/** Edges that meet at a box lean towards where they come from, so that their heads part. */
function lean(distance: number, { coreWidth: width = 0, covered }: Outline): number {
  const room = (taken = 0) =>
    clamp(width / 2 - taken - HEAD_CLEARANCE, 0, Math.max(0, width / 4 - HEAD_CLEARANCE));
  return clamp(distance / 4, -room(covered?.left), room(covered?.right));
}
