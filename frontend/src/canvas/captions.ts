/** The text above and below a saved picture, which has no panels to explain it. */

import type { ChangeEntry, CompareDocument } from "../data/documents";
import { notesOf, signOf, tallyOf, verdictOf } from "../data/verdict";
import { counted, dotted } from "../data/wording";
import { isFolded } from "../diagram/folding";
import { appearanceOf } from "../diagram/place";
import type { Scene } from "../diagram/scene";
import { pageText } from "../layout/labels";
import { type Font, textWidth } from "../layout/text";

/** More would push the drawings off a screen. */
const MOST_CHANGES = { model: 12, outside: 4 };

export interface Line {
  text: string;
  style: "title" | "plain" | "detail";
}

export function comparisonCaption(comparison: CompareDocument): Line[] {
  const inModel = comparison.changes.filter(({ part }) => part === "model");
  const outside = comparison.changes.filter(({ part }) => part !== "model");
  const list = (changes: ChangeEntry[], most: number, line: (change: ChangeEntry) => string) => [
    ...changes.slice(0, most).map(line),
    ...(changes.length > most ? [`… and ${counted(changes.length - most, "more change")}`] : []),
  ];
  const styled = (style: Line["style"], texts: string[]) => texts.map((text) => ({ text, style }));
  const edit = (change: ChangeEntry) =>
    `${signOf(change)} ${change.message}${change.detail && ` (${change.detail})`}`;
  return [
    ...styled("title", [dotted(verdictOf(comparison), tallyOf(comparison))]),
    ...styled("plain", list(inModel, MOST_CHANGES.model, edit)),
    ...styled("detail", [
      ...list(outside, MOST_CHANGES.outside, ({ message }) => `Outside the model: ${message}`),
      ...notesOf(comparison),
    ]),
  ];
}

/** One line for each frame whose other pages the picture lacks. */
export function pageNotes({ items, folding }: Scene): Line[] {
  return items.flatMap(({ place, page }) => {
    if (!page || page.total <= page.size || isFolded(place, folding)) return [];
    const text = `${appearanceOf(place).title}: only boxes ${pageText(page)} are drawn.`;
    return { text, style: "detail" };
  });
}

/** Breaks lines after spaces, slashes and underscores, and inside a word only if that is wider than the room. */
export function wrapped(lines: Line[], room: number): Line[] {
  return lines.flatMap(({ text, style }) => {
    const font: Font = style === "title" ? "title" : "plain";
    const fits = (piece: string) => textWidth(piece.trimEnd(), font) <= room;
    const pieces = text.split(/(?<=[ /_])/).flatMap((word) => (fits(word) ? word : [...word]));
    const rows = [""];
    for (const piece of pieces) {
      if (fits(rows[rows.length - 1] + piece)) rows[rows.length - 1] += piece;
      else rows.push(piece);
    }
    return rows.map((row) => ({ text: row.trimEnd(), style }));
  });
}
