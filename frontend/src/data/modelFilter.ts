import type { ModelGroup } from "./documents";
import { matcher } from "./search";

const BOUND = /([<>])=?\s*(\d+(?:\.\d+)?)\s*([kmb]?)\b/gi;
const UNITS = new Map([
  ["k", 1e3],
  ["m", 1e6],
  ["b", 1e9],
]);

const wordsOf = (filter: string) => filter.replace(BOUND, "").trim();

/** The graphs whose names the filter holds; all of them if it names none. */
export function graphsNamed(
  filter: string,
  graphs: string[],
  nameOf: (graph: string) => string,
): string[] {
  const matches = matcher(wordsOf(filter));
  const named = graphs.filter((graph) => matches(nameOf(graph)));
  return named.length ? named : graphs;
}

/**
 * Bounds such as `>1M` limit the parameter count. The other words must all be found in one layer,
 * in one graph's name, or among the layer kinds.
 */
export function matchesGroup(filter: string, group: ModelGroup, graphNames: string[]): boolean {
  const { parameters, layers, layer_kinds, fingerprint } = group;
  const withinBounds = [...filter.matchAll(BOUND)].every(([, sign, digits, unit]) => {
    const bound = Number(digits) * (UNITS.get(unit.toLowerCase()) ?? 1);
    return parameters !== null && (sign === ">" ? parameters >= bound : parameters <= bound);
  });
  const words = wordsOf(filter);
  const matches = matcher(words);
  return (
    withinBounds &&
    (words === fingerprint ||
      [layer_kinds.join(" "), ...graphNames, ...layers].some((text) => matches(text)))
  );
}
