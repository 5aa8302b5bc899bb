/** Writes each edge's shape beside it, where that covers nothing. */

import { append, groupBy, largest } from "../data/collections";
import { lineage } from "../diagram/place";
import { placeBadges } from "./badges";
import type { DrawnBox, DrawnEdge } from "./drawing";
import { between, moved, overlap, type Point, type Rect } from "./geometry";
import { HEADER_HEIGHT } from "./labels";
import { textWidth } from "./text";

/** Past this many edges, their shapes would hide the drawing. */
const MOST_LABELLED_EDGES = 500;
const TEXT_HEIGHT = 11;
const CLEARANCE = 5;
/** Obstacles are filed by the bands of this height that they touch. */
const BAND_HEIGHT = 64;
/** Points along an S-curve, as shares of its width and height. */
const CURVE = [
  [0, 0],
  [0.04, 0.16],
  [0.16, 0.3],
  [0.5, 0.5],
  [0.84, 0.7],
  [0.96, 0.84],
  [1, 1],
];

class Obstacles {
  private readonly bands = new Map<number, Rect[]>();

  add(rect: Rect): void {
    for (const band of bandsOf(rect)) append(this.bands, band, rect);
  }

  hit(rect: Rect): boolean {
    return bandsOf(rect).some((band) =>
      this.bands.get(band)?.some((other) => overlap(rect, other)),
    );
  }
}

function bandsOf({ y, height }: Rect): number[] {
  const first = Math.floor(y / BAND_HEIGHT);
  return Array.from(
    { length: Math.floor((y + height) / BAND_HEIGHT) - first + 1 },
    (_, index) => first + index,
  );
}

export function placeShapes(edges: DrawnEdge[], boxes: DrawnBox[]): void {
  if (edges.length > MOST_LABELLED_EDGES) return;
  const obstacles = new Obstacles();
  for (const box of boxes.slice(1))
    for (const rect of [...solidParts(box), ...badgeRects(box), ...moved(box.stubs, box)])
      obstacles.add(rect);
  for (const { points } of edges) for (const rect of cover(points)) obstacles.add(rect);
  for (const { points } of edges) {
    const { x, y } = points[points.length - 1];
    obstacles.add({ x: x - CLEARANCE, y: y - CLEARANCE, width: 2 * CLEARANCE, height: CLEARANCE });
  }
  const arriving = groupBy(edges, ({ link }) => link.target);
  const said = new Set<string>();
  for (const edge of edges) {
    const { source, strokes } = edge.link;
    const shapes = strokes.flatMap((stroke) => stroke?.shape || []);
    const sayings = strokes.flatMap((stroke, side) =>
      stroke?.shape ? `${source.id} ${side} ${stroke.shape}` : [],
    );
    const isSaid = sayings.every((saying) => said.has(saying));
    // In a residual block nearly every shape is the one before it.
    const isUnchanged = arriving
      .get(source)
      ?.some(({ link }) =>
        link.strokes.every((stroke, side) => stroke?.shape === strokes[side]?.shape),
      );
    // An input's box gives its shape already.
    if (
      isSaid ||
      (isUnchanged && !source.place.members) ||
      edge.reversed ||
      edge.across ||
      boxes[source.id].form === "pill"
    )
      continue;
    const width = largest(shapes.map((shape) => textWidth(shape, "plain")));
    const free = placesBeside(edge, boxes, width).find((rect) => !obstacles.hit(rect));
    if (!free) continue;
    for (const saying of sayings) said.add(saying);
    obstacles.add(free);
    edge.labelAt = { x: free.x, y: free.y + TEXT_HEIGHT - 1 };
  }
}

function badgeRects(box: DrawnBox): Rect[] {
  return box.labels.flatMap((label) => moved(placeBadges(label?.badges ?? [], box), box));
}

/** A closed box, or a frame's heading and its bottom border. */
export function solidParts(box: DrawnBox): Rect[] {
  if (box.form !== "frame") return [box];
  const footer = box.item.page ? HEADER_HEIGHT - 4 : 0;
  return [
    { ...box, height: HEADER_HEIGHT - 4 },
    { ...box, y: box.y + box.height - footer, height: footer },
  ];
}

/** Small rectangles that together hold an edge's line. */
function cover(points: Point[]): Rect[] {
  return points.slice(1).flatMap((to, index) => {
    const from = points[index];
    const shares = Math.abs(to.x - from.x) < 1 ? [CURVE[0], CURVE[CURVE.length - 1]] : CURVE;
    const along = shares.map(([x, y]) => ({
      x: from.x + x * (to.x - from.x),
      y: from.y + y * (to.y - from.y),
    }));
    return along.slice(1).map((point, at) => between(along[at], point));
  });
}

/** Right, then left of the line: under its source, under each frame that it leaves, and over its target. */
function placesBeside({ points, link }: DrawnEdge, boxes: DrawnBox[], width: number): Rect[] {
  const bottoms = lineage(link.source)
    .map(({ id }) => boxes[id].y + boxes[id].height)
    .reverse();
  const starts = bottoms.flatMap(
    (bottom) => points.find(({ y }) => Math.abs(y - bottom) < 0.5) ?? [],
  );
  const end = points[points.length - 1];
  const anchors = [
    ...starts.map(({ x, y }) => ({ x, y: y + CLEARANCE })),
    { x: end.x, y: end.y - TEXT_HEIGHT - 2 },
  ];
  return anchors.flatMap(({ x, y }) =>
    [x + CLEARANCE + 1, x - CLEARANCE - 1 - width].map((left) => ({
      x: left,
      y,
      width,
      height: TEXT_HEIGHT,
    })),
  );
}
