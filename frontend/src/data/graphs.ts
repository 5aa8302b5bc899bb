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

/** A picker at its widest shows about this many letters. */
const LONGEST_WHOLE_NAME = 32;
/** A number or a word, with the marks before it. A long one, such as a hash, is cut into pieces. */
const WORD = /[^\p{L}\d]*(?:\p{L}{1,16}|\d[\d.]{0,15}|$)/gu;

/**
 * A long name without the words that tell it from none of the others:
 * `sweep/resnet50_imagenet_lr_0.1_cosine_seed_2` may become `sweep…lr_0.1…seed_2`.
 */
export function abridged(name: string, others: Iterable<string>): string {
  if (name.length <= LONGEST_WHOLE_NAME) return name;
  const wordsOf = (text: string) => text.match(WORD)?.filter(Boolean) ?? [];
  const words = wordsOf(name);
  const kept = new Set([0]);
  const keep = (index: number) => {
    kept.add(index);
    // The word before a number usually says what it counts.
    if (/\d/.test(words[index])) kept.add(index - 1);
  };
  keep(words.length - 1);
  for (const other of others) {
    const theirs = wordsOf(other);
    const differing = words.findIndex((word, index) => word !== theirs[index]);
    if (differing >= 0) keep(differing);
  }
  const textOf = () =>
    words
      .map((word, index) => {
        if (!kept.has(index)) return kept.has(index - 1) ? "…" : "";
        return index && !kept.has(index - 1) ? word.replace(/^[^\p{L}\d]+/u, "") : word;
      })
      .join("");
  // What room is left goes to the start of the name.
  for (const [index, word] of words.entries()) {
    if (!kept.has(index) && textOf().length + word.length > LONGEST_WHOLE_NAME) break;
    kept.add(index);
  }
  return textOf();
}
