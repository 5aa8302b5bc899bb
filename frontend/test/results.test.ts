import { expect, test } from "vitest";
import type { SweepRow } from "../src/data/resultDocuments";
import { runFilter } from "../src/results/filter";
import { linearScale, logScale, pathOf, usualExtent, valueText } from "../src/results/scales";

const row: SweepRow = {
  runs: ["baseline", "lstm_again", "trial_7"].map((name) => ({ graph: name, name, best: null })),
  is_baseline: false,
  same_model: false,
  like: "",
  edit: "gelu → relu",
  hparams: ["lr 0.1 → 0.5"],
  findings: [{ kind: "not-finite", message: "out: weights", layers: [], step: 1 }],
  fingerprint: "sv1-2659d3d255dafb51",
  layer_kinds: ["dense", "embedding", "recurrent"],
  layers: ["words: Embedding 9000×64", "cell: LSTM 300", "dense_30: Conv 3×3, 10"],
  parameters: 200_000,
  least_parameters: 200_000,
  parameters_text: "",
  flops: null,
  score: null,
};

test.each([
  ["", 3],
  ["lstm", 3],
  ["again", 1],
  ["lstm again", 1],
  ["trial 7", 1],
  ["lstm 300", 3],
  ["lstm 30", 0],
  ["conv 30", 0],
  ["lstm 10", 0],
  ["conv 3x3 10", 3],
  ["embedding 64", 3],
  ["lstm embedding", 3],
  ["lstm attention", 0],
  ["> 100,000", 3],
  [">200k", 0],
  [">=200k <0.3M dense", 3],
  ["sv1-2659", 3],
  ["2659d3", 3],
  ["d3d255", 0],
  ["lr 0.5", 3],
  ["not-finite", 3],
  ["gelu", 0],
  ["([", 0],
])("the filter %j keeps %i runs", (filter, count) => {
  expect(runFilter(filter)(row)).toHaveLength(count);
});

test("ticks are round numbers inside the extent", () => {
  expect(linearScale([0.53, 0.68], [0, 1], 4).ticks).toEqual([0.55, 0.6, 0.65]);
  expect(logScale([150, 6000], [0, 1]).ticks).toEqual([200, 500, 1000, 2000, 5000]);
  expect(linearScale([2, 2], [0, 10])(2)).toBe(5);
});

test("a run that blew up does not set the scale", () => {
  expect(usualExtent([0.53, 0.54, 0.55, 0.57, 0.58, 0.63, 0.68, 3.45])).toEqual([0.53, 0.68]);
  expect(usualExtent([1, 1, 1, 1, 9])).toEqual([1, 9]);
});

test("a curve breaks where it is not finite", () => {
  const same = linearScale([0, 1], [0, 1]);
  expect(pathOf([0, 1, 2, 3], [5, 6, null, 7], same, same).match(/[ML]/g)).toEqual(["M", "L", "M"]);
});

test("values keep four digits", () => {
  expect([0.54771, -12345.6, 2e-7, null].map((value) => valueText(value))).toEqual([
    "0.5477",
    "−12,346",
    "2.000e-7",
    "NaN",
  ]);
});
