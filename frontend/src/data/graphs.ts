/** A graph is referred to as `<id>`, or `<id>~<scope in base64>` for the model under a name scope. */

import { groupBy } from "./collections";
import type { CatalogGraph } from "./documents";
import { dotted } from "./wording";

export function idOf(graph: string): string {
  return graph.split("~")[0];
}

export function scopeIn(graph: string): string {
  try {
    const binary = atob((graph.split("~")[1] ?? "").replaceAll("-", "+").replaceAll("_", "/"));
    return new TextDecoder().decode(Uint8Array.from(binary, (letter) => letter.charCodeAt(0)));
  } catch {
    return "";
  }
}

export function withScope(graph: string, scope: string): string {
  if (!scope) return idOf(graph);
  const encoded = btoa(String.fromCharCode(...new TextEncoder().encode(scope)));
  return `${idOf(graph)}~${encoded.replaceAll("+", "-").replaceAll("/", "_").replaceAll("=", "")}`;
}

/** For each id, its run's name, with its own label where the run has other graphs. */
export function graphNames(graphs: CatalogGraph[]): Map<string, string> {
  const distinct = [...new Map(graphs.map((graph) => [idOf(graph.id), graph]))];
  const runs = groupBy(distinct, ([, { run }]) => run);
  const name = ({ run, label }: CatalogGraph) =>
    runs.get(run)?.length === 1 && run !== "." ? run : dotted(run !== "." && run, label) || run;
  return new Map(distinct.map(([id, graph]) => [id, name(graph)]));
}
