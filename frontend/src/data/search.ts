/** Finds boxes, variables and ops by name, type, class, source line or shape. */

import { groupBy } from "./collections";
import type { Box, Edge, LayerEntry, OpsDocument, VariableEntry } from "./documents";
import { matcher } from "./query";
import { compareNames, dotted, lastSegment, scopeOf } from "./wording";

export { matcher };

export interface Hit {
  kind: "box" | "variable" | "op";
  index: number;
  name: string;
  scope: string;
  /** Its kind or type, and its shape. */
  detail: string;
  /** How many matches it stands for: itself, and its equals in the other steps of a repeat. */
  count: number;
}

export interface Searchable {
  boxes: Box[];
  edges: Pick<Edge, "source" | "shape">[];
  layers: LayerEntry[];
  variables: VariableEntry[];
  ops: OpsDocument | null;
}

export interface Matches {
  boxes: number[];
  variables: number[];
  ops: number[];
}

/** One letter can match every op of a large graph, and nobody reads so far down. */
const MOST_OPS_GROUPED = 20_000;

export function search(query: string, { boxes, edges, variables, ops }: Searchable): Matches {
  const matches = matcher(query);
  const where = <T>(list: T[], test: (value: T, index: number) => boolean) =>
    [...list.keys()].filter((index) => test(list[index], index));
  const leaving = groupBy(edges, ({ source }) => source);
  return {
    boxes: where(boxes, ({ title, path, subtitle, layer_kind, class_name, source }, index) => {
      const shapes = leaving.get(index)?.map(({ shape }) => shape) ?? [];
      return (
        title !== "" &&
        matches(title, path, subtitle, layer_kind ?? "", class_name, source, ...shapes)
      );
    }),
    variables: where(variables, ({ name, shape }) => matches(name, shape)),
    ops: ops
      ? where(ops.names, (name, op) =>
          matches(name, ops.texts[ops.types[op]], ops.texts[ops.shapes[op]]),
        )
      : [],
  };
}

/** Up to `limit` hits of each kind. Those whose own name matches come first, and the model's ops before set-aside ones. */
export function bestHits(query: string, found: Matches, within: Searchable, limit: number): Hit[] {
  const { boxes, layers, variables, ops } = within;
  const matches = matcher(query);
  const ranked = (indices: number[], rank: (index: number) => number) =>
    [...groupBy(indices, rank)].sort(([a], [b]) => a - b).flatMap(([, equal]) => equal);
  const located = (
    kind: Hit["kind"],
    index: number,
    path: string,
    detail: string,
    box: number,
  ) => ({
    hit: { kind, index, name: lastSegment(path), scope: scopeOf(path), detail, count: 1 },
    box,
  });

  const boxHits = ranked(found.boxes, (index) => Number(!matches(boxes[index].title))).map(
    (index) => {
      const { title, path, subtitle, parent } = boxes[index];
      const around = parent === null ? "" : boxes[parent].path || boxes[parent].title;
      const { hit } = located("box", index, path, subtitle, index);
      return { hit: { ...hit, name: title, scope: hit.scope || around }, box: index };
    },
  );
  const byName = found.variables.toSorted((a, b) =>
    compareNames(variables[a].name, variables[b].name),
  );
  const variableHits = ranked(byName, (index) => Number(variables[index].role === "slot")).map(
    (index) => {
      const { name, shape, slot_of } = variables[index];
      const [layer] = variables[slot_of ?? index].layers;
      return located("variable", index, name, shape, layers[layer]?.boxes[0] ?? -1);
    },
  );
  const opHits = (ops: OpsDocument) => {
    const rank = (op: number) =>
      Number(!matches(lastSegment(ops.names[op]), ops.texts[ops.types[op]])) +
      2 * Number(boxes[ops.boxes[op]].kind === "aside");
    return ranked(found.ops, rank)
      .slice(0, MOST_OPS_GROUPED)
      .map((op) => {
        const detail = dotted(ops.texts[ops.types[op]], ops.texts[ops.shapes[op]]);
        return located("op", op, ops.names[op], detail, ops.boxes[op]);
      });
  };
  return [boxHits, variableHits, ops ? opHits(ops) : []].flatMap((hits) =>
    oncePerRepeat(hits, boxes).slice(0, limit),
  );
}

/** Joins the hits that are the same thing in different steps. Two like ops in one box stay two. */
function oncePerRepeat(hits: { hit: Hit; box: number }[], boxes: Box[]): Hit[] {
  const seen = new Map<string, number>();
  const rows = groupBy(hits, ({ hit, box }) => {
    const likeness = `${hit.name.replace(/[_.]?\d+/g, "")}\n${hit.detail}`;
    const nth = (seen.get(`${box} ${likeness}`) ?? 0) + 1;
    seen.set(`${box} ${likeness}`, nth);
    let first = box;
    while (boxes[first]?.twin != null) first = boxes[first].twin as number;
    return `${first} ${nth} ${likeness}`;
  });
  return [...rows.values()].map((equal) => ({ ...equal[0].hit, count: equal.length }));
}
