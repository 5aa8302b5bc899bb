/** The search's results, and the boxes that they mark. */

import { computed } from "@preact/signals";
import { reach } from "../data/collections";
import { type Searchable, search } from "../data/search";
import type { Place } from "../diagram/place";
import { diagram, model, subjects } from "./drawn";
import { opsOf, variablesOf } from "./library";
import { query } from "./view";

/** One for each side; empty while there is no query. */
export const found = computed(() => {
  const tree = query.value.trim() ? diagram.value : null;
  return (tree?.sides ?? []).map(({ boxes, layers }, side) => {
    const graph = subjects.value[side];
    const ops = opsOf(graph).need();
    const within: Searchable = {
      boxes,
      layers,
      edges: model.value?.edges ?? [],
      variables: variablesOf(graph).need()?.variables ?? [],
      ops: ops && tree?.ops ? { ...ops, boxes: tree.ops[side].boxes } : null,
    };
    return { within, matches: search(query.value, within) };
  });
});

/** For each side, whether a place is a match or holds one. */
export const marks = computed(() =>
  found.value.map(({ within, matches }, side) => {
    const tree = diagram.value;
    const layers = matches.variables.flatMap((variable) => within.variables[variable].layers);
    const boxes = [
      ...matches.boxes,
      ...[...new Set(layers)].flatMap((layer) => tree?.sides[side].layers[layer].boxes ?? []),
      ...matches.ops.map((op) => within.ops?.boxes[op] ?? -1),
    ];
    const direct = [...new Set(boxes)].flatMap((box) => tree?.placeOfBox(side, box) ?? []);
    const holders = reach(direct, ({ parent, twin }) => [parent ?? [], twin ?? []].flat());
    const ops = new Set<number | null>(matches.ops);
    return (place: Place) =>
      holders.has(place) || (place.members?.some((member) => ops.has(member.ops[side])) ?? false);
  }),
);
