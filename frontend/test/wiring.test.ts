/** Inputs, outputs, shapes and Trace against the op graph, with random boxes open. */

import { expect, test } from "vitest";
import { reach } from "../src/data/collections";
import { modelDiagram } from "../src/diagram/diagram";
import { CLOSED, withOpen, withRevealed, withShown } from "../src/diagram/folding";
import { linksOf } from "../src/diagram/links";
import { neighboursOf } from "../src/diagram/neighbours";
import { Ops } from "../src/diagram/ops";
import { appearanceOf, contains, opsOn, type Place } from "../src/diagram/place";
import { traceFrom } from "../src/diagram/trace";
import { layOut } from "../src/layout/drawing";
import { ALL_OPEN, linksIn, modelOf, opsOf, placeAt, sceneOf, seeded } from "./models";

/** Scopes, a repeat of five steps and a loop, with random skips. Each box is a chain of two ops. */
function randomView(seed: number) {
  const below = seeded(seed);
  const steps = [0, 1, 2, 3, 4].map((step) => `r/s${step}`);
  const inSteps = steps.flatMap((step) => [`${step}/a`, `${step}/b`]);
  const leaves = ["x", "p/a", "p/q/a", "p/q/b", ...inSteps, "l/a", "l/b", "l/c", "u", "v"];
  const pairs = new Set(["p/q/b>r/s0/a", "l/a>l/b", "l/c^l/a"]);
  for (const [at, leaf] of leaves.entries()) {
    if (inSteps.includes(leaves[at - 1]) && inSteps.includes(leaf))
      pairs.add(`${leaves[at - 1]}>${leaf}`);
    else
      for (let count = at && below(3); count > 0; count--)
        pairs.add(`${leaves[below(at)]}>${leaf}`);
  }
  const frames = ["p", "p/q", "r:repeat", ...steps.map((step) => `${step}:step`), "l:loop"];
  const model = modelOf([...frames, ...leaves], [...pairs]);
  for (const edge of model.edges) edge.shape = edge.read_shape = `?×${edge.source}`;
  const ends = [...pairs].map((pair) => pair.split(/[>^]/));
  const ops = new Ops(
    opsOf(
      leaves.flatMap((leaf, at): [string, number, ...string[]][] => [
        [
          `${leaf}/in`,
          frames.length + at,
          ...ends.flatMap(([a, b]) => (b === leaf ? `${a}/out` : [])),
        ],
        [`${leaf}/out`, frames.length + at, `${leaf}/in`],
      ]),
    ),
  );
  const diagram = modelDiagram(model, ops, false);
  let folding = withShown(CLOSED, placeAt(diagram, "r"), 2);
  for (const place of diagram.places) folding = withOpen(folding, place, below(3) > 0);
  const opsIn = (place: Place) =>
    place.members
      ? opsOn(place.members, 0)
      : [...ops.boxes.keys()].filter((op) => contains(place, diagram.places[ops.boxes[op]]));
  const { inputs } = ops.document;
  const readers = (op: number) => [...inputs.keys()].filter((at) => inputs[at].includes(op));
  return {
    scene: sceneOf(diagram, folding),
    ops,
    opsIn,
    sources: (op: number) => inputs[op],
    readers,
  };
}

const seeds = Array.from({ length: 30 }, (_, seed) => seed);

test.each(seeds)("graph %i: the neighbours of each box are those of its ops", (seed) => {
  const { scene, ops, opsIn, sources, readers } = randomView(seed);
  for (const { place } of scene.items.slice(1).filter((item) => !item.place.members)) {
    const own = opsIn(place);
    for (const [direction, next] of [
      ["inputs", sources],
      ["outputs", readers],
    ] as const) {
      const beyond = own.flatMap(next).filter((op) => !own.includes(op));
      const found = neighboursOf(scene, place, 0, direction);
      const held = found.map((neighbour) =>
        opsIn(neighbour.place).filter((op) => beyond.includes(op)),
      );
      expect(new Set(held.flat())).toEqual(new Set(beyond));
      for (const [at, { place: other, shapes }] of found.entries()) {
        const makers =
          direction === "inputs"
            ? held[at]
            : held[at].flatMap(sources).filter((op) => own.includes(op));
        expect(contains(other, place) || !held[at].length).toBe(false);
        expect(new Set(shapes)).toEqual(new Set(makers.map((op) => `?×${ops.boxes[op]}`)));
      }
    }
  }
});

test.each(seeds)("graph %i: a trace lights exactly what the ops reach", (seed) => {
  const { scene, opsIn, sources, readers } = randomView(seed);
  const links = linksOf(scene);
  const closed = scene.items.filter(({ children }) => !children.length);
  for (const { place } of closed) {
    const reached = new Set([...reach(opsIn(place), sources), ...reach(opsIn(place), readers)]);
    const { items } = traceFrom(scene, place, links);
    const keys = (list: typeof closed) => list.map((item) => item.place.key);
    expect(keys(closed.filter((item) => items.has(item)))).toEqual(
      keys(closed.filter((item) => opsIn(item.place).some((op) => reached.has(op)))),
    );
  }
});

function stack(edges: string[]) {
  const steps = [0, 1, 2].flatMap((step) => [`r/s${step}:step`, `r/s${step}/a`, `r/s${step}/b`]);
  const inner = [0, 1, 2].map((step) => `r/s${step}/a>r/s${step}/b`);
  return modelOf(["x", "mask:input", "r:repeat", ...steps], [...edges, ...inner, "x>r/s0/a"]);
}

test("a middle step names the steps beside it", () => {
  const model = stack(["r/s0/b>r/s1/a", "r/s1/b>r/s2/a"]);
  for (const box of model.boxes) box.title ||= box.path;
  const diagram = modelDiagram(model, null, false);
  const step = placeAt(diagram, "r/s1");
  const scene = sceneOf(diagram, withRevealed(ALL_OPEN, diagram, step));
  const names = (["inputs", "outputs"] as const).map((direction) =>
    neighboursOf(scene, step, 0, direction).map(({ place }) => appearanceOf(place).path),
  );
  expect(names).toEqual([["r/s0"], ["r/s2"]]);
});

test("carried state returns to the step on screen, or to the cell itself", () => {
  const model = stack(["r/s0/b>r/s1/a", "r/s1/b>r/s2/a", "r/s0/b>r/s1/b", "r/s1/b>r/s2/b"]);
  for (const edge of model.edges.slice(0, 4)) edge.carried = true;
  const scene = sceneOf(modelDiagram(model, null, false));
  expect(linksIn(scene)).toContain("r/s0/b>r/s0/a");
  const cells = layOut(scene).boxes.filter(({ state }) => state);
  expect(cells.map(({ item, state }) => [appearanceOf(item.place).path, state])).toEqual([
    ["r/s0/b", ["?×8"]],
  ]);
});

test("a side input is a stub inside its reader's frame, and no edge", () => {
  const model = stack(["mask>r/s0/b"]);
  model.edges[0].stub = "always";
  const { boxes, edges } = layOut(sceneOf(modelDiagram(model, null, false)));
  const [reader] = boxes.filter(({ stubs }) => stubs.length);
  const [frame, [stub]] = [boxes[reader.item.parent?.id ?? 0], reader.stubs];
  expect([appearanceOf(reader.item.place).path, stub.text, edges.length]).toEqual([
    "r/s0/b",
    "mask",
    2,
  ]);
  expect(reader.x + stub.x + stub.width).toBeLessThan(frame.x + frame.width);
});
