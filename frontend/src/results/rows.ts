/** The order of the table's rows, and where a click on one leads. */

import type { SweepRow } from "../data/resultDocuments";
import { compareNames } from "../data/wording";
import { isListed, offeredPairs } from "../state/library";
import { go } from "../state/view";

const SORT_KEYS = new Map<string, (row: SweepRow) => string | number | null | undefined>([
  ["run", ({ runs }) => runs[0].name],
  ["edit", ({ like, edit, hparams }) => [like, edit, ...hparams].join(" ")],
  ["parameters", ({ parameters }) => parameters],
  ["flops", ({ flops }) => flops],
  ["best", ({ score }) => score?.best],
  ["last", ({ score }) => score?.last],
  ["difference", ({ score }) => score?.difference],
]);

/** `order` is a column, after a "-" for largest first. The baseline stays first, and gaps last. */
export function sortedRows(rows: SweepRow[], order: string): SweepRow[] {
  const keyOf = SORT_KEYS.get(order.replace(/^-/, ""));
  if (!keyOf) return rows;
  const sign = order.startsWith("-") ? -1 : 1;
  return [...rows].sort((first, second) => {
    if (first.is_baseline || second.is_baseline) return first.is_baseline ? -1 : 1;
    const [a, b] = [keyOf(first) ?? null, keyOf(second) ?? null];
    if (a === null || b === null) return Number(a === null) - Number(b === null);
    return sign * (typeof a === "string" ? compareNames(a, String(b)) : a - Number(b));
  });
}

/** An exported file holds some pairs only, so there the baseline may give way to another graph. */
export function partnerOf(graph: string, baseline: string): string | undefined {
  if (graph === baseline || !isListed(graph)) return undefined;
  const partners = offeredPairs()?.flatMap(([a, b]) => (b === graph ? a : [])) ?? [baseline];
  return partners.includes(baseline) ? baseline : partners[0];
}

/** Opens its comparison with the baseline, or else its model. */
export function openRun(graph: string, baseline: string): void {
  const partner = partnerOf(graph, baseline);
  if (partner) go({ mode: "compare", graph: partner, other: graph });
  else if (isListed(graph)) go({ mode: "model", graph });
}
