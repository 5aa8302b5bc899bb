/** Lays out the inside of one frame, whose children already have their sizes. */

import { clamp, groupBy, largest, remember, smallest, sum } from "../data/collections";
import { alignRows, type Cell, type Segment } from "./align";
import type { Point, Rect } from "./geometry";
import { BORDER, type Order, orderRows, type Pair } from "./order";

const PADDING = 14;
const ROW_GAP = 32;
/** A gap grows by this share of the furthest that an edge runs sideways in it, up to a limit. */
const GAP_PER_SIDESTEP = 0.1;
const MOST_EXTRA_GAP = 44;
const PORT_CLEARANCE = 10;
/** Sorts after any position that dagre gives. */
const FAR_RIGHT = 1e9;

/** The part of an edge that lies directly in one frame. It always runs downwards. */
export interface Lane {
  /** Indices of children, or BORDER. */
  from: number;
  to: number;
  /** Lanes that carry the same value share their ports, and run together where they can. */
  signal: number;
  /** The edge itself runs upwards. */
  reversed: boolean;
  /** From the frame's top left corner. */
  points: Point[];
}

/** A box's size, and where each signal crosses its borders if it is open, from its left edge. */
export interface Outline {
  width: number;
  height: number;
  entries?: Map<number, number>;
  exits?: Map<number, number>;
}

/** The room that a frame's own text needs, which no edge may cross. */
export interface Trim {
  headerHeight: number;
  footerHeight: number;
  titleWidth: number;
  noteWidth: number;
  footerWidth: number;
}

interface SortedCell extends Cell {
  row: number;
  position: number;
  signal?: number;
}

/** Fills in the lanes' points, and gives the frame's outline and its children's places in it. */
export function layOutFrame(
  children: Outline[],
  lanes: Lane[],
  trim: Trim,
): Outline & { rects: Rect[] } {
  const grid = new Grid(children, lanes);
  alignRows(grid.rows, grid.segments);
  const [left, right] = extent(grid.rows, trim);
  for (const cell of grid.rows.flat()) cell.x -= left;
  const bands = rowBands(grid, children, trim);
  const fed = new Set(lanes.map(({ to }) => to));
  const feeding = new Set(lanes.map(({ from }) => from));
  const rects = children.map(({ width, height }, index) => {
    const { x, row } = grid.boxes[index];
    // A source sits low in its row, close to what it feeds.
    const y = feeding.has(index) && !fed.has(index) ? bands[row].bottom - height : bands[row].top;
    return { x: x - width / 2, y, width, height };
  });
  const height = bands[bands.length - 1].bottom;
  for (const lane of lanes) {
    lane.points = route(
      grid.segmentsOf(lane),
      bands,
      children[lane.to]?.entries ? null : rects[lane.to],
    );
    lane.points.unshift({
      x: lane.points[0].x,
      y: lane.from === BORDER ? 0 : rects[lane.from].y + rects[lane.from].height,
    });
    lane.points.push({
      x: (lane.points.at(-1) as Point).x,
      y: lane.to === BORDER ? height : rects[lane.to].y,
    });
  }
  const ports = (row: SortedCell[]) => new Map(row.map((cell) => [cell.signal as number, cell.x]));
  return {
    width: right - left,
    height,
    rects,
    entries: ports(grid.rows[0]),
    exits: ports(grid.rows[grid.rows.length - 1]),
  };
}

interface RowSegment extends Segment {
  upper: SortedCell;
  lower: SortedCell;
}

/** The rows of a frame: its boxes, its ports, and a cell wherever a lane passes through a row. */
class Grid {
  readonly rows: SortedCell[][];
  readonly boxes: SortedCell[];
  readonly segments: RowSegment[];
  private readonly paths = new Map<Lane, SortedCell[]>();
  private readonly ports = new Map<string, SortedCell>();
  private readonly merged = new Map<SortedCell, SortedCell>();

  constructor(
    private readonly children: Outline[],
    lanes: Lane[],
  ) {
    const sorted = lanes.toSorted((a, b) => a.from - b.from || a.to - b.to);
    const bundles = [...groupBy(sorted, ({ from, to }) => `${from} ${to}`).values()];
    const order = orderRows(
      children.length,
      bundles.map(([{ from, to }]): Pair => [from, to]),
    );
    this.boxes = children.map(({ width }, index) => ({
      kind: "box",
      width,
      x: 0,
      row: order.rows[index],
      position: order.positions[index],
    }));
    this.rows = Array.from({ length: order.rowCount }, () => []);
    for (const box of this.boxes) this.rows[box.row].push(box);
    for (const [index, bundle] of bundles.entries()) {
      const across = (lane: Lane) => this.offset(lane, "from") + this.offset(lane, "to");
      for (const lane of bundle.sort((a, b) => across(a) - across(b)))
        this.addLane(lane, order, index);
    }
    this.sortPorts();
    this.rows = this.rows.map((row) => this.sortAndMerge(row));
    // An edge that runs upwards has no say in which chains are straight.
    this.segments = lanes.flatMap((lane) =>
      this.segmentsOf(lane).filter(
        ({ upper, lower }) => !lane.reversed || upper.kind !== "box" || lower.kind !== "box",
      ),
    );
  }

  segmentsOf(lane: Lane): RowSegment[] {
    const cells = (this.paths.get(lane) ?? []).map((cell) => this.merged.get(cell) ?? cell);
    return cells.slice(1).map((lower, index) => ({
      upper: cells[index],
      lower,
      upperOffset: index === 0 ? this.offset(lane, "from") : 0,
      lowerOffset: index === cells.length - 2 ? this.offset(lane, "to") : 0,
    }));
  }

  /** Where a lane meets the child at one of its ends, from that child's centre. */
  private offset(lane: Lane, end: "from" | "to"): number {
    const child = this.children[lane[end]];
    if (!child) return 0;
    const port = (end === "from" ? child.exits : child.entries)?.get(lane.signal);
    if (port !== undefined) return port - child.width / 2;
    return lane.reversed ? -child.width / 4 : 0;
  }

  private addLane(lane: Lane, order: Order, pair: number): void {
    const { signal } = lane;
    const add = (kind: Cell["kind"], row: number, position: number) => {
      const cell = { kind, width: 0, x: 0, row, position, signal };
      this.rows[row].push(cell);
      return cell;
    };
    const port = (row: number) =>
      remember(this.ports, `${row} ${signal}`, () => add("port", row, 0));
    const first = this.boxes[lane.from] ?? port(0);
    const last = this.boxes[lane.to] ?? port(order.rowCount - 1);
    const passes = Array.from({ length: last.row - first.row - 1 }, (_, index) =>
      add("pass", first.row + 1 + index, order.passes[pair]?.[index] ?? FAR_RIGHT - signal),
    );
    this.paths.set(lane, [first, ...passes, last]);
  }

  /** Puts each port in line with the cells that it leads to. */
  private sortPorts(): void {
    const ends = [...this.paths].flatMap(([lane, path]) => [
      { port: path[0], next: path[1], offset: this.offset(lane, "to") },
      {
        port: path[path.length - 1],
        next: path[path.length - 2],
        offset: this.offset(lane, "from"),
      },
    ]);
    for (const [port, own] of groupBy(ends, (end) => end.port)) {
      if (port.kind !== "port") continue;
      // The offset only breaks ties between ports that lead to one box.
      port.position = sum(own.map(({ next, offset }) => next.position + offset / 1e4)) / own.length;
    }
  }

  private sortAndMerge(row: SortedCell[]): SortedCell[] {
    const kept: SortedCell[] = [];
    for (const cell of row.sort((a, b) => a.position - b.position)) {
      const left = kept.at(-1);
      if (left && cell.kind === "pass" && left.signal === cell.signal) this.merged.set(cell, left);
      else kept.push(cell);
    }
    return kept;
  }
}

/** The frame's left and right edges: around its cells, and with its text clear of its ports. */
function extent(rows: SortedCell[][], trim: Trim): [number, number] {
  const cells = rows.flat();
  const inner = [
    smallest(cells.map(({ x, width }) => x - width / 2)),
    largest(cells.map(({ x, width }) => x + width / 2)),
  ];
  const entries = rows[0].map(({ x }) => x);
  const exits = rows[rows.length - 1].map(({ x }) => x);
  const lack =
    Math.max(
      0,
      trim.titleWidth + trim.noteWidth - inner[1] + inner[0],
      trim.footerWidth - inner[1] + inner[0],
    ) / 2;
  const before = Math.max(
    PADDING,
    lack,
    inner[0] - smallest(entries) + trim.titleWidth + PORT_CLEARANCE,
  );
  const after = Math.max(
    PADDING,
    lack,
    largest(entries) + trim.noteWidth + PORT_CLEARANCE - inner[1],
    largest(exits) + trim.footerWidth + PORT_CLEARANCE - inner[1],
  );
  const isChain = rows.every((row) => row.length <= 1);
  const even = isChain ? Math.max(before, after) : 0;
  return [inner[0] - Math.max(before, even), inner[1] + Math.max(after, even)];
}

interface Band {
  top: number;
  bottom: number;
}

function rowBands(grid: Grid, children: Outline[], trim: Trim): Band[] {
  const last = grid.rows.length - 1;
  const heights: number[] = grid.rows.map((_, row) =>
    row === 0 ? trim.headerHeight : row === last ? trim.footerHeight : 0,
  );
  for (const [index, { row }] of grid.boxes.entries())
    heights[row] = Math.max(heights[row], children[index].height);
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
    const atBorder = row === 0 || row === last - 1;
    const gap = atBorder ? Math.min(sidesteps[row], ROW_GAP / 2) : ROW_GAP;
    top = band.bottom + gap + Math.min(MOST_EXTRA_GAP, sidesteps[row] * GAP_PER_SIDESTEP);
    return band;
  });
}

/** Edges that meet at a closed box lean towards where they come from, so that their heads part. */
function route(
  segments: RowSegment[],
  bands: Band[],
  closedTarget: Rect | null | undefined,
): Point[] {
  const points = segments.flatMap(({ upper, lower, upperOffset, lowerOffset }) => [
    { x: upper.x + upperOffset, y: bands[upper.row].bottom },
    { x: lower.x + lowerOffset, y: bands[lower.row].top },
  ]);
  if (closedTarget) {
    const [before, end] = points.slice(-2);
    const room = closedTarget.width / 4 - 4;
    end.x += clamp((before.x - end.x) / 5, -room, room);
  }
  return points;
}
