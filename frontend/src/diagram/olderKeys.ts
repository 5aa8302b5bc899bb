/** Finds the boxes that a stored link means by a key that its graph's drawing no longer has. */

import type { Diagram } from "./diagram";
import { type Folding, isOpen } from "./folding";
import { appearanceOf, lineage, type Place } from "./place";

const SPAN_MARK = " … ";

/** Keys of unnamed ops hold their words, whose spelling may change: "leakyrelu", "leaky relu". */
const squeezed = (text: string) => text.replace(/[\s_]/g, "").toLowerCase();

/** The box with the same name, or else the boxes of a range such as "conv1 … conv9". */
export function placesMeant(diagram: Diagram, key: string): Place[] {
  const name = /^box:(?:a\/)?(?:\d+:)?\w+:(.+)$/s.exec(key)?.[1];
  if (!name) return [];
  const { places } = diagram;
  const same = places.find((place) => squeezed(place.key) === squeezed(key));
  if (same) return [same];
  // An output may have gained its name.
  const output = places.find((place) => appearanceOf(place).kind === "output" && name === "output");
  if (output) return [output];
  const [first, last = first] = name.split(SPAN_MARK).map((end) =>
    places.find((place) => {
      const { title, path, kind } = appearanceOf(place);
      return kind !== "section" && !path.includes(SPAN_MARK) && (title === end || path === end);
    }),
  );
  if (!first || !last) return [];
  const between = places.slice(places.indexOf(first), places.indexOf(last) + 1);
  return [...new Set([first, ...between.filter((place) => !place.children.length), last])];
}

/** Opens what now holds the boxes of each frame that a link names and the drawing lacks. */
export function withCurrentKeys(folding: Folding, diagram: Diagram): Folding {
  const open = new Map(folding.open);
  for (const [key, wanted] of folding.open) {
    const meant = diagram.find(key) ? [] : placesMeant(diagram, key);
    if (meant.length === 1) open.set(meant[0].key, wanted);
    for (const frame of wanted ? meant.flatMap((place) => lineage(place).slice(1, -1)) : [])
      if (appearanceOf(frame).kind !== "section") open.set(frame.key, true);
  }
  return open.size === folding.open.size ? folding : { ...folding, open };
}

/** Over the corpus, eight in ten drawings are 0.78 to 0.83 as tall as version 1 drew them. */
export const HEIGHT_AGAINST_VERSION_1 = 0.82;

/** The same folding, with every open frame named, so that it needs version 1's screen no more. */
export function withoutBase(folding: Folding, diagram: Diagram): Folding {
  const open = new Map(folding.open);
  for (const place of diagram.places) {
    const { kind, title } = appearanceOf(place);
    if (place.twin || kind === "section" || !title) continue;
    if (isOpen(place, folding)) open.set(place.key, true);
    else open.delete(place.key);
  }
  return { ...folding, base: "closed", open };
}
