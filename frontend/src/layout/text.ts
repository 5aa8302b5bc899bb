import { largest, rememberRecent } from "../data/collections";
import { commonPrefixLength } from "../data/wording";

/** These match the styles of the drawing's text. */
const FAMILY = 'Roboto, "Helvetica Neue", Arial, sans-serif';
const FONTS = {
  title: `500 14px ${FAMILY}`,
  heading: `500 12px ${FAMILY}`,
  plain: `12px ${FAMILY}`,
};
const REMEMBERED_WIDTHS = 20_000;
/** Per character, where there is no canvas to measure with. */
const TYPICAL_WIDTH = 7;
/** Letters kept before the one that tells a name from its sibling's. */
const LEAD_IN = 4;

export type Font = keyof typeof FONTS;

const widths = new Map<string, number>();
const ruler = globalThis.document?.createElement("canvas").getContext("2d");
let rulerFont: Font | undefined;

export function textWidth(text: string, font: Font): number {
  if (!ruler) return text.length * TYPICAL_WIDTH;
  return rememberRecent(widths, REMEMBERED_WIDTHS, `${font} ${text}`, () => {
    if (rulerFont !== font) ruler.font = FONTS[font];
    rulerFont = font;
    return Math.ceil(ruler.measureText(text).width);
  });
}

/** Cuts text to a width. It loses its middle, unless that is what tells it from a sibling. */
export function shorten(text: string, font: Font, width: number, siblings: string[] = []): string {
  const full = textWidth(text, font);
  if (full <= width) return text;
  const differsAt = largest(
    siblings.map((other) => (other === text ? 0 : commonPrefixLength(text, other))),
    0,
  );
  for (let length = Math.floor((text.length * width) / full); length > 2; length--) {
    const cut = excerpt(text, length, differsAt);
    if (textWidth(cut, font) <= width) return cut;
  }
  return "…";
}

function excerpt(text: string, length: number, keep: number): string {
  const head = Math.floor(length / 2);
  const tail = text.length - (length - head);
  if (keep < head || keep >= tail) return whole(`${text.slice(0, head)}…${text.slice(tail)}`);
  const start = Math.max(0, keep - LEAD_IN);
  const end = start + length;
  return whole(`${start ? "…" : ""}${text.slice(start, end)}${end < text.length ? "…" : ""}`);
}

/** Drops the halves of any surrogate pair that a cut has split. */
function whole(text: string): string {
  return text.replace(/\p{Surrogate}/gu, "");
}
