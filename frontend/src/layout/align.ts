/**
 * Gives each cell of some ordered rows its x.
 *
 * dagre centres boxes on each other, but an edge meets an open frame at a port, wherever that is.
 * So chains are tied into rigid columns through their ports, and the columns are then balanced.
 */

import { append, clamp, groupBy, reach, smallest, sum } from "../data/collections";
import { straighten, widthOf } from "./straighten";

const BOX_GAP = 22;
const NARROW_BOX_GAP = 12;
const LINE_GAP = 12;
const BALANCING_ROUNDS = 60;
const PULL = 0.7;
/** An edge that is this close to straight looks like a mistake. */
const SNAP_DISTANCE = 24;
/** In a narrow drawing, straight chains are given up if that leaves less than this of the width. */
const WORTH_LOOSENING = 0.9;

/** A box, a port on the frame's border, or an edge on its way through a row. */
export interface Cell {
  kind: "box" | "port" | "pass";
  width: number;
  /** Its centre. */
  x: number;
}

/** A piece of an edge between neighbouring rows. The offsets are from its cells' centres. */
export interface Segment {
  upper: Cell;
  lower: Cell;
  upperOffset: number;
  lowerOffset: number;
  upperPlay: Play;
  lowerPlay: Play;
}

/** How far a segment's end may move along its box. */
export interface Play {
  left: number;
  right: number;
}

export interface Column {
  x: number;
  /** How far its cells reach from its x. */
  extent: Play;
  /** The columns that must lie right of it, and by how much. */
  clearances: { column: Column; distance: number }[];
  /** The columns that its edges lead to, and its offset from each that would straighten them. */
  pulls: { column: Column; offset: number; play: Play }[];
}

type Placements = Map<Cell, { column: Column; offset: number }>;

export function alignRows(rows: Cell[][], segments: Segment[], narrow: boolean): void {
  const ties = chooseTies(rows, segments);
  const place = (kept: Map<Cell, Segment>) =>
    placeColumns(rows, segments, kept, narrow ? NARROW_BOX_GAP : BOX_GAP);
  const width = place(ties);
  if (!narrow) return;
  const trunks = [...ties].filter(
    ([, { upper, lower }]) => ![upper.kind, lower.kind].includes("box"),
  );
  if (place(new Map(trunks)) >= WORTH_LOOSENING * width) place(ties);
}

/** Returns the width that they take. */
function placeColumns(
  rows: Cell[][],
  segments: Segment[],
  ties: Map<Cell, Segment>,
  boxGap: number,
): number {
  const placements: Placements = new Map();
  const placement = (cell: Cell) => placements.get(cell) as { column: Column; offset: number };
  for (const row of rows) {
    for (const [index, cell] of row.entries()) {
      const tie = ties.get(cell);
      const above = tie && placement(tie.upper);
      const column = above?.column ?? {
        x: 0,
        extent: { left: 0, right: 0 },
        clearances: [],
        pulls: [],
      };
      const offset = tie && above ? above.offset + tie.upperOffset - tie.lowerOffset : 0;
      placements.set(cell, { column, offset });
      column.extent.left = Math.max(column.extent.left, cell.width / 2 - offset);
      column.extent.right = Math.max(column.extent.right, cell.width / 2 + offset);
      const left = row[index - 1];
      if (!left) continue;
      const gap = left.kind === "box" || cell.kind === "box" ? boxGap : LINE_GAP;
      const distance = placement(left).offset + (left.width + cell.width) / 2 + gap - offset;
      placement(left).column.clearances.push({ column, distance });
    }
  }
  for (const { upper, lower, upperOffset, lowerOffset, upperPlay, lowerPlay } of segments) {
    const [a, b] = [placement(upper), placement(lower)];
    if (a.column === b.column) continue;
    const offset = b.offset + lowerOffset - a.offset - upperOffset;
    const [left, right] = [upperPlay.right + lowerPlay.left, upperPlay.left + lowerPlay.right];
    a.column.pulls.push({ column: b.column, offset, play: { left, right } });
    b.column.pulls.push({ column: a.column, offset: -offset, play: { left: right, right: left } });
  }
  const columns = leftToRight(new Set([...placements.values()].map(({ column }) => column)));
  balance(columns);
  straighten(columns);
  for (const [cell, { column, offset }] of placements) cell.x = column.x + offset;
  return widthOf(columns);
}

/** The segments to keep vertical, by their lower cell. No two cross or share an end. */
function chooseTies(rows: Cell[][], segments: Segment[]): Map<Cell, Segment> {
  const positions = new Map(
    rows.flatMap((cells, row) => cells.map((cell, index) => [cell, { row, index }] as const)),
  );
  const positionOf = (cell: Cell) => positions.get(cell) as { row: number; index: number };
  const below = groupBy(segments, ({ upper }) => upper);
  const above = groupBy(segments, ({ lower }) => lower);
  const passCount = ({ upper, lower }: Segment) =>
    Number(upper.kind === "pass") + Number(lower.kind === "pass");
  // The main flow comes before a skip, and a skip before a side input such as a weight.
  const weakness = (segment: Segment) =>
    passCount(segment) + (segment.upper.kind === "box" && !above.has(segment.upper) ? 2 : 0);
  // A box follows its strongest edge; where several are as strong, it is centred on them instead.
  const leads = (segment: Segment, cell: Cell, rivals: Segment[] = []) =>
    cell.kind === "pass" ||
    rivals.every((rival) => joinsSameCells(rival, segment) || weakness(rival) > weakness(segment));
  const candidates = segments.filter(
    (segment) =>
      leads(segment, segment.upper, below.get(segment.upper)) &&
      leads(segment, segment.lower, above.get(segment.lower)),
  );
  const middling = (segment: Segment) =>
    distanceFromMiddle(segment, below.get(segment.upper), ({ lower }) => positionOf(lower).index) +
    distanceFromMiddle(segment, above.get(segment.lower), ({ upper }) => positionOf(upper).index);
  // Of the rest, those to a box in the next row stay centred: straight, they would widen the drawing.
  const others = segments
    .filter(({ upper, lower }) => upper.kind !== "box" || lower.kind !== "box")
    .sort((a, b) => weakness(a) - weakness(b) || middling(a) - middling(b));
  const byPasses = (count: number) => candidates.filter((one) => passCount(one) === count);
  const trunks = segments.filter((one) => passCount(one) === 2);
  const ties = new Map<Cell, Segment>();
  const byRow = new Map<number, Segment[]>();
  for (const segment of [...trunks, ...byPasses(0), ...byPasses(1), ...others]) {
    const [upper, lower] = [positionOf(segment.upper), positionOf(segment.lower)];
    const isClear = (tie: Segment) =>
      (positionOf(tie.upper).index - upper.index) * (positionOf(tie.lower).index - lower.index) > 0;
    if (!(byRow.get(upper.row) ?? []).every(isClear)) continue;
    append(byRow, upper.row, segment);
    ties.set(segment.lower, segment);
  }
  return ties;
}

function distanceFromMiddle(own: Segment, rivals: Segment[] = [], place: (one: Segment) => number) {
  return Math.abs(sum(rivals.map((rival) => Math.sign(place(rival) - place(own)))));
}

function joinsSameCells(a: Segment, b: Segment): boolean {
  return a.upper === b.upper && a.lower === b.lower;
}

function leftToRight(columns: Set<Column>): Column[] {
  const waiting = groupBy(
    [...columns].flatMap(({ clearances }) => clearances),
    ({ column }) => column,
  );
  const sorted = [...columns].filter((column) => !waiting.has(column));
  for (const { clearances } of sorted) {
    for (const { column } of clearances) {
      const left = waiting.get(column) ?? [];
      left.pop();
      if (!left.length) sorted.push(column);
    }
  }
  return sorted;
}

/** Draws each column towards those that its edges lead to, then parts the ones that overlap. */
function balance(columns: Column[]): void {
  for (let round = 0; round < (columns.length > 1 ? BALANCING_ROUNDS : 0); round++) {
    const wishes = columns.map(
      ({ pulls }) =>
        sum(pulls.map(({ column, offset }) => column.x + offset)) / (pulls.length || 1),
    );
    // Going only part of the way keeps two columns from swapping places on every round.
    for (const [index, column] of columns.entries()) column.x += (wishes[index] - column.x) * PULL;
    separate(columns);
  }
  closeGaps(columns);
  settle(columns);
}

/** Groups of columns that no edge joins drift apart. Each slides left until it meets another. */
function closeGaps(columns: Column[]): void {
  const waiting = new Set(columns);
  for (const first of waiting) {
    const group = reach([first], ({ pulls }) => pulls.map(({ column }) => column));
    const gaps = columns
      .filter((column) => !group.has(column))
      .flatMap(({ x, clearances }) =>
        clearances
          .filter(({ column }) => group.has(column))
          .map(({ column, distance }) => column.x - distance - x),
      );
    const gap = gaps.length ? smallest(gaps) : 0;
    for (const column of group) {
      column.x -= gap;
      waiting.delete(column);
    }
  }
}

/** Moves each column, within the room that it has, to where the most of its edges are straight. */
function settle(columns: Column[]): void {
  const floors = new Map<Column, number>();
  for (const column of columns) {
    const wishes = column.pulls.map((pull) => pull.column.x + pull.offset).sort((a, b) => a - b);
    const median = (wishes[(wishes.length - 1) >> 1] + wishes[wishes.length >> 1]) / 2;
    const ceiling = smallest(column.clearances.map((next) => next.column.x - next.distance));
    if (Math.abs(median - column.x) < SNAP_DISTANCE)
      column.x = clamp(median, floors.get(column) ?? -Infinity, ceiling);
    for (const next of column.clearances) {
      floors.set(
        next.column,
        Math.max(floors.get(next.column) ?? -Infinity, column.x + next.distance),
      );
    }
  }
}

/** Pushing only rightwards and only leftwards both clear every overlap, and so does their mean. */
function separate(columns: Column[]): void {
  const wished = columns.map(({ x }) => x);
  for (const { x, clearances } of columns) {
    for (const { column, distance } of clearances) column.x = Math.max(column.x, x + distance);
  }
  const pushedRight = columns.map(({ x }) => x);
  for (let index = columns.length - 1; index >= 0; index--) {
    columns[index].x = columns[index].clearances.reduce(
      (x, { column, distance }) => Math.min(x, column.x - distance),
      wished[index],
    );
  }
  for (const [index, column] of columns.entries()) column.x = (column.x + pushedRight[index]) / 2;
}
