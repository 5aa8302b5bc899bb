/** The filter of the runs' table. */

import type { SweepRow, SweepRun } from "../data/resultDocuments";

const BOUND = /([<>]=?)\s*(\d[\d,_]*(?:\.\d+)?)\s*([kmb]?)\b/gi;
const UNITS = new Map([
  ["k", 1e3],
  ["m", 1e6],
  ["b", 1e9],
]);
/** Fewer digits would often start a fingerprint by chance. */
const FINGERPRINT_START = /^(sv\d+-[\da-f]*|[\da-f]{6,})$/i;
const SIZE = /^\d[\d.x×]*$/;

function isWithin(row: SweepRow, [, sign, digits, unit]: string[]): boolean {
  const bound = Number(digits.replace(/[,_]/g, "")) * (UNITS.get(unit.toLowerCase()) ?? 1);
  // A lower bound can only show that a model is large enough.
  const count = sign.startsWith(">") ? row.least_parameters : row.parameters;
  if (count === null) return false;
  return count === bound ? sign.endsWith("=") : count > bound === sign.startsWith(">");
}

/** A size belongs to the word before it: "lstm 30 dense" is "lstm 30" and "dense". */
function phrasesOf(filter: string): string[][] {
  const phrases: string[][] = [];
  for (const word of filter
    .replace(BOUND, " ")
    .split(/[\s,]+/)
    .filter(Boolean)) {
    if (SIZE.test(word) && phrases.length) phrases[phrases.length - 1].push(word);
    else phrases.push([word]);
  }
  return phrases;
}

function patternOf(word: string): RegExp {
  const text = word.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&").replace(/(?<=\d)[x×](?=\d)/g, "[x×]");
  // 30 is not in 300, nor in the name dense_30.
  return new RegExp(SIZE.test(word) ? `(?<![\\w.])${text}(?!\\.?\\d)` : text, "i");
}

/**
 * Gives the runs of a row that pass. Bounds such as `>1M` limit the parameter count. Each phrase must
 * be in one layer, hparam or finding, be in the run's name, or start the fingerprint.
 */
export function runFilter(filter: string): (row: SweepRow) => SweepRun[] {
  const bounds = [...filter.matchAll(BOUND)];
  const phrases = phrasesOf(filter).map((words) => {
    const patterns = words.map(patternOf);
    const start = words.length === 1 && FINGERPRINT_START.test(words[0]) && words[0].toLowerCase();
    return {
      isIn: (text: string) => patterns.every((pattern) => pattern.test(text)),
      starts: (text: string) =>
        start && (text.startsWith(start) || text.replace(/^sv\d+-/, "").startsWith(start)),
    };
  });
  return (row) => {
    if (!bounds.every((bound) => isWithin(row, bound))) return [];
    const findings = row.findings.map(({ kind, message }) => `${kind} ${message}`);
    const texts = [row.layer_kinds, row.layers, row.hparams, findings];
    const unmet = phrases.filter(
      ({ isIn, starts }) => !starts(row.fingerprint) && !texts.some((list) => list.some(isIn)),
    );
    return row.runs.filter(({ name }) =>
      unmet.every(({ isIn }) => isIn(name.replaceAll("_", " ")) || isIn(name)),
    );
  };
}
