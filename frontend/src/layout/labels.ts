/** What each box says, and how much room that takes. */

import { largest } from "../data/collections";
import { dotted, fullCount, shortCount } from "../data/wording";
import type { Page } from "../diagram/folding";
import { type Appearance, appearanceOf, lineage } from "../diagram/place";
import type { Item } from "../diagram/scene";
import { type Badge, badgesOf, reachOf } from "./badges";
import type { Trim } from "./frame";
import type { Size } from "./geometry";
import { type Font, shorten, textWidth, truncate } from "./text";

/**
 * An open frame; a closed one; a layer; a norm, on one line; a box without weights; a sum or a
 * product, as its sign; an input or an output.
 */
export type Form = "frame" | "group" | "card" | "slim" | "chip" | "sign" | "pill";

export interface Label {
  title: string;
  /** After the title: its class. */
  aside: string;
  subtitle: string;
  /** What a closed box's subtitle goes on with, on a third line. */
  more?: string;
  /** At the right: its parameter count. */
  note: string;
  badges: Badge[];
}

const WIDEST_TEXT = 250;
const NARROW_TEXT = 150;
const WIDEST_HEADING = 190;
const MOST_NAME_PARTS = 4;
const NARROWEST_CARD = 140;
export const HEADER_HEIGHT = 28;
const SIGN_SIZE = 20;
export const PAGER = { height: 24, arrowWidth: 20, foldWidth: 52 };

export function formOf({ place, children }: Item): Form {
  if (children.length) return "frame";
  const { kind, layer_kind, symbol } = appearanceOf(place);
  if (place.status === "same" && symbol) return "sign";
  if (kind === "layer" && layer_kind === "normalization") return "slim";
  if (kind === "input" || kind === "output") return "pill";
  if (kind === "ops" || kind === "op") return "chip";
  return kind === "layer" ? "card" : "group";
}

/** One label for each side; null where that side has a gap. */
export function labelsOf(item: Item, narrow: boolean): (Label | null)[] {
  const form = formOf(item);
  return item.place.appearances.map((appearance, side) => {
    const siblings = () =>
      item.parent?.children.map(({ place }) => appearanceOf(place, side).title) ?? [];
    const named = appearance && { ...appearance, title: titleOf(item, appearance, side) };
    return (
      named && {
        ...wordsOf(named, form, siblings, narrow ? NARROW_TEXT : WIDEST_TEXT),
        badges: badgesOf(item, named),
      }
    );
  });
}

/** In a block, a scope without its frame lends its name to its boxes: "output.dense". */
function titleOf({ place, parent }: Item, { title, path, kind }: Appearance, side: number): string {
  const step = lineage(place).findLast((outer) => appearanceOf(outer).kind === "step");
  const start = step ? appearanceOf(step, side).path : "";
  const isLent =
    start &&
    kind !== "ops" &&
    place.parent !== step &&
    place !== step &&
    place.parent !== parent?.place;
  if (isLent && path.startsWith(start)) return path.slice(start.length + 1).replace(/^\d+\./, "");
  // A module's path is long where it is drawn outside its block, and its last part is what counts.
  const parts = kind === "layer" ? title.split(".") : [];
  return parts.length > MOST_NAME_PARTS ? parts[parts.length - 1] : title;
}

function wordsOf(
  appearance: Appearance,
  form: Form,
  siblings: () => string[],
  room: number,
): Omit<Label, "badges"> {
  const isCounted = appearance.parameters || (appearance.parameters === null && form === "card");
  const note = isCounted ? shortCount(appearance.parameters) : "";
  const subtitle = appearance.subtitle === appearance.title ? "" : appearance.subtitle;
  if (form === "frame") {
    const title = shorten(appearance.title, "heading", WIDEST_HEADING, siblings);
    const nature = appearance.kind === "layer" ? subtitle : appearance.note;
    // A repeat's badge gives its count, and its class says more than "own weights" does.
    const aside = appearance.kind === "repeat" || !nature ? appearance.class_name : "";
    const words = truncate(aside || nature, "plain", WIDEST_HEADING);
    return { title, aside: "", subtitle: "", note: dotted(words, note) };
  }
  if (form === "sign") return { title: appearance.symbol, aside: "", subtitle: "", note: "" };
  const font = form === "pill" ? "plain" : form === "chip" || form === "slim" ? "heading" : "title";
  const title = shorten(appearance.title, font, room, siblings);
  const detail = truncate(subtitle, "plain", room);
  if (form === "pill") return { title: dotted(title, detail), aside: "", subtitle: "", note: "" };
  if (form === "slim" || (form === "chip" && appearance.kind !== "op" && isShort(title, detail)))
    return { title, aside: detail, subtitle: "", note: "" };
  // A name such as "layer.0" says nothing without its class.
  const aside = form === "group" && /\.\d+$/.test(appearance.title) ? appearance.class_name : "";
  const lines =
    form !== "chip" && (appearance.layer_kind || room === NARROW_TEXT)
      ? wrapped(subtitle, room)
      : { subtitle: detail };
  return {
    title,
    aside: room === NARROW_TEXT ? "" : truncate(aside, "plain", WIDEST_HEADING),
    ...lines,
    note,
  };
}

/** Breaks a list of settings between two of them. */
function wrapped(text: string, room: number): Pick<Label, "subtitle" | "more"> {
  const parts = text.split(" · ");
  const line = (start: number, end?: number) => parts.slice(start, end).join(" · ");
  let count = parts.length;
  while (count > 1 && textWidth(line(0, count), "plain") > room) count--;
  return {
    subtitle: truncate(line(0, count), "plain", room),
    more: truncate(line(count), "plain", room + 30),
  };
}

const isShort = (title: string, detail: string) =>
  textWidth(title, "heading") + textWidth(detail, "plain") < WIDEST_HEADING;

const widest = (labels: (Label | null)[], width: (label: Label) => number) =>
  largest(labels.map((one) => (one ? width(one) : 0)));

/** The size of a box that is not open. */
export function closedSize(form: Form, labels: (Label | null)[], narrow = false): Size {
  const { width, height } = textSize(form, labels, narrow);
  const { left, right } = coveredBy(labels);
  return { width: Math.max(width, 2 * (Math.max(left, right) + 4)), height };
}

export function coveredBy(labels: (Label | null)[]): { left: number; right: number } {
  const reach = (end: "left" | "right") => widest(labels, ({ badges }) => reachOf(badges)[end]);
  return { left: reach("left"), right: reach("right") };
}

function textSize(form: Form, labels: (Label | null)[], narrow: boolean): Size {
  const secondLine = widest(labels, ({ subtitle, note, more = "" }) =>
    Math.max(
      textWidth(more, "plain"),
      textWidth(subtitle, "plain") + (note ? textWidth(note, "plain") + 14 : 0),
    ),
  );
  const firstLine = (font: Font) =>
    widest(
      labels,
      ({ title, aside }) => textWidth(title, font) + (aside ? textWidth(aside, "plain") + 7 : 0),
    );
  if (form === "sign") return { width: SIGN_SIZE, height: SIGN_SIZE };
  if (form === "slim") return { width: firstLine("heading") + 42, height: 22 };
  if (form === "pill") {
    const text = widest(labels, ({ title }) => textWidth(title, "plain"));
    return {
      width: narrow ? text + 24 : Math.max(110, text + 36),
      height: 22,
    };
  }
  if (form === "chip") {
    return {
      width: Math.max(76, firstLine("heading") + 38, secondLine + 24),
      height: secondLine ? 36 : 22,
    };
  }
  return {
    width: Math.max(NARROWEST_CARD, firstLine("title") + 48, secondLine + 32),
    height: labels.some((label) => label?.more) ? 56 : 42,
  };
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

export function trimOf({ place, page }: Item, labels: (Label | null)[], holdsBadges = false): Trim {
  const fold = appearanceOf(place).kind === "repeat" ? PAGER.foldWidth : 0;
  return {
    headerHeight: HEADER_HEIGHT + (holdsBadges ? 8 : 3),
    footerHeight: page ? PAGER.height : 12,
    titleWidth: widest(labels, ({ title }) => textWidth(title, "heading")) + 28,
    noteWidth: widest(labels, ({ note, badges }) =>
      Math.max(textWidth(note, "plain") + 16, reachOf(badges).right),
    ),
    footerWidth: page ? pagerWidth(page) + fold + 4 : 0,
  };
}
