/** Counts how tangled a drawing's edges are. Where edges run together, they count once. */

import type { Point } from "../src/layout/geometry";

/** Points along an S-curve, as shares of its width and height. */
const CURVE = [0, 0.25, 0.5, 0.75, 1].map((t) => [3 * t * t - 2 * t ** 3, t]);
/** In pixels. Lines that cross nearer than this to the end of one only meet there. */
const NEAR = 1.5;

type Piece = [Point, Point];

export function tangles(routes: Point[][]): { crossings: number; bends: number } {
  const name = ({ x, y }: Point) => `${Math.round(x)},${Math.round(y)}`;
  const all = routes.flatMap((points) => points.slice(1).map((to, at): Piece => [points[at], to]));
  const pieces = [...new Map(all.map((piece) => [piece.map(name).join(), piece])).values()];
  const lines = pieces.map(straightened);
  let crossings = 0;
  for (const [index, one] of pieces.entries()) {
    for (let at = 0; at < index; at++) {
      const isLevel = one[0].y <= pieces[at][1].y && pieces[at][0].y <= one[1].y;
      if (!isLevel) continue;
      const ends = [...one, ...pieces[at]];
      const met = lines[index].flatMap((a) => lines[at].flatMap((b) => meeting(a, b) ?? []));
      const isInner = (point: Point) =>
        ends.every((end) => Math.hypot(end.x - point.x, end.y - point.y) > NEAR);
      if (met.some(isInner)) crossings++;
    }
  }
  return { crossings, bends: pieces.filter(([a, b]) => Math.abs(a.x - b.x) > 1).length };
}

function straightened([from, to]: Piece): Piece[] {
  const along = CURVE.map(([x, y]) => ({
    x: from.x + x * (to.x - from.x),
    y: from.y + y * (to.y - from.y),
  }));
  return along.slice(1).map((point, at) => [along[at], point]);
}

function meeting([a, b]: Piece, [c, d]: Piece): Point | null {
  const turn = (b.x - a.x) * (d.y - c.y) - (b.y - a.y) * (d.x - c.x);
  if (Math.abs(turn) < 1e-6) return null;
  const s = ((c.x - a.x) * (d.y - c.y) - (c.y - a.y) * (d.x - c.x)) / turn;
  const t = ((c.x - a.x) * (b.y - a.y) - (c.y - a.y) * (b.x - a.x)) / turn;
  if (Math.min(s, t) < 0 || Math.max(s, t) > 1) return null;
  return { x: a.x + s * (b.x - a.x), y: a.y + s * (b.y - a.y) };
}
