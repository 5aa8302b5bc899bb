/** Routes an edge between two stacks that stand side by side, as from an encoder to its decoder. */

import { contains, lineage } from "../diagram/place";
import type { DrawnBox } from "./drawing";
import { between, centreOf, moved, overlap, type Point } from "./geometry";
import { solidParts } from "./shapes";

/** How far left of what holds the target the edge runs up or down: half the gap between stacks. */
const LANE = 11;

/** From the source's right side to the target's left. Null if anything is in the way. */
export function routeAcross(source: DrawnBox, target: DrawnBox, boxes: DrawnBox[]): Point[] | null {
  if (target.state) return null; // The loop of its state takes its left side.
  const outermost = lineage(target.item).find((item) => !contains(item, source.item));
  const start = { x: source.x + source.width, y: centreOf(source).y };
  const end = { x: target.x, y: centreOf(target).y };
  const obstacles = boxes.slice(1).flatMap((box) => {
    const isEnd = box === source || box === target;
    const holdsEnd = contains(box.item, source.item) || contains(box.item, target.item);
    return [...(isEnd ? [] : holdsEnd ? solidParts(box) : [box]), ...moved(box.stubs, box)];
  });
  const holder = boxes[outermost?.id ?? 0];
  // The nearest lane may be blocked by a wider box of the target's own stack.
  const lanes = boxes
    .filter(({ item, x }) => item.parent === holder.item.parent && x <= holder.x)
    .map(({ x }) => x - LANE)
    .filter((x) => x > start.x)
    .sort((a, b) => b - a);
  const routes = lanes.map((x) => [start, { x, y: start.y }, { x, y: end.y }, end]);
  const isClear = (points: Point[]) =>
    points.slice(1).every((to, at) => {
      const piece = between(points[at], to);
      return !obstacles.some((obstacle) => overlap(piece, obstacle));
    });
  return routes.find(isClear) ?? null;
}
