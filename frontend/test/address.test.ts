import { expect, test } from "vitest";
import { idOf, scopeIn, withScope } from "../src/data/graphs";
import { decodeView, encodeView, FIRST_VIEW, type View } from "../src/state/address";

test("a view survives its address, whatever its names hold", () => {
  const odd = 'box:a,b%2C&c=d+e #"<é>/__proto__';
  const view: View = {
    mode: "compare",
    graph: "one~c2NvcGU",
    other: "two",
    run: odd,
    search: odd,
    side: 1,
    hidden: ["right"],
    raw: true,
    part: odd,
    selected: odd,
    folding: {
      base: "closed",
      narrow: true,
      tight: true,
      unframed: new Set([odd]),
      open: new Map([
        [odd, true],
        ["box:shut", false],
      ]),
      shown: new Map([[odd, 3]]),
      unfolded: new Set([odd]),
    },
    change: 2,
    plumbing: true,
    trace: true,
    trees: true,
    colour: "device",
    filter: odd,
    sort: "name",
    flat: true,
    slots: true,
    models: "lstm >1M",
    baseline: "one",
    metric: "lowest:Loss/val",
    order: "-flops",
    across: "flops",
    profile: "step020",
    at: { x: -4, y: 30, zoom: 0.5 },
  };
  expect(decodeView(encodeView(view))).toEqual(view);
});

test("a stored link of version 1 keeps its meaning", () => {
  const link =
    "v=1&graph=g&select=box:fc&open=box:a,box:b/c&show=2:box:rnn&colour=parameters&at=10,20,0.900";
  const view = decodeView(link);
  expect([view.selected, [...view.folding.open.keys()], [...view.folding.shown]]).toEqual([
    "box:fc",
    ["box:a", "box:b/c"],
    [["box:rnn", 2]],
  ]);
  expect(encodeView(view)).toBe(link);
});

test.each([
  ["v=1&graph=g", "window"],
  ["v=1&graph=g&select=box:a", "version1"],
  ["graph=g&close=box:a", "version1"],
  ["v=2&graph=g&select=box:a", "window"],
  ["v=2&graph=g&open=box:a", "closed"],
  ["v=2&graph=g&fixed=1", "closed"],
])("the link %s counts what is open from the base %s", (link, base) => {
  expect(decodeView(link).folding.base).toBe(base);
});

test("a link of another version opens only its graphs", () => {
  expect(decodeView("v=3&graph=g&select=x&raw=1")).toEqual({ ...FIRST_VIEW, graph: "g" });
});

test("what cannot be read takes its default", () => {
  expect(decodeView("mode=constructor&colour=%&at=1,x,0&v=2&change=-3&__proto__=1")).toEqual(
    FIRST_VIEW,
  );
});

test("a graph's scope is unpadded URL-safe base64", () => {
  expect(withScope("id~old", "tower_é/??>")).toBe("id~dG93ZXJfw6kvPz8-");
  expect([idOf("id~dG93ZXJfw6kvPz8-"), scopeIn("id~dG93ZXJfw6kvPz8-"), scopeIn("id~*")]).toEqual([
    "id",
    "tower_é/??>",
    "",
  ]);
});
