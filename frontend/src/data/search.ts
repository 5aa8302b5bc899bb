/** Finds boxes, variables and ops by name, type or shape. */

import type { Box, Edge, OpsDocument, VariableEntry } from "./documents";
import { dotted, lastSegment, scopeOf } from "./wording";

export interface Hit {
  kind: "box" | "variable" | "op";
  index: number;
  name: string;
  scope: string;
  /** Its kind or type, and its shape. */
  detail: string;
}

export interface Searchable {
  boxes: Box[];
  edges: Pick<Edge, "source" | "shape">[];
  variables: VariableEntry[];
  ops: OpsDocument | null;
}

export interface Matches {
  boxes: number[];
  variables: number[];
  ops: number[];
}

/** Reads `3x3`, `3, 3`, `[3,3]` and `(None, 3)` as the shapes `3×3` and `?×3`. */
function searchTerms(query: string): string[] {
  const text = query.trim().toLowerCase();
  const sizes = text.replace(/^[[(]|,?[\])]$/g, "").split(/\s*[x×,]\s*/);
  const isShape = sizes.length > 1 && sizes.every((size) => /^(\d+|\?|none|-1)$/.test(size));
  if (!isShape) return text.split(/\s+/).filter(Boolean);
  return [sizes.map((size) => (/^\d/.test(size) ? size : "?")).join("×")];
}

/** Whether every term is in one of the texts. A size that is typed with "x" also matches "×". */
export function matcher(query: string): (...texts: string[]) => boolean {
  const patterns = searchTerms(query).map(
    (term) =>
      new RegExp(
        term.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&").replace(/(?<=\d)[x×](?=\d)/g, "[x×]"),
        "i",
      ),
  );
  return (...texts) => patterns.every((pattern) => texts.some((text) => pattern.test(text)));
}

export function search(query: string, { boxes, edges, variables, ops }: Searchable): Matches {
  const matches = matcher(query);
  const where = <T>(list: T[], test: (value: T, index: number) => boolean) =>
    [...list.keys()].filter((index) => test(list[index], index));
  const shapes = new Map(edges.map(({ source, shape }) => [source, shape]));
  return {
    boxes: where(
      boxes,
      (box, index) =>
        box.title !== "" &&
        matches(box.title, box.path, box.subtitle, box.layer_kind ?? "", shapes.get(index) ?? ""),
    ),
    variables: where(variables, ({ name, shape }) => matches(name, shape)),
    ops: ops
      ? where(ops.names, (name, op) =>
          matches(name, ops.texts[ops.types[op]], ops.texts[ops.shapes[op]]),
        )
      : [],
  };
}

/** Up to `limit` hits of each kind. Those whose own name matches come first, and the model's ops before set-aside ones. */
export function bestHits(
  query: string,
  found: Matches,
  { boxes, variables, ops }: Searchable,
  limit: number,
): Hit[] {
  const matches = matcher(query);
  const best = (indices: number[], rank: (index: number) => number) =>
    indices
      .map((index) => [rank(index), index])
      .sort((a, b) => a[0] - b[0])
      .slice(0, limit)
      .map(([, index]) => index);
  const named = (kind: Hit["kind"], index: number, name: string, detail: string): Hit => ({
    kind,
    index,
    name: lastSegment(name),
    scope: scopeOf(name),
    detail,
  });
  const boxHits = best(
    found.boxes,
    (index) => Number(!matches(boxes[index].title)) + 2 * Number(boxes[index].twin !== null),
  ).map((index) => {
    const { title, path, subtitle, parent } = boxes[index];
    const around = parent === null ? "" : boxes[parent].path || boxes[parent].title;
    return { ...named("box", index, path, subtitle), name: title, scope: scopeOf(path) || around };
  });
  const variableHits = best(found.variables, (index) =>
    Number(variables[index].role === "slot"),
  ).map((index) => named("variable", index, variables[index].name, variables[index].shape));
  if (!ops) return [...boxHits, ...variableHits];
  const opRank = (op: number) =>
    Number(!matches(lastSegment(ops.names[op]), ops.texts[ops.types[op]])) +
    2 * Number(boxes[ops.boxes[op]].kind === "aside");
  const opHits = best(found.ops, opRank).map((op) =>
    named("op", op, ops.names[op], dotted(ops.texts[ops.types[op]], ops.texts[ops.shapes[op]])),
  );
  return [...boxHits, ...variableHits, ...opHits];
}
