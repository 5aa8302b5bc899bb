/** Lays out a cluster, the boxes of a frame that edges connect, in rows from top to bottom. */

import { largest, smallest } from "../data/collections";
import type { Folding } from "../diagram/folding";
import { alignRows } from "./align";
import { placeEnds } from "./ends";
import type { Point, Rect } from "./geometry";
import { Grid, type GridCell, type GridSegment, type Leg, type Outline, type Ported } from "./grid";
import { stretchBoxes } from "./stretch";
import { untangle } from "./untangle";

const ROW_GAP = 21;
/** Room for an arrow or a badge, but not for a shape. */
const TIGHT_ROW_GAP = 13;
/** A gap grows by this share of the furthest that an edge runs sideways in it, up to a limit. */
const GAP_PER_SIDESTEP = 0.08;
const MOST_EXTRA_GAP = 30;

export type Crowding = Pick<Folding, "narrow" | "tight">;

export interface Cluster extends Ported {
  /** One for each box, and one for each leg. A leg to a border ends at the cluster's edge. */
  rects: Rect[];
  routes: Point[][];
  crossings: number;
}

interface Band {
  top: number;
  bottom: number;
}

export function layOutCluster(boxes: Outline[], legs: Leg[], { narrow, tight }: Crowding): Cluster {
  const grid = new Grid(boxes, legs);
  const crossings = untangle(grid.rows, grid.segments);
  alignRows(grid.rows, grid.segments, narrow);
  const cells = grid.rows.flat();
  const stretches = stretchBoxes(grid, boxes);
  const leftOf = (cell: GridCell) => cell.x - cell.width / 2 - (stretches.get(cell)?.left ?? 0);
  const rightOf = (cell: GridCell) => cell.x + cell.width / 2 + (stretches.get(cell)?.right ?? 0);
  const left = smallest(cells.map(leftOf));
  for (const cell of cells) cell.x -= left;
  const bands = rowBands(grid, boxes, tight);
  const fed = new Set(legs.map(({ to }) => to));
  const rects = boxes.map(({ height }, index) => {
    const cell = grid.boxes[index];
    const { row } = cell;
    // A source sits low in its row, close to what it feeds.
    return {
      x: leftOf(cell),
      y: fed.has(index) ? bands[row].top : bands[row].bottom - height,
      width: rightOf(cell) - leftOf(cell),
      height,
    };
  });
  const routes = legs.map((leg) => route(grid.segmentsOf(leg), bands));
  const spans = legs.flatMap((leg, index) =>
    (leg.reversed ? [] : grid.segmentsOf(leg)).map((segment, at) => ({
      segment,
      top: routes[index][2 * at],
      bottom: routes[index][2 * at + 1],
    })),
  );
  const outlines = new Map(grid.boxes.map((cell, index) => [cell, boxes[index]]));
  placeEnds(
    spans,
    (cell) => (outlines.get(cell)?.entries ? undefined : outlines.get(cell)),
    stretches,
  );
  for (const [index, points] of routes.entries()) {
    const source: Rect | undefined = rects[legs[index].from];
    if (source) points.unshift({ x: points[0].x, y: source.y + source.height });
  }
  const ports = (row: GridCell[]) => new Map(row.map((cell) => [cell.bundle as number, cell.x]));
  return {
    width: largest(cells.map(rightOf)),
    height: bands[bands.length - 1].bottom,
    entries: ports(grid.rows[0]),
    exits: ports(grid.rows[grid.rows.length - 1]),
    rects,
    routes,
    crossings,
  };
}

function rowBands(grid: Grid, boxes: Outline[], tight: boolean): Band[] {
  const [rowGap, share] = tight
    ? [TIGHT_ROW_GAP, GAP_PER_SIDESTEP / 2]
    : [ROW_GAP, GAP_PER_SIDESTEP];
  const heights = grid.rows.map(() => 0);
  for (const [index, { row }] of grid.boxes.entries())
    heights[row] = Math.max(heights[row], boxes[index].height);
  const sidesteps = heights.map(() => 0);
  for (const { upper, lower, upperOffset, lowerOffset } of grid.segments) {
    sidesteps[upper.row] = Math.max(
      sidesteps[upper.row],
      Math.abs(upper.x + upperOffset - lower.x - lowerOffset),
    );
  }
  let top = 0;
  return heights.map((height, row) => {
    const band = { top, bottom: top + height };
    const isAtBorder = row === 0 || row === heights.length - 2;
    const gap = isAtBorder ? Math.min(sidesteps[row], rowGap / 2) : rowGap;
    top = band.bottom + gap + Math.min(MOST_EXTRA_GAP, sidesteps[row] * share);
    return band;
  });
}

function route(segments: GridSegment[], bands: Band[]): Point[] {
  return segments.flatMap(({ upper, lower, upperOffset, lowerOffset }) => [
    { x: upper.x + upperOffset, y: bands[upper.row].bottom },
    { x: lower.x + lowerOffset, y: bands[lower.row].top },
  ]);
}
