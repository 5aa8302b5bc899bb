/** Lays out the inside of one frame, whose children already have their sizes. */

import { append, groupBy, largest, reach, smallest, sum } from "../data/collections";
import { type Cluster, type Crowding, layOutCluster } from "./cluster";
import { between, enclose, moved, type Point, type Rect } from "./geometry";
import type { Leg, Outline, Ported } from "./grid";
import { BORDER } from "./order";

const PADDING = 14;
const PORT_CLEARANCE = 10;
const CLUSTER_GAP = 22;
/** Less than the gap between rows, so that a side input finds room in the row of inputs. */
const LEAST_GAP_BELOW = 12;
/** More clusters than this are stacked in columns. */
const MOST_CLUSTERS_ABREAST = 6;
/** For a lone box, a pixel further down is this much of a pixel that it adds to the width. */
const COST_OF_DEPTH = 0.25;

/** The room that a frame's own text needs, which no edge may cross. */
export interface Trim {
  headerHeight: number;
  footerHeight: number;
  titleWidth: number;
  noteWidth: number;
  footerWidth: number;
}

/** Its children's places and its legs' points are from its top left corner. */
export interface Frame extends Ported {
  rects: Rect[];
  routes: Map<Leg, Point[]>;
  crossings: number;
}

export function layOutFrame(
  children: Outline[],
  legs: Leg[],
  trim: Trim,
  crowding: Crowding,
): Frame {
  const groups = connectedGroups(children.length, legs);
  const clusters = groups.map(({ members, own }) => {
    const local = (child: number) => (child === BORDER ? BORDER : members.indexOf(child));
    return layOutCluster(
      members.map((child) => children[child]),
      own.map((leg) => ({ ...leg, from: local(leg.from), to: local(leg.to) })),
      crowding,
    );
  });
  const inputs = clusters.filter((_, at) => children[groups[at].members[0]]?.isInput);
  const packed = pack(clusters, inputs);
  const content = enclose(packed);
  const [before, after] = margins(content.width, clusters[0], trim);
  const corners = moved(packed, { x: before, y: trim.headerHeight });
  const height = trim.headerHeight + content.height + trim.footerHeight;
  const rects: Rect[] = [];
  const routes = new Map<Leg, Point[]>();
  for (const [index, { members, own }] of groups.entries()) {
    for (const [at, rect] of moved(clusters[index].rects, corners[index]).entries())
      rects[members[at]] = rect;
    for (const [at, leg] of own.entries()) {
      const points = moved(clusters[index].routes[at], corners[index]);
      if (leg.from === BORDER) points.unshift({ x: points[0].x, y: 0 });
      if (leg.to === BORDER) points.push({ x: points[points.length - 1].x, y: height });
      routes.set(leg, points);
    }
  }
  const shifted = (ports: Map<number, number>) =>
    new Map([...ports].map(([bundle, x]) => [bundle, x + before]));
  return {
    width: before + content.width + after,
    height,
    entries: shifted(clusters[0].entries),
    exits: shifted(clusters[0].exits),
    rects,
    routes,
    crossings: sum(clusters.map(({ crossings }) => crossings)),
  };
}

/** The children that edges connect, with their legs. Any that reach the border come first, and lone boxes last. */
function connectedGroups(count: number, legs: Leg[]): { members: number[]; own: Leg[] }[] {
  const neighbours = new Map<number, number[]>();
  for (const { from, to } of legs) {
    append(neighbours, from, to);
    append(neighbours, to, from);
  }
  const leaders = new Map<number, number>();
  for (let start = BORDER; start < count; start++) {
    if (leaders.has(start)) continue;
    for (const child of reach([start], (at) => neighbours.get(at))) leaders.set(child, start);
  }
  const owned = groupBy(legs, ({ from }) => leaders.get(from));
  const groups = groupBy(Array(count).keys(), (child) => leaders.get(child) as number);
  return [...groups]
    .sort(([a], [b]) => Number(!owned.has(a)) - Number(!owned.has(b)) || a - b)
    .map(([leader, members]) => ({ members, own: owned.get(leader) ?? [] }));
}

/** The first cluster stands at the left. Each other one takes the room that widens them least. */
function pack([first, ...others]: Cluster[], inputs: Cluster[]): Rect[] {
  const placed = [{ x: 0, y: 0, width: first.width, height: first.height }];
  const covered = others.length ? coverOf(first) : [];
  if (others.length >= MOST_CLUSTERS_ABREAST) return [...placed, ...inColumns(first, others)];
  for (const cluster of others) {
    const { width, height, routes } = cluster;
    const bounds = enclose(placed);
    const ends = (end: (rect: Rect) => number) => [
      0,
      ...covered.map((one) => end(one) + CLUSTER_GAP),
    ];
    // A lone box may fill a hole. An input belongs at the top, and lower down a cluster would seem to go on.
    const tops =
      routes.length || inputs.includes(cluster) ? [0] : ends((rect) => rect.y + rect.height);
    const positions = [...new Set(tops)]
      .filter((y) => !y || y + height <= bounds.height)
      .map((y) => {
        const beside = covered.filter(
          (rect) => rect.y < y + height + LEAST_GAP_BELOW && rect.y + rect.height > y - CLUSTER_GAP,
        );
        const free = [...new Set(ends((rect) => rect.x + rect.width))].filter((x) =>
          beside.every(
            (rect) => rect.x + rect.width + CLUSTER_GAP <= x || rect.x >= x + width + CLUSTER_GAP,
          ),
        );
        return { x: smallest(free), y, width, height };
      });
    const cost = ({ x, y }: Rect) => Math.max(0, x + width - bounds.width) + y * COST_OF_DEPTH;
    const [best] = positions.sort((a, b) => cost(a) - cost(b));
    placed.push(best);
    covered.push(...moved(coverOf(cluster), best));
  }
  return placed;
}

function inColumns(first: Cluster, others: Cluster[]): Rect[] {
  const area = sum(
    [first, ...others].map(({ width, height }) => (width + CLUSTER_GAP) * (height + CLUSTER_GAP)),
  );
  const limit = Math.max(first.height, 0.8 * Math.sqrt(area));
  const next = { x: first.width + CLUSTER_GAP, y: 0 };
  let right = 0;
  return others.map(({ width, height }) => {
    if (next.y && next.y + height > limit) Object.assign(next, { x: right + CLUSTER_GAP, y: 0 });
    const rect = { ...next, width, height };
    right = Math.max(right, next.x + width);
    next.y += height + CLUSTER_GAP;
    return rect;
  });
}

/** What a cluster covers: its boxes, its edges, and the ways down from its exits. */
function coverOf({ rects, routes, exits, height }: Cluster): Rect[] {
  const pieces = routes.flatMap((points) =>
    points.slice(1).map((point, index) => between(points[index], point)),
  );
  return [
    ...rects,
    ...pieces,
    ...[...exits.values()].map((x) => ({ x, y: height, width: 0, height: Infinity })),
  ];
}

/** The room left and right of the content that keeps the frame's text clear of its ports. */
function margins(width: number, { entries, exits }: Cluster, trim: Trim): [number, number] {
  const lack = (Math.max(trim.titleWidth + trim.noteWidth, trim.footerWidth) - width) / 2;
  const before = Math.max(
    PADDING,
    lack,
    trim.titleWidth + PORT_CLEARANCE - smallest([...entries.values()]),
  );
  const after = Math.max(
    PADDING,
    lack,
    largest([...entries.values()]) + trim.noteWidth + PORT_CLEARANCE - width,
    largest([...exits.values()]) + trim.footerWidth + PORT_CLEARANCE - width,
  );
  // A frame around a plain chain looks right only if the chain is in its middle.
  const isCentred = [...entries.values(), ...exits.values()].every(
    (x) => Math.abs(x - width / 2) < 1,
  );
  return isCentred ? [Math.max(before, after), Math.max(before, after)] : [before, after];
}
