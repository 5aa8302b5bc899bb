import { expect, test } from "vitest";
import { tangles } from "../bench/tangles";
import { boxTree } from "../src/data/boxTree";
import type { VariableEntry } from "../src/data/documents";
import { rowsOf } from "../src/data/variableTree";
import { modelDiagram } from "../src/diagram/diagram";
import { CLOSED, withRevealed } from "../src/diagram/folding";
import { placesMeant, withCurrentKeys } from "../src/diagram/olderKeys";
import { layOut } from "../src/layout/drawing";
import { fitFirstScreen, LEAST_READABLE_ZOOM } from "../src/layout/firstScreen";
import { modelOf, placeAt, sceneOf, shownIn } from "./models";

function chain(frames: string[], leaves: string[]) {
  return modelOf(
    [...frames, ...leaves],
    leaves.slice(1).map((leaf, at) => `${leaves[at]}>${leaf}`),
  );
}
const inEach = (frames: string[]) =>
  frames.flatMap((frame) => [1, 2, 3].map((at) => `${frame}/l${at}`));

test("the taller the window, the more is open, and all of it fits", () => {
  const frames = ["a", "b", "c"];
  const diagram = modelDiagram(chain(frames, inEach(frames)), null, false);
  const opened = [200, 330, 480, 700].map((height) => {
    const folding = fitFirstScreen(diagram, { width: 800, height });
    expect(layOut(sceneOf(diagram, folding)).height * LEAST_READABLE_ZOOM).toBeLessThan(height);
    return [...folding.open.keys()].join().replaceAll("box:", "");
  });
  expect(opened).toEqual(["", "a", "a,b", "a,b,c"]);
});

test("a needed frame opens in any window, and one that waits for another does not", () => {
  const model = chain(["a", "b", "c"], [...inEach(["a", "b"]), "c/only"]);
  model.opening[0].needed = true;
  model.opening[2].after = 1;
  const folding = fitFirstScreen(modelDiagram(model, null, false), { width: 800, height: 400 });
  expect([...folding.open.keys()]).toEqual(["box:a"]);
});

test("a section is a box only in a small window, and a wrapper gets its frame when revealed", () => {
  const model = chain(["w", "w/s:section"], [...inEach(["w/s"]), "w/head"]);
  Object.assign(model.opening[0], { framed: false, needed: true });
  const diagram = modelDiagram(model, null, false);
  const [small, large] = [150, 600].map((height) =>
    fitFirstScreen(diagram, { width: 800, height }),
  );
  expect(shownIn(sceneOf(diagram, small))).toEqual(["w/s", "w/head"]);
  expect(shownIn(sceneOf(diagram, large))).toEqual([...inEach(["w/s"]), "w/head"]);
  const revealed = withRevealed(large, diagram, placeAt(diagram, "w"));
  expect(shownIn(sceneOf(diagram, revealed))[0]).toBe("w");
});

test("rows move closer where that shows the inside of a block", () => {
  const steps = ["r/s0", "r/s1"];
  const model = chain(
    ["r:repeat", ...steps.map((step) => `${step}:step`)],
    ["x", ...inEach(steps), "y"],
  );
  const diagram = modelDiagram(model, null, false);
  const roomy = layOut(sceneOf(diagram)).height * LEAST_READABLE_ZOOM;
  const [short, tall] = [roomy, roomy + 20].map((height) =>
    fitFirstScreen(diagram, { width: 800, height }),
  );
  expect([short.tight, tall.tight]).toEqual([true, false]);
  expect(shownIn(sceneOf(diagram, short))).toContain("r/s0/l2");
});

test("a frame's ports take the order of what lies outside it", () => {
  const edges = ["x>a", "x>b", "a>f/q", "b>f/p", "f/p>y", "f/q>z", "b>y", "a>z"];
  const model = modelOf(["x", "a", "b", "f", "f/p", "f/q", "y", "z"], edges);
  const drawing = layOut(sceneOf(modelDiagram(model, null, false)));
  expect(tangles(drawing.edges.map(({ points }) => points)).crossings).toBe(0);
});

test("two lines that cross count once, and lines that fork do not", () => {
  const line = (from: number, to: number) => [
    { x: from, y: 0 },
    { x: to, y: 40 },
  ];
  expect(tangles([line(0, 90), line(70, 0), line(0, 0)])).toEqual({ crossings: 1, bends: 2 });
});

test("a stored link finds the boxes of a range that is now cut elsewhere", () => {
  const model = chain(["a", "b", "c"], ["a/n1", "a/n2", "b/n3", "b/n4", "c/n5"]);
  model.boxes[3].key = "ops:leaky relu";
  const diagram = modelDiagram(model, null, false);
  const stored = { ...CLOSED, open: new Map([["box:scope:n2 … n3", true]]) };
  expect(shownIn(sceneOf(diagram, withCurrentKeys(stored, diagram))).slice(3)).toEqual([
    "a/n1",
    "a/n2",
    "b/n3",
    "b/n4",
  ]);
  expect(placesMeant(diagram, "box:ops:leakyrelu")).toEqual([diagram.places[3]]);
  expect(placesMeant(diagram, "box:scope:gone")).toEqual([]);
});

test("the scope tree has one step of a repeat, and the variables that no layer uses", () => {
  const steps = [0, 1, 2].flatMap((step) => [`r/s${step}:step`, `r/s${step}/fc`]);
  const model = modelOf(["r:repeat", ...steps], []);
  for (const box of model.boxes) box.parameters = 10;
  Object.assign(model.boxes[0], { parameters: 30, count: 3 });
  model.layers = [2, 4, 6].map((box, at) => ({
    name: "",
    kind: "",
    form: "",
    parameters: 10,
    site_count: 1,
    boxes: [box],
    variables: [at],
  }));
  const variables = ["h0/fc/w", "h1/fc/w", "h2/fc/w", "step"].map(
    (name) =>
      ({ name, path: name.split("/"), shape: "2×5", role: "trainable", size: 10 }) as VariableEntry,
  );
  const tree = boxTree(model, variables);
  expect(rowsOf(tree.root).map((row) => `${row.name} ${tree.figureOf(row)}`)).toEqual([
    "r 3 × 10",
    "fc 10",
    "w 2×5",
    "other variables 10",
    "step 2×5",
  ]);
  expect(tree.branchOf(6)?.name).toBe("fc");
});

test("a comparison closes a needed frame to be whole, unless one box would be all that is left", () => {
  const openIn = (after: string[]) => {
    const model = chain(["a"], [...inEach(["a"]), ...after]);
    model.opening[0].needed = true;
    const diagram = modelDiagram(model, null, false);
    Object.assign(diagram, { sides: [...diagram.sides, ...diagram.sides] });
    return [...fitFirstScreen(diagram, { width: 800, height: 150 }).open.keys()];
  };
  expect([openIn(["head"]), openIn([])]).toEqual([[], ["box:a"]]);
});
