/** The tree of all that can be drawn for a model, its raw graph or a comparison. */

import { remember, sum } from "../data/collections";
import type {
  Box,
  CompareDocument,
  LayerEntry,
  ModelDocument,
  Opening,
  PairedBox,
  PairedEdge,
  Status,
} from "../data/documents";
import { tiesOf } from "../data/ties";
import { counted } from "../data/wording";
import { type Grouping, groupByNameScope } from "./nameScopes";
import type { Ops } from "./ops";
import {
  type Appearance,
  appearanceOf,
  type Member,
  newAppearance,
  newPlace,
  type Place,
} from "./place";

export interface DiagramSide {
  boxes: Box[];
  layers: LayerEntry[];
}

interface Content {
  sides: DiagramSide[];
  boxes: PairedBox[];
  edges: PairedEdge[];
  opening: Opening[];
  /** Null until the ops have loaded. */
  ops: Ops[] | null;
  /** Draws constants and plumbing too. */
  plumbing: boolean;
  raw?: boolean;
  opPairs?: number[][];
  /** The ops that changes name, for each side. */
  edited?: Set<number>[];
}

export class Diagram {
  readonly root: Place;
  /** The set-aside parts, which are not among the root's children. */
  readonly asides: Place[] = [];
  /** By the index that edges and changes use. */
  readonly places: Place[] = [];
  readonly sides: DiagramSide[];
  readonly edges: PairedEdge[];
  readonly opening: Opening[];
  readonly ops: Ops[] | null;
  readonly raw: boolean;
  private readonly byKey = new Map<string, Place>();
  private readonly byBox: Map<number, Place>[];
  private readonly members = new Map<Place, Member[]>();
  private readonly groups = new Map<Place, Place[]>();
  private readonly ties: Map<number, number[]>[];
  private pairs: Map<number, number> | undefined;

  constructor(private readonly content: Content) {
    this.sides = content.sides;
    this.edges = content.edges;
    this.opening = content.opening;
    this.ops = content.ops;
    this.raw = content.raw ?? false;
    this.byBox = this.sides.map(() => new Map());
    this.ties = this.sides.map(({ layers }) => tiesOf(layers));
    const appearance = newAppearance({ kind: "scope", title: this.raw ? "Raw graph" : "Model" });
    this.root = newPlace({
      key: "root",
      parent: null,
      appearances: this.sides.map(() => appearance),
    });
    for (const box of content.boxes) this.add(box);
    for (const place of this.places) {
      place.twin = this.twinOf(place);
      if (content.plumbing && place.children.length) this.addOwnOps(place);
    }
  }

  /** A place at op level is found only once the box that holds it has been opened. */
  find(key: string): Place | undefined {
    return this.byKey.get(key);
  }

  placeOfBox(side: number, box: number): Place | undefined {
    return this.byBox[side].get(box);
  }

  /** The innermost place above op level that holds an op. */
  holderOf(side: number, op: number): Place | undefined {
    return this.raw
      ? this.root
      : this.ops
        ? this.placeOfBox(side, this.ops[side].boxes[op])
        : undefined;
  }

  /** Undefined for plumbing that is not drawn. */
  placeOfOp(side: number, op: number): Place | undefined {
    let place = this.holderOf(side, op);
    if (place?.children.length) place = this.find(ownOpsKey(place));
    while (place && appearanceOf(place).kind !== "op") {
      const inside: Place[] = this.inside(place) ?? [];
      place = inside.find((child) => child.members?.some((member) => member.ops[side] === op));
    }
    return place;
  }

  /** What a place opens to; null while that waits for the ops to load. */
  inside(place: Place): Place[] | null {
    if (place.children.length) return place.children;
    const { ops } = this;
    if (!ops) return null;
    return remember(this.groups, place, () => {
      const grouping: Grouping = {
        ops,
        strict: this.raw,
        statusOf: (member) => this.statusOf(member),
      };
      const places = groupByNameScope(place, this.membersOf(place), grouping);
      for (const child of places) this.byKey.set(child.key, child);
      return places;
    });
  }

  /** The drawn ops of a place that has no children. */
  membersOf(place: Place): Member[] {
    return place.members ?? remember(this.members, place, () => this.pairUp(this.drawnOps(place)));
  }

  private drawnOps(place: Place): number[][] {
    return (this.ops ?? []).map((ops, side) => {
      if (this.raw) return [...ops.boxes.keys()];
      const all = ops.inBox(place.appearances[side]?.box ?? -1);
      const major = all.filter((op) => !ops.isMinor(op) || this.content.edited?.[side].has(op));
      return this.content.plumbing || !major.length ? all : major;
    });
  }

  /** Pairs ops as the comparison matched them, and those that it left by name. */
  private pairUp([opsA = [], opsB]: number[][]): Member[] {
    const [a, b] = this.ops ?? [];
    if (!opsB) return opsA.map((op) => ({ name: a.name(op), ops: [op] }));
    this.pairs ??= new Map(this.content.opPairs as [number, number][]);
    const left = new Set(opsB);
    const take = (op: number | undefined) => (op !== undefined && left.delete(op) ? op : null);
    const members = opsA.map((op) => ({ name: a.name(op), ops: [op, take(this.pairs?.get(op))] }));
    const named = new Map([...left].map((op) => [b.name(op), op]));
    for (const member of members) member.ops[1] ??= take(named.get(member.name));
    return [...members, ...[...left].map((op) => ({ name: b.name(op), ops: [null, op] }))];
  }

  private statusOf({ ops }: Member): Status {
    if (!ops.some((op, side) => op !== null && this.content.edited?.[side].has(op))) return "same";
    return ops[0] === null ? "added" : ops[1] === null ? "removed" : "changed";
  }

  private add(paired: PairedBox): void {
    const boxes = [paired.a, paired.b];
    const appearances = this.sides.map((side, index) =>
      boxAppearance(side, boxes[index], this.ties[index]),
    );
    const parent = paired.parent === null ? this.root : this.places[paired.parent];
    const { status, open } = paired;
    const place = newPlace({
      key: `box:${paired.key}`,
      parent,
      appearances,
      status,
      openInVersion1: open,
    });
    (appearanceOf(place).kind === "aside" ? this.asides : parent.children).push(place);
    this.places.push(place);
    this.byKey.set(place.key, place);
    for (const [side, box] of boxes.entries()) if (box !== null) this.byBox[side].set(box, place);
  }

  private twinOf(place: Place): Place | null {
    const side = place.appearances[0] ? 0 : 1;
    const { twin } = this.sides[side].boxes[appearanceOf(place).box as number];
    return twin === null ? null : (this.placeOfBox(side, twin) ?? null);
  }

  /** Gives a frame one more child, for the ops that lie in none of the others. */
  private addOwnOps(frame: Place): void {
    const appearances = frame.appearances.map((appearance, side) => {
      const held = sum(frame.children.map((child) => child.appearances[side]?.op_count ?? 0));
      const op_count = (appearance?.op_count ?? 0) - held;
      if (!appearance || op_count <= 0) return null;
      return newAppearance({
        kind: "ops",
        title: "plumbing",
        subtitle: counted(op_count, "op"),
        op_count,
        box: appearance.box,
      });
    });
    if (!appearances.some(Boolean)) return;
    const place = newPlace({ key: ownOpsKey(frame), parent: frame, appearances });
    // A repeat's children are its steps, so its plumbing is drawn beside it.
    if (appearanceOf(frame).kind === "repeat") place.parent = frame.parent;
    place.parent?.children.push(place);
    this.byKey.set(place.key, place);
  }
}

const ownOpsKey = (frame: Place) => `own:${frame.key}`;

function boxAppearance(
  { boxes, layers }: DiagramSide,
  index: number | null,
  ties: Map<number, number[]>,
): Appearance | null {
  if (index === null) return null;
  const box = boxes[index];
  return {
    ...box,
    box: index,
    op: null,
    sites: box.layer === null ? 0 : layers[box.layer].site_count,
    tiedTo: ties.get(box.layer ?? -1) ?? [],
  };
}

export function modelDiagram(model: ModelDocument, ops: Ops | null, plumbing: boolean): Diagram {
  return new Diagram({
    sides: [model],
    boxes: model.boxes.map(({ key, parent, open }, a) => ({
      key,
      parent,
      open,
      a,
      b: null,
      status: "same",
    })),
    edges: model.edges.map((edge) => ({
      ...edge,
      side: "a",
      shape_b: "",
      read_shape_b: "",
      changed: false,
    })),
    opening: model.opening,
    ops: ops && [ops],
    plumbing,
  });
}

export function rawDiagram(model: ModelDocument, ops: Ops | null): Diagram {
  return new Diagram({
    sides: [model],
    boxes: [],
    edges: [],
    opening: [],
    ops: ops && [ops],
    plumbing: true,
    raw: true,
  });
}

export function compareDiagram(
  compared: CompareDocument,
  ops: Ops[] | null,
  plumbing: boolean,
): Diagram {
  const { a, b, boxes, edges, changes } = compared;
  const edited = [
    changes.flatMap((change) => [
      ...change.ops_a,
      ...change.differences.flatMap(({ op_a }) => op_a ?? []),
    ]),
    changes.flatMap((change) => [
      ...change.ops_b,
      ...change.differences.flatMap(({ op_b }) => op_b ?? []),
    ]),
  ].map((list) => new Set(list));
  return new Diagram({
    sides: [a, b],
    boxes,
    edges,
    opening: compared.opening,
    ops,
    plumbing,
    opPairs: compared.op_pairs,
    edited,
  });
}
