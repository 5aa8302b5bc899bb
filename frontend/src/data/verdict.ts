/** A comparison in words, for the list of changes and for pictures. */

import type { ChangeEntry, CompareDocument } from "./documents";
import { counted, dotted } from "./wording";

const VERDICTS = new Map([
  ["identical", "Identical graphs"],
  ["same-model", "Same model"],
  ["different", "Different models"],
  ["undecided", "Undecided"],
]);
const SIGNS = new Map([
  ["added", "+"],
  ["removed", "−"],
]);

export function verdictOf({ verdict, same_layers, has_unseen }: CompareDocument): string {
  if (typeof same_layers === "boolean") return same_layers ? "Same layers" : "Different layers";
  const isQualified = has_unseen && (verdict === "same-model" || verdict === "identical");
  return `${VERDICTS.get(verdict) ?? verdict}${isQualified ? ", as far as the files tell" : ""}`;
}

export const signOf = ({ kind }: ChangeEntry) => SIGNS.get(kind) ?? "~";
export const notesOf = ({ reason, caveats }: CompareDocument) =>
  [reason, ...caveats].filter(Boolean);

/** "2 changes · +2,752 trainable parameters" */
export function tallyOf(comparison: CompareDocument): string {
  const count = comparison.changes.filter(({ part }) => part === "model").length;
  return dotted(
    count > 0 && counted(count, "change"),
    comparison.parameter_change,
    comparison.flops_change,
  );
}
