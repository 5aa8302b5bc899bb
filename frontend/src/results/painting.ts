/** Colours the boxes by what was measured of them, and gives each its figure. */

import { computed } from "@preact/signals";
import { type Painter, painter, SIZE_COLOURS } from "../canvas/colours";
import { shortBytes } from "../data/wording";
import type { Drawing } from "../layout/drawing";
import { COLOURINGS, type Colouring } from "../state/address";
import { view } from "../state/view";
import { COUNTED, countedMeasure, shownCost, showsOneModel } from "./counted";
import { shownProfile, shownTraining, timeText, totalOf } from "./measures";
import { bandStarts, tickText, valueText } from "./scales";

interface Measure {
  byBox: Map<number, number | null>;
  text(value: number): string;
  /** For the round numbers of the legend. */
  bound(value: number): string;
  /** Where a box's figure says more than its value. */
  figures?: Map<number, string>;
}

const NOT_FINITE = { name: "not finite", colour: "#8b4ff0", figure: "NaN" };

const measures = computed(() => {
  const found = new Map<Colouring, Measure>();
  for (const { box, quantity, size } of shownTraining()?.sizes ?? []) {
    const text = (value: number) => `rms ${valueText(value, 2)}`;
    const measure = found.get(quantity) ?? { byBox: new Map(), text, bound: tickText };
    found.set(quantity, measure);
    measure.byBox.set(box, size);
  }
  const costs = shownProfile()?.boxes ?? [];
  for (const [colouring, field, text] of [
    ["time", "micros", timeText],
    ["allocation", "allocated_bytes", shortBytes],
  ] as const) {
    const totals = costs.map((cost) => [cost.box, totalOf(cost, field)] as const);
    const byBox = new Map(totals.filter(([, total]) => total > 0));
    if (byBox.size) found.set(colouring, { byBox, text, bound: text });
  }
  const counted = COUNTED.get(view.colour.value);
  const cost = counted && shownCost();
  if (cost) found.set(view.colour.value, countedMeasure(cost, counted));
  return found;
});

const MEASURED = new Set<Colouring>(["weights", "gradients", "activations", "time", "allocation"]);

export const offeredColourings = () =>
  COLOURINGS.filter((each) =>
    COUNTED.has(each) ? showsOneModel() : !MEASURED.has(each) || measures.value.has(each),
  );

/** A measure that this run lacks gives way to the first colouring, and is kept for the next run. */
export const shownColouring = computed(() =>
  offeredColourings().includes(view.colour.value) ? view.colour.value : COLOURINGS[0],
);

export const shownMeasure = computed(() => measures.value.get(shownColouring.value));

export function shownPainter(drawing: Drawing): Painter {
  const measure = shownMeasure.value;
  if (!measure)
    return COUNTED.has(shownColouring.value) ? () => null : painter(shownColouring.value, drawing);
  const starts = bandStarts([...measure.byBox.values()], SIZE_COLOURS.length - 1);
  return ({ box }) => {
    const value = box === null ? undefined : measure.byBox.get(box);
    if (value === undefined) return null;
    if (value === null) return NOT_FINITE;
    const band = starts.filter((start) => value >= start).length;
    const name = band ? `${measure.bound(starts[band - 1])}+` : `under ${measure.bound(starts[0])}`;
    const figure = measure.figures?.get(box ?? -1) ?? measure.text(value);
    return { name, colour: SIZE_COLOURS[band], figure };
  };
}
