/** Which modes there are to choose from, and what each starts with. */

import { idOf, withScope } from "../data/graphs";
import { commonPrefixLength } from "../data/wording";
import { MODES, type Mode } from "./address";
import { graphs, isListed, modelOf, nameOf, offeredPairs, offers } from "./library";
import { go, view } from "./view";

export function offeredModes(): Mode[] {
  return MODES.filter((mode) => {
    if (mode === "compare") return offeredPairs()?.length !== 0;
    return mode !== "runs" || (offers("sweep/-/-") && graphs.value.length > 1);
  });
}

export function setMode(mode: Mode): void {
  go(mode === "compare" ? { mode, ...pairWith(view.graph.value, view.other.value) } : { mode });
}

/** The pair to compare that is closest to the one asked for. */
export function pairWith(graph: string, other: string): { graph: string; other: string } {
  const pairs = offeredPairs();
  if (pairs?.length) {
    const [a, b] =
      pairs.find((pair) => pair[0] === graph && pair[1] === other) ??
      pairs.find((pair) => pair[0] === graph) ??
      pairs.find((pair) => pair[1] === graph) ??
      pairs[0];
    return { graph: a, other: b };
  }
  if (isListed(other) && other !== graph) return { graph, other };
  const at = graphs.value.findIndex(({ id }) => id === idOf(graph));
  const rest = [...graphs.value.slice(at + 1), ...graphs.value.slice(0, Math.max(0, at)).reverse()];
  // An edited run is usually named after its original.
  const likeness = ({ id }: { id: string }) => commonPrefixLength(nameOf(id), nameOf(graph));
  const [likest] = rest
    .filter(({ preferred }) => preferred)
    .sort((a, b) => likeness(b) - likeness(a));
  const next = likest ?? rest[0];
  if (next) return { graph, other: next.id };
  const model = modelOf(idOf(graph)).loaded.value;
  const [first, second] = model?.copy_pairs[0] ?? model?.copies ?? [];
  return second
    ? { graph: withScope(graph, first), other: withScope(graph, second) }
    : { graph, other: graph };
}
