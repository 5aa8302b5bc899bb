/** Reads a query the way frameworks print names and shapes. */

type Test = (text: string) => boolean;

const SIZE = String.raw`(?:\d+|\?|none|-1)`;
/** `(None, 10)`, `[256]`, `torch.Size([3, 3])`, `shape=(10,)`. In `h[7]` the bracket is an index. */
const WHOLE_SHAPE = new RegExp(
  String.raw`(?<!\S)(?:shape=|torch\.size\(|tensorshape\()?[[(]\s*((?:${SIZE}\s*[x×,]?\s*){0,16}?)[\])][),]?(?!\S)`,
  "g",
);
/** `3x3`, `3, 3`, `?×300`. */
const SOME_SIZES = new RegExp(String.raw`(?<!\S)${SIZE}(?:\s*[x×,]\s*${SIZE})+(?!\S)`, "g");
const SHAPE_TEXT = /^[\d?×]+$/;
/** Files and frameworks differ in what they put between scopes: `h.7.attn`, `h/7/attn`, `h[7].attn`. */
const SEPARATOR = String.raw`[./[\]]+`;

/** Whether every term of the query is in one of the texts. */
export function matcher(query: string): (...texts: string[]) => boolean {
  const tests: Test[] = [];
  const taking = (testOf: (text: string) => Test) => (found: string, inside: unknown) => {
    tests.push(testOf(typeof inside === "string" ? inside : found));
    return " ";
  };
  const words = query
    .toLowerCase()
    .replace(WHOLE_SHAPE, taking(wholeShapeTest))
    .replace(SOME_SIZES, taking(sizesTest));
  tests.push(...words.split(/\s+/).filter(Boolean).map(wordTest));
  return (...texts) => tests.every((test) => texts.some(test));
}

function sizesIn(text: string): string[] {
  return (text.match(new RegExp(SIZE, "g")) ?? []).map((size) => (/^\d/.test(size) ? size : "?"));
}

const escaped = (text: string) => text.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");

function testFor(pattern: string): Test {
  const compiled = new RegExp(pattern, "i");
  return (text) => compiled.test(text);
}

function wholeShapeTest(text: string): Test {
  const sizes = sizesIn(text);
  // A lone number in a description, as in "Dense 256", is no shape.
  if (sizes.length < 2) return (shape) => shape === (sizes[0] ?? "scalar");
  return testFor(String.raw`(?<![\d×])${sizes.map(escaped).join("×")}(?![\d×])`);
}

/** Sizes in a row, anywhere in a shape or a name: `3x3` finds 3×3×1×16 and conv_3x3, not 3×32. */
function sizesTest(text: string): Test {
  return testFor(String.raw`(?<!\d)${sizesIn(text).map(escaped).join("[x×]")}(?!\d)`);
}

function wordTest(word: string): Test {
  if (/^\d+$/.test(word))
    return (text) => (SHAPE_TEXT.test(text) ? text.split("×") : text).includes(word);
  // Quotes, a control input's "^" and a tensor's ":0" are printed with a name, but are not in it.
  const name = word.replace(/^["'^]+(?=\w)|(?<=\w)["',\]]+$/g, "");
  const [, stem, port] = /^(.+?)(:\d+)?$/.exec(name) as RegExpExecArray;
  const pattern = stem
    .split(new RegExp(SEPARATOR))
    .map((part) => escaped(part).replace(/(?<=\d)[x×](?=\d)/g, "[x×]"))
    .join(SEPARATOR);
  // `h.1` is one block, and not the start of `h.10`.
  const isIndexed = /[a-z][./[]\d+$/.test(stem);
  return testFor(pattern + (port ? `(?:${port}|$)` : isIndexed ? String.raw`(?!\d)` : ""));
}
