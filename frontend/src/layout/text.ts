import { largest, rememberRecent } from "../data/collections";
import { commonPrefixLength } from "../data/wording";
import { estimatedWidth } from "./glyphs";

/** These match the styles of the drawing's text. */
const FAMILY = 'Roboto, "Helvetica Neue", Arial, sans-serif';
const FONTS = {
  title: `500 14px ${FAMILY}`,
  heading: `500 12px ${FAMILY}`,
  plain: `12px ${FAMILY}`,
};
const REMEMBERED_WIDTHS = 20_000;
/** Letters kept beside the one that tells a name from its sibling's. */
const LEAD_IN = 4;

export type Font = keyof typeof FONTS;

const widths = new Map<string, number>();
const ruler = globalThis.document?.createElement("canvas").getContext("2d");
let rulerFont: Font | undefined;

export function textWidth(text: string, font: Font): number {
  if (!ruler) return estimatedWidth(text, font === "title" ? 14 : 12, font !== "plain");
  return rememberRecent(widths, REMEMBERED_WIDTHS, `${font} ${text}`, () => {
    if (rulerFont !== font) ruler.font = FONTS[font];
    rulerFont = font;
    return Math.ceil(ruler.measureText(text).width);
  });
}

/** Cuts a name to a width. It loses its middle, unless that is what tells it from a sibling. */
export function shorten(text: string, font: Font, width: number, siblings: () => string[]): string {
  if (textWidth(text, font) <= width) return text;
  const differsAt = largest(
    siblings().map((other) => (other === text ? 0 : commonPrefixLength(text, other))),
    0,
  );
  return longestThatFits(text, font, width, (length) => excerpt(text, length, differsAt));
}

/** Cuts the end off a description. */
export function truncate(text: string, font: Font, width: number): string {
  if (textWidth(text, font) <= width) return text;
  return longestThatFits(
    text,
    font,
    width,
    (length) => `${text.slice(0, length).replace(/[ ·]+$/, "")}…`,
  );
}

function longestThatFits(
  text: string,
  font: Font,
  width: number,
  cut: (length: number) => string,
): string {
  for (
    let length = Math.floor((text.length * width) / textWidth(text, font));
    length > 2;
    length--
  ) {
    // A cut may split a surrogate pair.
    const shorter = cut(length).replace(/\p{Surrogate}/gu, "");
    if (textWidth(shorter, font) <= width) return shorter;
  }
  return "…";
}

function excerpt(text: string, length: number, keep: number): string {
  const head = Math.floor(length / 2);
  const tail = text.length - (length - head);
  if (keep + 1 < head || keep >= tail) return `${text.slice(0, head)}…${text.slice(tail)}`;
  if (keep + LEAD_IN < length) return `${text.slice(0, length)}…`;
  const start = Math.min(keep - LEAD_IN, text.length - length);
  return `…${text.slice(start, start + length)}${start + length < text.length ? "…" : ""}`;
}
