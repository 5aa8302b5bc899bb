import type { DrawnEdge } from "../layout/drawing";
import type { Point } from "../layout/geometry";

const HEAD = { length: 7, halfWidth: 4 };
const CORNER_RADIUS = 8;

interface Props {
  edge: DrawnEdge;
  side: number;
  /** A class name: attached, upstream, downstream or dimmed. */
  state: string;
}

/** Straight down where two points line up, and otherwise an S-curve between them. */
function pathThrough(points: Point[]): string {
  const pieces = points.map(({ x, y }, index) => {
    const from = points[index - 1];
    if (!from) return `M${x.toFixed(1)} ${y.toFixed(1)}`;
    if (Math.abs(from.x - x) < 0.1) return `V${y.toFixed(1)}`;
    const middle = ((from.y + y) / 2).toFixed(1);
    return `C${from.x.toFixed(1)} ${middle} ${x.toFixed(1)} ${middle} ${x.toFixed(1)} ${y.toFixed(1)}`;
  });
  return pieces.join("");
}

/** The paths of an edge's line and head, where it runs up or down. */
function pathsAlong({ points, reversed, target }: DrawnEdge, hasHead: boolean): [string, string] {
  const tip = reversed ? points[0] : points[points.length - 1];
  const base = tip.y + (hasHead ? (reversed ? HEAD.length : -HEAD.length) : 0);
  const line = points.map(({ x, y }) => ({
    x,
    y: reversed ? Math.max(y, base) : Math.min(y, base),
  }));
  // An edge runs on through a gap, to where the next one starts.
  if (!hasHead && !reversed && target.form !== "frame")
    line.push({ x: target.x + target.width / 2, y: target.y + target.height });
  return [
    pathThrough(line),
    `M${tip.x} ${tip.y}L${tip.x - HEAD.halfWidth} ${base}h${2 * HEAD.halfWidth}z`,
  ];
}

/** The same where it runs rightwards, up or down a lane, and rightwards again. */
function pathsAcross({ points: [start, lane, , tip] }: DrawnEdge): [string, string] {
  const radius = Math.min(CORNER_RADIUS, Math.abs(tip.y - start.y) / 2, lane.x - start.x);
  const rise = Math.sign(tip.y - start.y) * radius;
  const base = tip.x - HEAD.length;
  return [
    `M${start.x} ${start.y}H${lane.x - radius}q${radius} 0 ${radius} ${rise}V${tip.y - rise}q0 ${rise} ${radius} ${rise}H${base}`,
    `M${tip.x} ${tip.y}L${base} ${tip.y - HEAD.halfWidth}v${2 * HEAD.halfWidth}z`,
  ];
}

export function EdgeShape({ edge, side, state }: Props) {
  const { link } = edge;
  const stroke = link.strokes[side];
  if (!stroke) return null;
  const hasHead = link.target.place.appearances[side] !== null;
  const [line, head] = edge.across ? pathsAcross(edge) : pathsAlong(edge, hasHead);
  const kinds = [
    stroke.inferred && "inferred",
    link.back && "back",
    stroke.changed && (side ? "added" : "removed"),
  ];
  return (
    <g class={`edge ${kinds.filter(Boolean).join(" ")} ${state}`}>
      <path class="line" d={line} />
      {hasHead && <path class="head" d={head} />}
    </g>
  );
}

export function EdgeLabel({ edge, side, state }: Props) {
  const shape = edge.link.strokes[side]?.shape;
  return edge.labelAt && shape ? (
    <text class={`shape ${state}`} x={edge.labelAt.x} y={edge.labelAt.y}>
      {shape}
    </text>
  ) : null;
}
