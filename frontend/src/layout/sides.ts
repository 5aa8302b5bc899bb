/** What is drawn beside a closed box: its side inputs at the right, and its own state at the left. */

import { largest } from "../data/collections";
import type { Link } from "../diagram/links";
import { appearanceOf, contains, type Place } from "../diagram/place";
import type { Item, Scene } from "../diagram/scene";
import type { Rect, Size } from "./geometry";
import { textWidth, truncate } from "./text";

const STUB = { height: 19, gap: 2, arrow: 16, widestText: 130, padding: 16 };
export const STATE_LOOP_WIDTH = 18;
/** The kinds that are one cell to a person. A larger part does not show the state of all in it. */
const CELLS = ["layer", "ops", "loop", "repeat", "step"];

/** From the box's top left corner. Side inputs that find no room share the last stub. */
export interface Stub extends Rect {
  text: string;
  links: Link[];
  /** What a click selects. */
  source: Place;
}

export function stubsOf(item: Item, links: Link[], box: Size): Stub[] {
  const room = Math.max(1, Math.floor((box.height + STUB.gap) / (STUB.height + STUB.gap)));
  const rows = links
    .slice(0, room)
    .map((link, row) => (row === room - 1 ? links.slice(row) : [link]));
  const top = (box.height - rows.length * (STUB.height + STUB.gap) + STUB.gap) / 2;
  return rows.map((own, row) => {
    const source = nameOf(item, own[0]);
    const more = own.length > 1 ? ` +${own.length - 1}` : "";
    const title = appearanceOf(source).title;
    const text = truncate(title.replace(/^.*\.(?=\D)/, ""), "plain", STUB.widestText);
    return {
      text: text + more,
      links: own,
      source,
      x: box.width + STUB.arrow,
      y: top + row * (STUB.height + STUB.gap),
      width: textWidth(text + more, "plain") + STUB.padding,
      height: STUB.height,
    };
  });
}

/** A layer is named itself. The last dropout of an encoder is named as that encoder. */
function nameOf(item: Item, { source }: Link): Place {
  const { layer_kind, kind } = appearanceOf(source.place);

  if (kind === "input" || layer_kind === "embedding") return source.place;
  let outer = source;
  while (outer.parent?.parent && !contains(outer.parent, item)) outer = outer.parent;
  return outer.place;
}

/** The shapes of what each closed cell on screen hands to itself, on the next trip or step. */
export function statesOf(scene: Scene): Map<Item, string[]> {
  const { places, edges } = scene.diagram;
  const states = new Map<Item, string[]>();
  const add = (item: Item | undefined, shapes: string[]) => {
    const appearance = item && appearanceOf(item.place);
    if (
      item &&
      appearance &&
      !item.children.length &&
      (CELLS.includes(appearance.kind) || appearance.layer_kind)
    )
      states.set(item, [...new Set([...(states.get(item) ?? []), ...shapes])].filter(Boolean));
  };
  for (const place of places)
    if (appearanceOf(place).state.length) add(scene.itemFor(place), appearanceOf(place).state);
  for (const { source, target, carried, back, shape, shape_b } of edges) {
    const item = carried || back ? scene.itemFor(places[source]) : undefined;
    if (item && item === scene.itemFor(places[target])) add(item, [shape || shape_b]);
  }
  return states;
}

export const stateLines = (shapes: string[]) => ["state", ...(shapes.length === 1 ? shapes : [])];

/** How far they reach beyond the box. */
export function overhangOf(box: Size, stubs: Stub[], state: string[] | null) {
  const lines = state ? stateLines(state).map((line) => textWidth(line, "plain")) : [];
  return {
    left: state ? STATE_LOOP_WIDTH + 4 + largest(lines) : 0,
    right: largest(
      stubs.map(({ x, width }) => x + width - box.width),
      0,
    ),
  };
}
