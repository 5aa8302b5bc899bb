import { describe, expect, test } from "vitest";
import { placesOfChange } from "../src/diagram/changes";
import { compareDiagram, modelDiagram, rawDiagram } from "../src/diagram/diagram";
import {
  CLOSED,
  PAGE_SIZE,
  withOpen,
  withRevealed,
  withShown,
  withUnfolded,
} from "../src/diagram/folding";
import { linksOf } from "../src/diagram/links";
import { Ops } from "../src/diagram/ops";
import { appearanceOf, type Place } from "../src/diagram/place";
import { traceFrom } from "../src/diagram/trace";
import {
  ALL_OPEN,
  comparisonOf,
  linksIn,
  modelOf,
  opsOf,
  placeAt,
  sceneOf,
  shownIn,
} from "./models";

describe("scopes", () => {
  const model = modelOf(
    ["x", "net", "net/a", "net/b", "y", "z"],
    ["x>net/a", "net/a>net/b", "net/b>y", "x>z"],
  );
  const diagram = modelDiagram(model, null, false);

  test("edges reach into an open frame, and stop at a closed one", () => {
    expect(linksIn(sceneOf(diagram))).toEqual(["net/a>net/b", "net/b>y", "x>net/a", "x>z"]);
    const closed = withOpen(ALL_OPEN, placeAt(diagram, "net"), false);
    expect(linksIn(sceneOf(diagram, closed))).toEqual(["net>y", "x>net", "x>z"]);
  });

  test("closing and reopening leaves nothing in the address", () => {
    const net = placeAt(diagram, "net");
    expect(withOpen(withOpen(ALL_OPEN, net, false), net, true).open.size).toBe(0);
  });

  test("a trace leaves out what only shares an input", () => {
    const scene = sceneOf(diagram);
    const { items } = traceFrom(scene, placeAt(diagram, "net/b"), linksOf(scene));
    expect(shownIn(scene).filter((_, index) => !items.has(scene.items[index + 1]))).toEqual(["z"]);
  });
});

describe("repeats", () => {
  const steps = [0, 1, 2].flatMap((step) => [`r/s${step}:step`, `r/s${step}/a`, `r/s${step}/b`]);
  const model = modelOf(
    ["x", "r:repeat", ...steps, "y"],
    [
      "x>r/s0/a",
      "r/s0/a>r/s0/b",
      "r/s0/b>r/s1/a",
      "r/s1/a>r/s1/b",
      "r/s1/b>r/s2/a",
      "r/s2/a>r/s2/b",
      "r/s2/b>y",
    ],
  );
  const diagram = modelDiagram(model, null, false);
  const repeat = placeAt(diagram, "r");

  test("the shown step takes the outer edges of the hidden ones, and none between steps", () => {
    const scene = sceneOf(diagram, withShown(ALL_OPEN, repeat, 1));
    expect(linksIn(scene)).toEqual(["r/s1/a>r/s1/b", "r/s1/b>y", "x>r/s1/a"]);
  });

  test("unfolding shows every edge", () => {
    expect(linksIn(sceneOf(diagram, withUnfolded(ALL_OPEN, repeat, true)))).toHaveLength(7);
  });

  test("revealing a box turns to its step", () => {
    const folding = withRevealed(ALL_OPEN, diagram, placeAt(diagram, "r/s2/b"));
    expect(shownIn(sceneOf(diagram, folding))).toEqual(["x", "r", "y", "r/s2/a", "r/s2/b"]);
  });

  test("a step past the end shows the last", () => {
    expect(shownIn(sceneOf(diagram, withShown(ALL_OPEN, repeat, 99)))).toContain("r/s2/a");
  });

  test("an edge out of a nested repeat's last step leaves the step on screen", () => {
    const inner = (outer: string) => [
      `${outer}:step`,
      `${outer}/q:repeat`,
      ...[0, 1].flatMap((step) => [`${outer}/q/s${step}:step`, `${outer}/q/s${step}/a`]),
    ];
    const nested = modelOf(
      ["r:repeat", ...inner("r/s0"), ...inner("r/s1"), "y"],
      ["r/s1/q/s1/a>y"],
    );
    expect(linksIn(sceneOf(modelDiagram(nested, null, false)))).toEqual(["r/s0/q/s0/a>y"]);
  });
});

describe("ops", () => {
  const model = modelOf(["x", "fc", "y"], ["x>fc", "fc>y"]);
  const ops = new Ops(
    opsOf([
      ["in", 0],
      ["fc/w", 1],
      ["fc/read!", 1, "fc/w"],
      ["fc/MatMul", 1, "in", "fc/read!"],
      ["fc/Relu", 1, "fc/MatMul"],
      ["out", 2, "fc/Relu"],
    ]),
  );
  const opened = (plumbing: boolean, loaded: Ops | null) => {
    const diagram = modelDiagram(model, loaded, plumbing);
    return sceneOf(diagram, withOpen(ALL_OPEN, placeAt(diagram, "fc"), true));
  };

  test("edges run to single ops, and through plumbing", () => {
    expect(linksIn(opened(false, ops))).toEqual([
      "fc/MatMul>fc/Relu",
      "fc/Relu>y",
      "fc/w>fc/MatMul",
      "x>fc/MatMul",
    ]);
  });

  test("plumbing is drawn on request", () => {
    expect(linksIn(opened(true, ops))).toContain("fc/read!>fc/MatMul");
  });

  test("an open layer stays a box until its ops load", () => {
    const scene = opened(false, null);
    expect([scene.waitsForOps, shownIn(scene)]).toEqual([true, ["x", "fc", "y"]]);
  });

  test("every op of the raw graph can be revealed, a page at a time", () => {
    const odd = [
      "a",
      "a/a",
      "a/b/c",
      "a/b/d",
      "a//e",
      "a//f",
      "/g",
      "h/",
      "h/i",
      "__proto__/x",
      "__proto__/constructor",
      "",
    ];
    const names = [...odd, ...Array.from({ length: 250 }, (_, index) => `wide/op_${index}`)];
    const diagram = rawDiagram(model, new Ops(opsOf(names.map((name) => [name, 0]))));
    for (const [op, name] of names.entries()) {
      const place = diagram.placeOfOp(0, op) as Place;
      const scene = sceneOf(diagram, withRevealed(ALL_OPEN, diagram, place));
      expect([appearanceOf(place).path, scene.itemAt(place)?.place]).toEqual([name, place]);
      expect(scene.items.every(({ children }) => children.length <= PAGE_SIZE)).toBe(true);
    }
  });
});

describe("comparisons", () => {
  test("an edge runs through the gap that an added box leaves", () => {
    const compared = comparisonOf(
      modelOf(["a", "new", "b"], ["a>b", "a>new", "new>b"]),
      ["new"],
      ["a", "b", "b"],
    );
    const scene = sceneOf(compareDiagram(compared, null, false));
    expect([linksIn(scene, 0), linksIn(scene, 1)]).toEqual([
      ["a>new", "new>b"],
      ["a>new", "new>b"],
    ]);
  });

  test("a skip that one side lacks stays its own edge", () => {
    const compared = comparisonOf(
      modelOf(["a", "b", "c"], ["a>b", "b>c", "a>c"]),
      [],
      ["both", "both", "a"],
    );
    const scene = sceneOf(compareDiagram(compared, null, false));
    expect([linksIn(scene, 0), linksIn(scene, 1)]).toEqual([
      ["a>b", "a>c", "b>c"],
      ["a>b", "b>c"],
    ]);
  });

  test("matched ops share a place whatever their names", () => {
    const compared = { ...comparisonOf(modelOf(["fc"], []), [], []), op_pairs: [[0, 1]] };
    const sides = [
      opsOf([["old", 0]]),
      opsOf([
        ["extra", 0],
        ["new", 0],
      ]),
    ].map((ops) => new Ops(ops));
    const diagram = compareDiagram(compared, sides, false);
    const titles = diagram
      .inside(placeAt(diagram, "fc"))
      ?.map(({ appearances }) => appearances.map((appearance) => appearance?.title));
    expect(titles).toEqual([
      ["old", "new"],
      [undefined, "extra"],
    ]);
  });
});

test("an added frame stands for all that it holds, without its neighbours", () => {
  const union = modelOf(["a", "new", "new/b", "new/c"], []);
  const diagram = compareDiagram(comparisonOf(union, ["new", "new/b", "new/c"], []), null, false);
  const places = placesOfChange(diagram, { kind: "added", boxes: [0, 2, 3] });
  expect(places.map(({ key }) => key)).toEqual(["box:new"]);
});

test("a new scope around an old layer is open, so that the other side still shows the layer", () => {
  const union = modelOf(["fc", "fc/base", "fc/adapter", "new", "new/b"], []);
  const compared = comparisonOf(union, ["fc", "fc/adapter", "new", "new/b"], []);
  const scene = sceneOf(compareDiagram(compared, null, false), CLOSED);
  expect(shownIn(scene).sort()).toEqual(["fc", "fc/adapter", "fc/base", "new"]);
});

test("so is a loop that only one side has", () => {
  const compared = comparisonOf(modelOf(["rnn:loop", "rnn/cell"], []), ["rnn"], []);
  expect(shownIn(sceneOf(compareDiagram(compared, null, false), CLOSED))).toContain("rnn/cell");
});
