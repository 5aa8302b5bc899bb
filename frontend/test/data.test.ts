import { expect, test } from "vitest";
import { csvOf } from "../src/data/csv";
import { abridged } from "../src/data/graphs";
import { Resource } from "../src/data/resource";
import { matcher } from "../src/data/search";
import { tiesOf } from "../src/data/ties";
import { differsAtEnd, rowsOf, totalsOf, treeOf } from "../src/data/variableTree";
import { commonScope, fullCount, shortCount } from "../src/data/wording";

test("counts read as they do in the terminal", () => {
  expect([650, 999, 3948, 9950, 421200, 999600, 5292420, null].map(shortCount)).toEqual([
    "650",
    "999",
    "3.9 k",
    "10 k",
    "421 k",
    "1.0 M",
    "5.3 M",
    "unknown",
  ]);
  expect(fullCount(5292420)).toBe("5,292,420");
});

test("layers that use one weight are tied to each other", () => {
  const layers = [[0], [1], [0, 2]].map((variables) => ({
    name: "",
    kind: "",
    form: "",
    parameters: 0,
    site_count: 1,
    boxes: [],
    variables,
  }));
  expect([...tiesOf(layers)]).toEqual([
    [0, [2]],
    [2, [0]],
  ]);
});

test("a common scope ends at a slash", () => {
  expect([
    commonScope(["net/dense/w", "net/dense_1/w"]),
    commonScope(["a", "b"]),
    commonScope([]),
  ]).toEqual(["net/", "", ""]);
});

test.each(["?x300", "?×300", "(None, 300)", "[-1,300]", "CELL lstm"])(
  "%s finds a box by shape or by words",
  (query) => {
    expect([
      matcher(query)("word_cell", "LSTM", "?×300"),
      matcher(query)("fc", "Dense", "?×200"),
    ]).toEqual([true, false]);
  },
);

test("a size finds a name that spells it with x", () => {
  expect(matcher("3x3")("Conv2d_1a_3x3")).toBe(true);
});

test("a query is text, not a pattern", () => {
  expect([matcher("a.b(")("a.b(c"), matcher("a.b")("axb"), matcher("\\")("a\\b")]).toEqual([
    true,
    false,
    true,
  ]);
});

test("names stay text in a spreadsheet", () => {
  const names = ["=1+1", "@cmd", "\t-2", "007", "1/2", 'a,"b"\n', "dense/kernel"];
  expect(csvOf([[...names.map((name) => ({ name })), 5, null]])).toBe(
    `\ufeff"'=1+1","'@cmd","'\t-2","'007","'1/2","a,""b""\n","dense/kernel",5,\r\n`,
  );
});

test("a variable tree joins lone scopes, and an unknown size makes its totals unknown", () => {
  const root = treeOf([
    [0, ["net", "rnn", "w"]],
    [1, ["net", "rnn", "b"]],
    [2, ["__proto__", "w"]],
  ]);
  const totals = totalsOf(root, (index) => [6, 2, null][index]);
  expect(rowsOf(root).map((row) => [row.name, row.depth, totals.get(row)])).toEqual([
    ["net/rnn", 0, 8],
    ["w", 1, 6],
    ["b", 1, 2],
    ["__proto__", 0, null],
    ["w", 1, null],
  ]);
  expect(totals.get(root)).toBeNull();
});

test("a resource keeps its document when a refresh fails, and ignores an answer that is overtaken", async () => {
  const answers: { resolve(value: string): void; reject(error: Error): void }[] = [];
  const resource = new Resource<string>(
    () => new Promise((resolve, reject) => answers.push({ resolve, reject })),
  );
  const [slow, quick] = [resource.load(), resource.refresh()];
  answers[1].resolve("new");
  await quick;
  answers[0].resolve("old");
  await slow;
  const failing = resource.refresh();
  answers[2].reject(new Error("gone"));
  await failing;
  expect([resource.loaded.value, resource.error.value]).toEqual(["new", "gone"]);
});

test.each([
  [["conv2d_transpose_1", "conv2d_transpose_2"], true],
  [["ensemble_regularized", "candidate_regularized"], false],
  [["alone"], false],
])("the end of a name tells it from its siblings in %j: %j", (names, expected) => {
  const root = treeOf(names.map((name, index) => [index, [name]]));
  expect(differsAtEnd(root.children[0])).toBe(expected);
});

test.each([
  ["wte.weight", "gpt2/transformer/wte/weight", true],
  ["softmax/kernel:0", "softmax/kernel", true],
  ["softmax/kernel:0", "softmax/kernel/Adam", false],
  ["'h[7].attn'", "gpt2.transformer.h.7.attn", true],
  ["h.1", "gpt2.transformer.h.10", false],
  ["gpu:0", "/device:GPU:0", true],
  ["(None, 10)", "?×10", true],
  ["(None, 10)", "?×1014", false],
  ["(None, 10)", "?×10×4", false],
  ["torch.Size([24, 72])", "24×72", true],
  ["shape=(256,)", "256", true],
  ["[256]", "256", true],
  ["[256]", "?×256", false],
  ["[]", "scalar", true],
  ["3x3", "3×3×1×16", true],
  ["3x3", "3×32", false],
  ["10", "?×1014", false],
  ["10", "?×10", true],
])("%s against %s is %s", (query, text, expected) => {
  expect(matcher(query)(text)).toBe(expected);
});

test("long names keep what tells them apart, wherever it is", () => {
  const names = ["0.1", "0.01"].flatMap((rate) =>
    [1, 2, 12].map(
      (seed) => `imagenet_resnet50_lr_${rate}_cosine_with_warmup_seed_${seed}_final_run`,
    ),
  );
  const short = names.map((name) => abridged(name, names));
  expect(new Set(short).size).toBe(names.length);
  expect(short[5]).toBe("imagenet…lr_0.01…seed_12…run");
  expect(abridged("short_name", names)).toBe("short_name");
});
