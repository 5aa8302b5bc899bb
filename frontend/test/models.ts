/** Small documents for tests. A box is named by its path, which also gives its parent. */

import type {
  Box,
  BoxKind,
  CompareDocument,
  ModelDocument,
  OpsDocument,
} from "../src/data/documents";
import { lastSegment, scopeOf } from "../src/data/wording";
import type { Diagram } from "../src/diagram/diagram";
import { CLOSED, type Folding } from "../src/diagram/folding";
import { linksOf } from "../src/diagram/links";
import { appearanceOf, type Place } from "../src/diagram/place";
import { Scene } from "../src/diagram/scene";

/** Boxes are `path` or `path:kind`. Edges are `from>to`, or `from^to` for a back edge. */
export function modelOf(boxes: string[], edges: string[]): ModelDocument {
  const paths = boxes.map((box) => box.split(":")[0]);
  const indexOf = (path: string) => (paths.includes(path) ? paths.indexOf(path) : null);
  const box = (text: string): Box => {
    const [path, given] = text.split(":");
    const isFrame = paths.some((other) => scopeOf(other) === path);
    const kind = (given ?? (isFrame ? "scope" : "layer")) as BoxKind;
    // Steps are called s0, s1 and so on.
    const firstStep = path.replace(/^(.*\/)s[1-9]\d*(?=\/|$)/, "$1s0");
    return {
      key: path,
      parent: indexOf(scopeOf(path)),
      kind,
      title: kind === "step" ? "" : lastSegment(path),
      subtitle: "",
      note: "",
      path,
      layer: null,
      layer_kind: null,
      parameters: 0,
      op_count: 1,
      count: null,
      twin: firstStep === path ? null : indexOf(firstStep),
      device: "",
      class_name: "",
      source: "",
      dtype: "",
      frozen: false,
      symbol: "",
      state: [],
      open: isFrame,
    };
  };
  return {
    format: "",
    op_count: 0,
    parameters: 0,
    parameters_text: "",
    trainable_parameters: 0,
    boxes: boxes.map(box),
    edges: edges.map((edge) => {
      const [source, target] = edge.split(/[>^]/).map((path) => paths.indexOf(path));
      return {
        source,
        target,
        shape: "?×8",
        read_shape: "?×8",
        stub: "never",
        carried: false,
        inferred: false,
        back: edge.includes("^"),
      };
    }),
    opening: [...paths.keys()]
      .filter((index) => box(boxes[index]).open && box(boxes[index]).title)
      .map((index) => ({ boxes: [index], framed: true, needed: false, after: null })),
    layers: [],
    findings: [],
    caveats: [],
    warnings: [],
    copies: [],
    copy_pairs: [],
  };
}

/** Each op is its name, its box's index and its inputs' names. Names that end in "!" are minor. */
export function opsOf(ops: [name: string, box: number, ...inputs: string[]][]): OpsDocument {
  const names = ops.map(([name]) => name);
  const zeros = ops.map(() => 0);
  return {
    names,
    types: zeros,
    shapes: zeros,
    devices: zeros,
    texts: [""],
    inputs: ops.map(([, , ...inputs]) => inputs.map((input) => names.indexOf(input))),
    boxes: ops.map(([, box]) => box),
    minor: [...names.keys()].filter((op) => names[op].endsWith("!")),
    variables: {},
    calls: {},
  };
}

/** B is the union. A lacks the boxes in `added`; `sides` gives each edge's side. */
export function comparisonOf(
  union: ModelDocument,
  added: string[],
  sides: ("a" | "b" | "both")[],
): CompareDocument {
  const side = { boxes: union.boxes, op_boxes: [], layers: [], trainable_parameters: 0 };
  return {
    verdict: "different",
    same_layers: null,
    flops_change: "",
    flops_text: "",
    parameter_change: "",
    reason: "",
    has_unseen: false,
    caveats: [],
    a: side,
    b: side,
    boxes: union.boxes.map(({ key, parent, open }, index) => ({
      key,
      parent,
      open,
      a: added.includes(key) ? null : index,
      b: index,
      status: added.includes(key) ? "added" : "same",
    })),
    edges: union.edges.map((edge, index) => ({
      ...edge,
      side: sides[index],
      shape_b: edge.shape,
      read_shape_b: edge.read_shape,
      changed: false,
    })),
    opening: union.opening,
    changes: [],
    renames: [],
    variables: [],
    op_pairs: [],
  };
}

/** Every frame of a test's document is open in version 1. */
export const ALL_OPEN: Folding = { ...CLOSED, base: "version1" };

export const placeAt = (diagram: Diagram, path: string) => diagram.find(`box:${path}`) as Place;
export const sceneOf = (diagram: Diagram, folding: Folding = ALL_OPEN) =>
  new Scene(diagram, diagram.root, folding);
export const shownIn = (scene: Scene) =>
  scene.items.slice(1).map(({ place }) => appearanceOf(place).path);

export function linksIn(scene: Scene, side = 0): string[] {
  return linksOf(scene)
    .filter(({ strokes }) => strokes[side])
    .map(
      ({ source, target }) =>
        `${appearanceOf(source.place).path}>${appearanceOf(target.place).path}`,
    )
    .sort();
}

/** Integers below a bound, the same on every run. */
export function seeded(seed: number): (bound: number) => number {
  let state = seed * 7919 + 1;
  return (bound) => {
    state = (state * 48271) % 2147483647;
    return state % bound;
  };
}
