/** Text widths where there is no canvas to measure with, as in a picture that a script makes. */

/** Arial's advances in hundredths of the font's size. Helvetica and Arimo have the same. */
const ADVANCES: [number, string][] = [
  [22, "'ijl"],
  [28, " !,./:;I[\\]ft|"],
  [33, '()-`r{}·›‹"'],
  [50, "Jcksvxyz*^"],
  [56, "#$0123456789?L_abdeghnopqu–"],
  [58, "+<=>~×−"],
  [61, "FTZ"],
  [67, "&ABEKPSVXY"],
  [72, "CDHNRUw"],
  [78, "GOQ"],
  [83, "Mm"],
  [94, "%W"],
  [102, "@"],
];
const BY_LETTER = new Map(
  ADVANCES.flatMap(([advance, letters]) =>
    [...letters].map((letter) => [letter, advance] as const),
  ),
);
/** Arrows, the ellipsis and East Asian letters come after this code point, and are square. */
const FIRST_WIDE = 0x2000;
const OTHER_LETTER = 62;
/** Arimo widens by about a tenth from regular to bold, and medium is a third of the way. */
const MEDIUM_WIDTH = 1.03;

export function estimatedWidth(text: string, size: number, isMedium: boolean): number {
  let width = 0;
  for (const letter of text)
    width += BY_LETTER.get(letter) ?? (letter.charCodeAt(0) < FIRST_WIDE ? OTHER_LETTER : 100);
  return Math.ceil((width * size * (isMedium ? MEDIUM_WIDTH : 1)) / 100);
}
