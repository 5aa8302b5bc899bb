/** The pills on a box's top border: how it changed, how often it runs, whether it shares weights. */

import { sum } from "../data/collections";
import { fullCount } from "../data/wording";
import { type Appearance, appearanceOf, lineage } from "../diagram/place";
import type { Item } from "../diagram/scene";
import type { Rect, Size } from "./geometry";
import { textWidth } from "./text";

export const STATUS_TEXT = new Map([
  ["added", "+ added"],
  ["removed", "− removed"],
  ["changed", "~ changed"],
  ["holds-change", "~ inside"],
]);
const HEIGHT = 17;
const GAP = 3;
/** A badge sticks out this far, to leave the box's middle to the arrows. */
const OVERHANG = 5;

export interface Badge {
  kind: string;
  text: string;
}

export function badgesOf(item: Item, appearance: Appearance): Badge[] {
  const { status } = item.place;
  const isShownInside = status === "holds-change" && item.children.length > 0 && !item.page;
  const badges = [
    { kind: status, text: isShownInside ? "" : (STATUS_TEXT.get(status) ?? "") },
    { kind: "count", text: appearance.count === null ? "" : `× ${fullCount(appearance.count)}` },
    {
      kind: "shared",
      text:
        appearance.sites > 1 && !isInSharedRepeat(item, appearance)
          ? `shared × ${fullCount(appearance.sites)}`
          : "",
    },
    { kind: "tied", text: appearance.tiedTo.length ? "tied" : "" },
    { kind: "frozen", text: appearance.frozen && !isAllFrozen(item) ? "frozen" : "" },
  ];
  return badges.filter(({ text }) => text);
}

/** Whether the frame around it, or else the whole model, is frozen too and so says it for all. */
function isAllFrozen({ parent }: Item): boolean {
  if (parent?.parent) return appearanceOf(parent.place).frozen;
  const appearances = parent?.children.map(({ place }) => appearanceOf(place)) ?? [];
  return appearances.every(({ frozen, parameters }) => frozen || parameters === 0);
}

/** Whether a repeat around a layer accounts for all of its sites, and so already says that they share. */
function isInSharedRepeat(item: Item, { sites }: Appearance): boolean {
  return lineage(item).some(({ place }) =>
    place.appearances.some(
      (appearance) => appearance?.kind === "repeat" && appearance.count === sites,
    ),
  );
}

const widthOf = ({ text }: Badge) => textWidth(text, "plain") + 12;

/** How far they reach in from the box's left and right edges. */
export function reachOf([first, ...others]: Badge[]): { left: number; right: number } {
  const span = (badges: Badge[]) => sum(badges.map((badge) => widthOf(badge) + GAP)) - OVERHANG;
  return { left: span(others), right: span(first ? [first] : []) };
}

/** From the box's top left corner. The first is at the right, and any others at the left. */
export function placeBadges(badges: Badge[], { width: boxWidth, height }: Size): (Badge & Rect)[] {
  return badges.map((badge, index) => ({
    ...badge,
    x: index ? reachOf(badges.slice(0, index)).left : boxWidth - reachOf(badges).right + GAP,
    // A box of one line has its text right below its border.
    y: height < 2 * HEIGHT ? -14 : -11,
    width: widthOf(badge),
    height: HEIGHT,
  }));
}
