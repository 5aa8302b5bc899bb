import type { FindingEntry, ModelDocument } from "../data/documents";
import { view } from "../state/view";
import { trainingOf } from "./state";

/** What went wrong in training the model on screen, and the profiles that could not be read. */
export function trainingFindings({ layers }: ModelDocument) {
  const { findings = [], problems = [] } = trainingOf(view.graph.value) ?? {};
  const entries = findings.map(
    ({ kind, message, layers: names }): FindingEntry => ({
      kind,
      message,
      boxes: layers.flatMap(({ name, boxes }) => (names.includes(name) ? boxes : [])),
    }),
  );
  return { entries, warnings: problems.map(({ source, message }) => `${source}: ${message}`) };
}
