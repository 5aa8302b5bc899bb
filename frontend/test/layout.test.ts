import { expect, test } from "vitest";
import { scopeOf } from "../src/data/wording";
import { modelDiagram } from "../src/diagram/diagram";
import { withOpen } from "../src/diagram/folding";
import { appearanceOf, contains } from "../src/diagram/place";
import { type Drawing, type DrawnBox, layOut } from "../src/layout/drawing";
import { between, centreOf, enclose, overlap, type Point, type Rect } from "../src/layout/geometry";
import { HEADER_HEIGHT, trimOf } from "../src/layout/labels";
import { shorten, textWidth } from "../src/layout/text";
import { ALL_OPEN, modelOf, placeAt, sceneOf, seeded } from "./models";

const draw = (boxes: string[], edges: string[]) =>
  layOut(sceneOf(modelDiagram(modelOf(boxes, edges), null, false)));
const boxAt = ({ boxes }: Drawing, path: string) =>
  boxes.find(({ item }) => appearanceOf(item.place).path === path) as DrawnBox;
const shrunk = ({ x, y, width, height }: Rect) => ({
  x: x + 0.1,
  y: y + 0.1,
  width: width - 0.2,
  height: height - 0.2,
});

function randomDrawing(seed: number, size: number, edgeCount: number, frameCount: number): Drawing {
  const below = seeded(seed);
  const frames = [""];
  const nameIn = (name: string) => `${frames[below(frames.length)]}${name}${"x".repeat(below(20))}`;
  for (let index = 0; index < frameCount; index++) frames.push(`${nameIn(`f${index}`)}/`);
  const leaves = Array.from({ length: size }, (_, index) => nameIn(`b${index}`));
  const edges = Array.from(
    { length: edgeCount },
    () => `${leaves[below(size)]}${below(8) ? ">" : "^"}${leaves[below(size)]}`,
  );
  const kinds = leaves.map((leaf, index) => (index % 3 ? leaf : `${leaf}:ops`));
  return draw([...frames.slice(1).map((frame) => scopeOf(frame)), ...kinds], edges);
}

/** Every way in which a drawing misleads or cannot be read. */
function faultsOf({ boxes, edges }: Drawing): string[] {
  const faults = [];
  for (const box of boxes.slice(1)) {
    const frame = boxes[box.item.parent?.id ?? 0];
    const both = enclose([frame, box]);
    if (!(both.width <= frame.width + 0.1 && both.height <= frame.height + 0.1))
      faults.push("box leaves its frame");
    if (frame.item.children.some(({ id }) => id !== box.item.id && overlap(box, boxes[id])))
      faults.push("boxes overlap");
  }
  for (const { link, points, reversed } of edges) {
    const [upper, lower] = (reversed ? [link.target, link.source] : [link.source, link.target]).map(
      ({ id }) => boxes[id],
    );
    const touches = (point: Point, box: Rect, y: number) =>
      Math.abs(point.y - y) < 0.1 && point.x > box.x && point.x < box.x + box.width;
    if (!touches(points[0], upper, upper.y + upper.height)) faults.push("edge misses its start");
    if (!touches(points[points.length - 1], lower, lower.y)) faults.push("edge misses its end");
    const pieces = points.slice(1).map((point, index) => between(points[index], point));
    for (const box of boxes.slice(1)) {
      const isOwnFrame =
        box.form === "frame" &&
        (contains(box.item, link.source) || contains(box.item, link.target));
      const solid = isOwnFrame
        ? { ...box, width: trimOf(box.item, box.labels).titleWidth, height: HEADER_HEIGHT }
        : box;
      if (pieces.some((piece) => overlap(piece, shrunk(solid))))
        faults.push(isOwnFrame ? "edge crosses a title" : "edge crosses a box");
    }
  }
  return faults;
}

test.each(Array.from({ length: 60 }, (_, seed) => seed))(
  "random nested graph %i with cycles is drawn cleanly",
  (seed) => {
    expect(faultsOf(randomDrawing(seed, 4 + (seed % 20), seed % 35, seed % 6))).toEqual([]);
  },
);

test("a frame with too many edges to order is still drawn cleanly", () => {
  expect(faultsOf(randomDrawing(1, 60, 400, 0))).toEqual([]);
});

test("a chain is straight through lopsided frames and past skips", () => {
  const chain = [
    "x",
    "a_long_frame_title/a",
    "a_long_frame_title/b",
    "a_long_frame_title/add",
    "y",
  ];
  const edges = chain.slice(1).map((path, index) => `${chain[index]}>${path}`);
  const drawing = draw(["a_long_frame_title", ...chain], [...edges, `${chain[1]}>${chain[3]}`]);
  expect(new Set(chain.map((path) => Math.round(centreOf(boxAt(drawing, path)).x))).size).toBe(1);
});

test("parallel branches keep their author's order, with their source over the middle", () => {
  const drawing = draw(["x", "q", "k", "v", "y"], ["x>q", "x>k", "x>v", "q>y", "k>y", "v>y"]);
  const [x, q, k, v] = ["x", "q", "k", "v"].map((path) => centreOf(boxAt(drawing, path)).x);
  expect([q < k, k < v]).toEqual([true, true]);
  expect(x).toBeCloseTo(k);
});

test("an unconnected cluster stands beside the rest, and many make a block", () => {
  const beside = draw(["a", "b", "loose"], ["a>b"]);
  expect(boxAt(beside, "loose").x).toBeGreaterThan(boxAt(beside, "a").x + boxAt(beside, "a").width);
  const { width, height } = draw(
    Array.from({ length: 90 }, (_, index) => `b${index}`),
    [],
  );
  expect(Math.max(width / height, height / width)).toBeLessThan(2.5);
});

test("opening a box does not reorder its siblings", () => {
  const model = modelOf(
    ["x", "l", "l/a", "l/b", "m", "r", "y"],
    ["x>l/a", "x>l/b", "x>m", "x>r", "l/a>y", "l/b>y", "m>y", "r>y"],
  );
  const diagram = modelDiagram(model, null, false);
  const order = (open: boolean) => {
    const drawing = layOut(sceneOf(diagram, withOpen(ALL_OPEN, placeAt(diagram, "l"), open)));
    return ["l", "m", "r"].sort((a, b) => boxAt(drawing, a).x - boxAt(drawing, b).x);
  };
  expect(order(true)).toEqual(order(false));
});

test.each([0, 8, 20, 31, 45, 60])(
  "long names that differ only at letter %i stay different",
  (at) => {
    const names = ["1", "2"].map((digit) => `${"a".repeat(at)}${digit}${"b".repeat(60 - at)}`);
    const cut = names.map((name) => shorten(name, "title", 150, () => names));
    expect(cut[0]).not.toBe(cut[1]);
    expect(textWidth(cut[0], "title")).toBeLessThanOrEqual(150);
  },
);

test("an edge that passes one box does not follow a longer one around a wide frame", () => {
  const wide = ["wide/a", "wide/b", "wide/c", "wide/d", "wide/e"];
  const drawing = draw(
    ["x", "first", "wide", ...wide, "last"],
    [
      "x>first",
      "first>wide/c",
      "x>wide/c",
      "wide/c>last",
      "x>last",
      ...wide.map((box) => `x>${box}`),
    ],
  );
  const frame = boxAt(drawing, "wide");
  const entering = drawing.edges.filter(({ target }) => target.item.parent === frame.item);
  const xs = entering.flatMap(({ points }) => points.map(({ x }) => x));
  expect(xs.filter((x) => x < frame.x || x > frame.x + frame.width)).toEqual([]);
});

const isStraight = ({ points }: Drawing["edges"][number]) =>
  points.every(({ x }) => Math.abs(x - points[0].x) < 0.1);

test("a fork's edges run straight down to branches that it overlaps", () => {
  const drawing = draw(["x", "a", "b", "y"], ["x>a", "x>b", "a>y", "b>y"]);
  expect(drawing.edges.map(isStraight)).toEqual([true, true, true, true]);
  const [x, a, b] = ["x", "a", "b"].map((path) => centreOf(boxAt(drawing, path)).x);
  expect(x).toBeCloseTo((a + b) / 2);
});

function encoderAndDecoder(extraEdges: string[]): Drawing {
  const boxes = ["mask:input", "e1", "e2", "e3", "d1", "r:repeat", "r/s0:step", "r/s0/cross", "d2"];
  const edges = [
    "e3>r/s0/cross",
    "mask>r/s0/cross",
    "e1>e2",
    "e2>e3",
    "d1>r/s0/cross",
    "r/s0/cross>d2",
  ];
  const model = modelOf(boxes, [...edges, ...extraEdges]);
  [model.edges[0].stub, model.edges[1].stub] = ["across", "always"];
  return layOut(sceneOf(modelDiagram(model, null, false)));
}

test("an encoder feeds the decoder beside it by an edge, and a side input is at the top", () => {
  const drawing = encoderAndDecoder([]);
  const [last, cross] = [boxAt(drawing, "e3"), boxAt(drawing, "r/s0/cross")];
  const [{ points }] = drawing.edges.filter(({ across }) => across);
  expect([points[0].x, points[3].x]).toEqual([last.x + last.width, cross.x]);
  expect(cross.stubs.map(({ text }) => text)).toEqual(["mask"]);
  expect(["mask", "d1"].map((path) => boxAt(drawing, path).y)).toEqual(
    Array(2).fill(boxAt(drawing, "e1").y),
  );
});

test("an edge with no way across runs downwards like any other", () => {
  const drawing = encoderAndDecoder(["e3>d1"]);
  const into = drawing.edges.filter(({ target }) => target === boxAt(drawing, "r/s0/cross"));
  expect(into.map(({ across }) => across)).toEqual([false, false]);
  expect(faultsOf(drawing)).toEqual([]);
});

test("a small op grows into a bar that its branches reach straight", () => {
  const branches = ["q", "k", "v"];
  const drawing = draw(
    [...branches, "concat:ops"],
    branches.map((branch) => `${branch}>concat`),
  );
  expect(drawing.edges.map(isStraight)).toEqual([true, true, true]);
  expect(faultsOf(drawing)).toEqual([]);
});

test("branches that meet only outside their frame stay side by side", () => {
  for (let seed = 0; seed < 100; seed++) {
    const { boxes, edges } = randomDrawing(seed, 14, 16, 2);
    const spans = [
      ...boxes.filter(({ item }) => !item.children.length),
      ...edges.flatMap(({ points }) => points.map((point) => between(point, point))),
    ].sort((a, b) => a.x - b.x);
    let right = spans[0].x;
    for (const { x, width } of spans) {
      // Long titles and ports take some room of their own.
      expect(x - right, `seed ${seed}`).toBeLessThan(400);
      right = Math.max(right, x + width);
    }
  }
});

test("a frame makes room for the badge of an open frame in it", () => {
  const gap = (count: number | null) => {
    const model = modelOf(["outer", "outer/rnn:loop", "outer/rnn/cell"], []);
    model.boxes[1].count = count;
    const drawing = layOut(sceneOf(modelDiagram(model, null, false)));
    return boxAt(drawing, "outer/rnn").y - boxAt(drawing, "outer").y;
  };
  expect(gap(60)).toBeGreaterThan(gap(null));
});
