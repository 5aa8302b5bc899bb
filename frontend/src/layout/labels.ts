/** What each box says, and how much room that takes. */

import { largest } from "../data/collections";
import { dotted, fullCount, shortCount } from "../data/wording";
import type { Page } from "../diagram/folding";
import { type Face, faceOf } from "../diagram/place";
import type { Item } from "../diagram/scene";
import { type Badge, badgesOf, reachOf } from "./badges";
import type { Trim } from "./frame";
import type { Size } from "./geometry";
import { shorten, textWidth, truncate } from "./text";

/** An open frame, a closed one, a layer, a box without weights, or an input or output. */
export type Form = "frame" | "group" | "card" | "chip" | "pill";

export interface Label {
  title: string;
  subtitle: string;
  /** At the right: its parameter count. */
  note: string;
  badges: Badge[];
}

const WIDEST_TEXT = 230;
const WIDEST_HEADING = 190;
const NARROWEST_CARD = 140;
export const HEADER_HEIGHT = 30;
export const PAGER = { height: 28, arrowWidth: 20, foldWidth: 52 };

export function formOf({ place, children }: Item): Form {
  if (children.length) return "frame";
  const { kind } = faceOf(place);
  if (kind === "input" || kind === "output") return "pill";
  if (kind === "ops" || kind === "op") return "chip";
  return kind === "layer" ? "card" : "group";
}

/** One label for each side; null where that side has a gap. */
export function labelsOf(item: Item): (Label | null)[] {
  const form = formOf(item);
  return item.place.faces.map((face, side) => {
    const siblings = () =>
      item.parent?.children.map(({ place }) => faceOf(place, side).title) ?? [];
    return face && { ...wordsOf(face, form, siblings), badges: badgesOf(item, face) };
  });
}

function wordsOf(face: Face, form: Form, siblings: () => string[]): Omit<Label, "badges"> {
  const isCounted = face.parameters || (face.parameters === null && form === "card");
  const note = isCounted ? shortCount(face.parameters) : "";
  const subtitle = face.subtitle === face.title ? "" : face.subtitle;
  if (form === "frame") {
    const title = shorten(face.title, "heading", WIDEST_HEADING, siblings);
    const nature = face.kind === "layer" ? subtitle : face.note;
    return { title, subtitle: "", note: dotted(truncate(nature, "plain", WIDEST_HEADING), note) };
  }
  const font = form === "pill" ? "plain" : form === "chip" ? "heading" : "title";
  const title = shorten(face.title, font, WIDEST_TEXT, siblings);
  const detail = truncate(subtitle, "plain", WIDEST_TEXT);
  return form === "pill"
    ? { title: dotted(title, detail), subtitle: "", note: "" }
    : { title, subtitle: detail, note };
}

const widest = (labels: (Label | null)[], width: (label: Label) => number) =>
  largest(labels.map((one) => (one ? width(one) : 0)));

/** The size of a box that is not open. */
export function closedSize(form: Form, labels: (Label | null)[]): Size {
  const { width, height } = textSize(form, labels);
  const { left, right } = coveredBy(labels);
  return { width: Math.max(width, 2 * (Math.max(left, right) + 4)), height };
}

export function coveredBy(labels: (Label | null)[]): { left: number; right: number } {
  const reach = (end: "left" | "right") => widest(labels, ({ badges }) => reachOf(badges)[end]);
  return { left: reach("left"), right: reach("right") };
}

function textSize(form: Form, labels: (Label | null)[]): Size {
  const secondLine = widest(
    labels,
    ({ subtitle, note }) =>
      textWidth(subtitle, "plain") + (note ? textWidth(note, "plain") + 14 : 0),
  );
  if (form === "pill")
    return {
      width: Math.max(110, widest(labels, ({ title }) => textWidth(title, "plain")) + 36),
      height: 26,
    };
  if (form === "chip") {
    const firstLine = widest(labels, ({ title }) => textWidth(title, "heading"));
    return { width: Math.max(76, firstLine + 40, secondLine + 24), height: secondLine ? 38 : 26 };
  }
  const firstLine = widest(labels, ({ title }) => textWidth(title, "title"));
  return { width: Math.max(NARROWEST_CARD, firstLine + 48, secondLine + 32), height: 46 };
}

export function pageText({ start, size, total }: Page): string {
  const range = size === 1 ? "" : `–${fullCount(Math.min(total, start + size))}`;
  return `${fullCount(start + 1)}${range} of ${fullCount(total)}`;
}

/** The width of the arrows and the text between them. It is the same on every page. */
export function pagerWidth(page: Page): number {
  if (page.total <= page.size) return 0;
  return (
    textWidth(pageText({ ...page, start: page.total - 1 }), "plain") + 2 * PAGER.arrowWidth + 4
  );
}

export function trimOf({ place, page }: Item, labels: (Label | null)[]): Trim {
  const fold = faceOf(place).kind === "repeat" ? PAGER.foldWidth : 0;
  return {
    headerHeight: HEADER_HEIGHT + 5,
    footerHeight: page ? PAGER.height : 14,
    titleWidth: widest(labels, ({ title }) => textWidth(title, "heading")) + 28,
    noteWidth: widest(labels, ({ note, badges }) =>
      Math.max(textWidth(note, "plain") + 16, reachOf(badges).right),
    ),
    footerWidth: page ? pagerWidth(page) + fold + 4 : 0,
  };
}
