import { expect, test } from "vitest";
import { rawDiagram } from "../src/diagram/diagram";
import { UNTOUCHED, withRevealed } from "../src/diagram/folding";
import { Ops } from "../src/diagram/ops";
import { appearanceOf, type Place } from "../src/diagram/place";
import { modelOf, opsOf, sceneOf, shownIn } from "./models";

const NUMBERS = Array.from({ length: 30 }, (_, index) => index + 1);

/** Each op is its name and its inputs' names. */
function rawGraph(ops: string[][]) {
  const document = opsOf(ops.map(([name, ...inputs]) => [name, 0, ...inputs]));
  const diagram = rawDiagram(modelOf([], []), new Ops(document));
  return {
    diagram,
    titles: sceneOf(diagram).root.children.map(({ place }) => appearanceOf(place).title),
  };
}

test("numbered ops that read the same source are one box, which opens to each", () => {
  const { diagram, titles } = rawGraph([
    ["x"],
    ["y"],
    ...NUMBERS.map((number) => [`AddN_${number}`, "x"]),
    ["AddN_31", "y"],
  ]);
  expect(titles).toEqual(["x", "y", "AddN_1 … AddN_30", "AddN_31"]);
  const revealed = withRevealed(UNTOUCHED, diagram, diagram.placeOfOp(0, 8) as Place);
  expect(shownIn(sceneOf(diagram, revealed))).toContain("AddN_7");
});

test("numbered name scopes form a series too", () => {
  const { titles } = rawGraph([
    ["x"],
    ...NUMBERS.flatMap((number) => [
      [`tower${number}/a`, "x"],
      [`tower${number}/b`, `tower${number}/a`],
    ]),
  ]);
  expect(titles).toEqual(["x", "tower1 … tower30"]);
});

test("a chain of numbered ops stays a chain", () => {
  const { titles } = rawGraph([
    ["Relu_0"],
    ...NUMBERS.flatMap((number) => [
      [`Add_${number}`, `Relu_${number - 1}`],
      [`Relu_${number}`, `Add_${number}`],
    ]),
  ]);
  expect(titles).toHaveLength(61);
});
