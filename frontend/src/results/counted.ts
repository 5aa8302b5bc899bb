/** The FLOPs and activation memory of the model on screen. A comparison has other boxes, so none. */

import type { CostDocument, Figure, Figures } from "../data/costDocument";
import type { Box } from "../data/documents";
import { shortBytes } from "../data/wording";
import type { Colouring } from "../state/address";
import { costOf, isListed, offers } from "../state/library";
import { view } from "../state/view";

const FLOP_UNITS = ["", "k", "M", "G", "T", "P"];

export const COUNTED = new Map<Colouring, keyof Figures>([
  ["FLOPs", "flops"],
  ["memory", "activations"],
]);

export const showsOneModel = () => view.mode.value === "model" && !view.raw.value;

export function shownCost(): CostDocument | null {
  const graph = view.graph.value;
  return showsOneModel() && isListed(graph) && offers(`cost/${graph}`)
    ? costOf(graph).need()
    : null;
}

export const shortFigure = ({ amount, exact }: Pick<Figure, "amount" | "exact">) =>
  exact ? amount : `≥ ${amount}`;

/** To three digits: "1.44 M", "20 G". */
export function shortFlops(count: number): string {
  const power = Math.min(FLOP_UNITS.length - 1, Math.floor(Math.log10(Math.max(1, count)) / 3));
  return `${Number((count / 1000 ** power).toPrecision(3))} ${FLOP_UNITS[power]}`.trim();
}

export function countedMeasure({ boxes }: CostDocument, field: keyof Figures) {
  const known = Object.entries(boxes)
    .map(([box, figures]) => [Number(box), figures[field]] as const)
    .filter(([, figure]) => figure.at_least > 0);
  const text = field === "flops" ? shortFlops : shortBytes;
  return {
    byBox: new Map(known.map(([box, figure]) => [box, figure.at_least])),
    figures: new Map(known.map(([box, figure]) => [box, shortFigure(figure)])),
    text,
    bound: text,
  };
}

/** The innermost boxes by their FLOPs. One in a repeat is summed over the steps. */
export function costliest(cost: CostDocument, boxes: Box[]) {
  const frames = new Set(boxes.map(({ parent }) => parent));
  const sums = new Map<number, { id: number; count: number; at_least: number; exact: boolean }>();
  for (const [key, { flops }] of Object.entries(cost.boxes)) {
    let id = Number(key);
    if (frames.has(id) || !flops.at_least) continue;
    for (let twin = boxes[id].twin; twin !== null; twin = boxes[id].twin) id = twin;
    const sum = sums.get(id) ?? { id, count: 0, at_least: 0, exact: true };
    sums.set(id, {
      id,
      count: sum.count + 1,
      at_least: sum.at_least + flops.at_least,
      exact: sum.exact && flops.exact,
    });
  }
  return [...sums.values()].sort((a, b) => b.at_least - a.at_least);
}
