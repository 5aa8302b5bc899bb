/** The rows of a cluster: boxes, ports, and a cell wherever a leg passes. */

import { groupBy, remember, sum } from "../data/collections";
import type { Cell, Segment } from "./align";
import { playOf } from "./ends";
import type { Size } from "./geometry";
import { type Order, orderRows, type Pair } from "./order";

/** Sorts after any position that dagre gives. */
const FAR_RIGHT = 1e9;

/** The piece of an edge that lies directly in one frame. It always runs downwards. */
export interface Leg {
  /** Indices of children, or BORDER. */
  from: number;
  to: number;
  /** Legs with one source, or with one target, share their ports and run together if they can. */
  bundle: number;
  /** The edge itself runs upwards. */
  reversed: boolean;
  /** For a leg to or from the border, the x that its edges went on to in an earlier layout. */
  outside?: number;
}

/** A box's size, and if it is open, where each bundle crosses its borders, from its left edge. */
export interface Outline extends Size {
  entries?: Map<number, number>;
  exits?: Map<number, number>;
  /** How far a closed box's own centre lies right of the centre of all that is drawn with it. */
  axis?: number;
  /** Its width without that. */
  coreWidth?: number;
  /** How much of each end of a closed box's top edge its badges cover. */
  covered?: { left: number; right: number };
  /** Edges meet it only in its middle: it is a round sign, or a gap on one side. */
  isCentred?: boolean;
  /** It is a small op, with nothing drawn beside it. */
  mayStretch?: boolean;
  isInput?: boolean;
}

export type Ported = Required<Pick<Outline, "width" | "height" | "entries" | "exits">>;

export interface GridCell extends Cell {
  row: number;
  position: number;
  bundle?: number;
  /** Names the straight line that a pass is part of, which the legs of a bundle share. */
  trunk?: string;
  /** Of a port: where its edges lead outside the frame. */
  outside?: number;
}

export interface GridSegment extends Segment {
  upper: GridCell;
  lower: GridCell;
}

export class Grid {
  readonly rows: GridCell[][];
  readonly boxes: GridCell[];
  readonly segments: GridSegment[];
  private readonly paths = new Map<Leg, GridCell[]>();
  private readonly shared = new Map<string, GridCell>();

  constructor(
    private readonly children: Outline[],
    legs: Leg[],
  ) {
    const sorted = legs.toSorted((a, b) => a.from - b.from || a.to - b.to);
    const parallel = [...groupBy(sorted, ({ from, to }) => `${from} ${to}`).values()];
    const order = orderRows(
      children.length,
      parallel.map(([{ from, to }]): Pair => [from, to]),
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
    for (const [index, between] of parallel.entries()) {
      const across = (leg: Leg) => this.offset(leg, "from") + this.offset(leg, "to");
      for (const leg of between.sort((a, b) => across(a) - across(b)))
        this.addLeg(leg, order, index);
    }
    this.sortPorts();
    // An edge that runs upwards has no say in which chains are straight.
    const all = legs.flatMap((leg) =>
      this.segmentsOf(leg).filter(
        ({ upper, lower }) => !leg.reversed || upper.kind !== "box" || lower.kind !== "box",
      ),
    );
    const numbers = new Map(this.rows.flat().map((cell, index) => [cell, index]));
    const name = ({ upper, lower, upperOffset, lowerOffset }: GridSegment) =>
      [numbers.get(upper), numbers.get(lower), upperOffset, lowerOffset].join();
    this.segments = [...new Map(all.map((segment) => [name(segment), segment])).values()];
  }

  segmentsOf(leg: Leg): GridSegment[] {
    const cells = this.paths.get(leg) ?? [];
    // An edge that runs upwards keeps its own place, beside the one that runs down.
    const [source, target] = leg.reversed ? [] : [this.children[leg.from], this.children[leg.to]];
    return cells.slice(1).map((lower, index) => ({
      upper: cells[index],
      lower,
      upperOffset: index === 0 ? this.offset(leg, "from") : 0,
      lowerOffset: index === cells.length - 2 ? this.offset(leg, "to") : 0,
      upperPlay: playOf(index === 0 ? source : undefined, false),
      lowerPlay: playOf(index === cells.length - 2 ? target : undefined, true),
    }));
  }

  /** Where a leg meets the child at one of its ends, from that child's centre. */
  private offset(leg: Leg, end: "from" | "to"): number {
    const child = this.children[leg[end]];
    if (!child) return 0;
    const port = (end === "from" ? child.exits : child.entries)?.get(leg.bundle);
    if (port !== undefined) return port - child.width / 2;
    return (child.axis ?? 0) + (leg.reversed ? -(child.coreWidth ?? child.width) / 4 : 0);
  }

  private addLeg(leg: Leg, order: Order, pair: number): void {
    const { bundle } = leg;
    const cellAt = (row: number, own: Pick<GridCell, "kind" | "position"> & Partial<GridCell>) =>
      remember(this.shared, `${row} ${own.trunk ?? bundle}`, () => {
        const cell: GridCell = { width: 0, x: 0, row, bundle, ...own };
        this.rows[row].push(cell);
        return cell;
      });
    const port = (row: number) => cellAt(row, { kind: "port", position: 0, outside: leg.outside });
    const first = this.boxes[leg.from] ?? port(0);
    const last = this.boxes[leg.to] ?? port(order.rowCount - 1);
    // A leg that ends in an open frame would make a detour with a trunk that goes round that frame.
    const frameAt = (end: number) => (this.children[end]?.entries ? end : "");
    const trunk = `trunk ${bundle} ${frameAt(leg.from)} ${frameAt(leg.to)}`;
    const passes = Array.from({ length: last.row - first.row - 1 }, (_, index) =>
      cellAt(first.row + 1 + index, {
        kind: "pass",
        position: order.passes[pair]?.[index] ?? FAR_RIGHT - bundle,
        trunk,
      }),
    );
    this.paths.set(leg, [first, ...passes, last]);
  }

  /** Puts each port in line with the cells that it leads to. */
  private sortPorts(): void {
    const ends = [...this.paths].flatMap(([leg, path]) => [
      { port: path[0], next: path[1], offset: this.offset(leg, "to") },
      {
        port: path[path.length - 1],
        next: path[path.length - 2],
        offset: this.offset(leg, "from"),
      },
    ]);
    for (const [port, own] of groupBy(ends, (end) => end.port)) {
      if (port.kind !== "port") continue;
      // The offset only breaks ties between ports that lead to one box.
      port.position = sum(own.map(({ next, offset }) => next.position + offset / 1e4)) / own.length;
    }
  }
}
