/**
 * Puts one frame's boxes in rows, and orders each row, with dagre.
 *
 * Sizes play no part, so equal frames share one result and opening a box reorders nothing outside it.
 */

import { Graph, layout } from "@dagrejs/dagre";
import { groupBy, largest, rememberRecent, sum } from "../data/collections";

/** In a pair, stands for the frame's top border as a source and its bottom border as a target. */
export const BORDER = -1;
/** Rows crossed by all of a frame's edges together. dagre takes about 0.1 s for this many. */
const SPAN_BUDGET = 500;
const REMEMBERED_ORDERS = 500;

export type Pair = [source: number, target: number];

export interface Order {
  /** For each box. Row 0 is the top border, and the last row is the bottom border. */
  rows: number[];
  rowCount: number;
  /** For each box, a number that sorts its row from left to right. */
  positions: number[];
  /** For each pair, such a number in each row that it passes; null to pass right of all boxes. */
  passes: (number[] | null)[];
}

const orders = new Map<string, Order>();

/** The pairs are distinct, and form no cycle. */
export function orderRows(count: number, pairs: Pair[]): Order {
  return rememberRecent(orders, REMEMBERED_ORDERS, `${count} ${pairs}`, () => order(count, pairs));
}

function order(count: number, pairs: Pair[]): Order {
  if (count === 1) return { rows: [1], rowCount: 3, positions: [0], passes: pairs.map(() => []) };
  const [top, bottom] = [count, count + 1];
  const real = pairs.map(([a, b]): Pair => [a === BORDER ? top : a, b === BORDER ? bottom : b]);
  const { kept, span } = withinBudget(count + 2, real);
  const graph = new Graph().setGraph({ nodesep: 10, edgesep: 10, ranksep: 10 });
  const join = ([a, b]: Pair, weight: number) => graph.setEdge(`${a}`, `${b}`, { weight });
  const used = [top, bottom].filter((border) => real.some((pair) => pair.includes(border)));
  for (const box of [...Array(count).keys(), ...used])
    graph.setNode(`${box}`, { width: 10, height: 10 });
  for (const pair of kept) join(pair, Math.max(...pair) < count ? 4 : 2);
  for (const pair of scaffold(count, real)) join(pair, 1);
  layout(graph, { disableOptimalOrderHeuristic: span > 2 * SPAN_BUDGET });

  // dagre keeps every other rank for edge labels.
  const nodes = Array.from({ length: count }, (_, box) => graph.node(`${box}`));
  const rows = nodes.map((node) => node.rank / 2 + (used.includes(top) ? 0 : 1));
  const direction = readingDirection(
    rows,
    nodes.map((node) => node.x),
  );
  const passes = real.map((pair) => {
    const points: { x: number }[] | null = kept.has(pair)
      ? graph.edge(`${pair[0]}`, `${pair[1]}`).points
      : null;
    return (
      points
        ?.filter((_, index) => index % 2 === 0)
        .slice(1, -1)
        .map(({ x }) => x * direction) ?? null
    );
  });
  return {
    rows,
    rowCount: largest(rows, 0) + 2,
    positions: nodes.map((node) => node.x * direction),
    passes,
  };
}

/** -1 if mirroring the frame puts more of its boxes in their author's order. */
function readingDirection(rows: number[], xs: number[]): number {
  const steps = [...groupBy(rows.keys(), (box) => rows[box]).values()].flatMap((row) =>
    row.slice(1).map((box, index) => Math.sign(xs[box] - xs[row[index]])),
  );
  return sum(steps) < 0 ? -1 : 1;
}

/** Edges that are not drawn, which hold the borders above and below all boxes. */
function scaffold(count: number, pairs: Pair[]): Pair[] {
  const [top, bottom] = [count, count + 1];
  const sources = new Set(pairs.map(([a]) => a));
  const targets = new Set(pairs.map(([, b]) => b));
  const boxes = [...Array(count).keys()];
  const first = sources.has(top) ? boxes.filter((box) => !targets.has(box)) : [];
  const last = targets.has(bottom) ? boxes.filter((box) => !sources.has(box)) : [];
  return [...first.map((box): Pair => [top, box]), ...last.map((box): Pair => [box, bottom])];
}

/** The length of the longest path to each node. */
function depths(count: number, pairs: Pair[]): number[] {
  const leaving = groupBy(pairs, ([a]) => a);
  const waiting = Array<number>(count).fill(0);
  for (const [, b] of pairs) waiting[b]++;
  const depth = waiting.map(() => 0);
  const ready = [...waiting.keys()].filter((node) => !waiting[node]);
  for (const node of ready) {
    for (const [, next] of leaving.get(node) ?? []) {
      depth[next] = Math.max(depth[next], depth[node] + 1);
      if (!--waiting[next]) ready.push(next);
    }
  }
  return depth;
}

/** Leaves out the longest edges that a path of others implies, until the rest fit the budget. */
function withinBudget(count: number, pairs: Pair[]): { kept: Set<Pair>; span: number } {
  const depth = depths(count, pairs);
  const spanOf = ([a, b]: Pair) => depth[b] - depth[a];
  const kept = new Set(pairs);
  let span = sum(pairs.map(spanOf));
  if (span <= SPAN_BUDGET) return { kept, span };
  // For each node, as bits: the nodes that are two or more edges away.
  const distant = depth.map(() => 0n);
  const adjacent = depth.map(() => 0n);
  for (const [a, b] of [...pairs].sort((p, q) => depth[q[0]] - depth[p[0]])) {
    adjacent[a] |= 1n << BigInt(b);
    distant[a] |= adjacent[b] | distant[b];
  }
  const implied = pairs.filter(([a, b]) => (distant[a] >> BigInt(b)) & 1n);
  for (const pair of implied.sort((p, q) => spanOf(q) - spanOf(p))) {
    if (span <= SPAN_BUDGET) break;
    kept.delete(pair);
    span -= spanOf(pair);
  }
  return { kept, span };
}
