/** All that feeds a place and all that it feeds, by the model's edges and not by those on screen. */

import { groupBy, reach } from "../data/collections";
import type { Diagram } from "./diagram";
import type { Link } from "./links";
import { lineage, opsOn, type Place } from "./place";
import type { Item, Scene } from "./scene";

export interface Trace {
  /** With the frames around them. */
  items: Set<Item>;
  upstream: Set<Link>;
  downstream: Set<Link>;
}

type End = "source" | "target";

export function traceFrom(scene: Scene, start: Place, links: Link[]): Trace {
  const own = new Set(scene.items.filter(({ place }) => lineage(place).includes(start)));
  const [before, after] = (["source", "target"] as const).map((towards) => {
    const sides = [...start.appearances.keys()].filter((side) => start.appearances[side]);
    return new Set(sides.flatMap((side) => reachedItems(scene, start, side, towards)));
  });
  const within = (items: Set<Item>, far: End, near: End) =>
    new Set(
      links.filter(
        (link) => items.has(link[far]) && (items.has(link[near]) || own.has(link[near])),
      ),
    );
  return {
    items: new Set([...own, ...before, ...after].flatMap(lineage)),
    upstream: within(before, "source", "target"),
    downstream: within(after, "target", "source"),
  };
}

/**
 * The boxes' edges leave out shared weights and shapes, and know a Loom's wiring. The ops tell which
 * part of a box is reached. So a box counts where both agree.
 */
function reachedItems(scene: Scene, start: Place, side: number, towards: End): Item[] {
  const { diagram } = scene;
  const holder = lineage(start).findLast(({ members }) => !members) as Place;
  const leaves = reach([holder], ({ children }) => children);
  const boxes = reachedBoxes(diagram, leaves, side, towards);
  const ops = diagram.ops?.[side];
  const opsIn = ({ appearances }: Place) => ops?.inBox(appearances[side]?.box ?? -1) ?? [];
  const first = start.members ? opsOn(start.members, side) : [...leaves].flatMap(opsIn);
  const reached = ops && first.length ? ops.reached(first, towards === "target") : null;
  const isReached = (among: number[]) => !reached || among.some((op) => reached.has(op));
  // An output holds no op that makes its value, and a guessed edge may have no path of ops.
  const isGuessed = diagram.edges.some(({ inferred }) => inferred);
  const lit = new Set(
    [...boxes]
      .filter(
        (box) => isGuessed || box.appearances[side]?.kind === "output" || isReached(opsIn(box)),
      )
      .flatMap(lineage),
  );
  return scene.items.filter(({ place }) => {
    if (!place.members) return lit.has(place);
    const box = lineage(place).findLast(({ members }) => !members) as Place;
    return (box === holder || lit.has(box)) && isReached(opsOn(place.members, side));
  });
}

function reachedBoxes(diagram: Diagram, from: Set<Place>, side: number, towards: End): Set<Place> {
  const edges = groupBy(
    diagram.edges.filter((edge) => edge.side !== "ba"[side]),
    (edge) => diagram.places[towards === "source" ? edge.target : edge.source],
  );
  const next = (place: Place) => edges.get(place)?.map((edge) => diagram.places[edge[towards]]);
  return reach(
    [...from].flatMap((place) => next(place) ?? []),
    next,
  );
}
