import type { Box, BoxKind, Status } from "../data/documents";

/** What one side of a diagram shows at a place. */
export interface Appearance extends Omit<Box, "key" | "parent" | "kind" | "twin" | "open"> {
  kind: BoxKind | "op" | "name-scope" | "series";
  /** Its index among its side's boxes or ops. */
  box: number | null;
  op: number | null;
  /** How many sites apply its layer. */
  sites: number;
  /** The other layers that use some of the same weights. */
  tiedTo: number[];
}

/** An op, or two matched ops. */
export interface Member {
  name: string;
  /** One for each side. */
  ops: (number | null)[];
}

/** A box in the tree of all that can be drawn. A model has one side, and a comparison two. */
export interface Place {
  key: string;
  parent: Place | null;
  /** One for each side; null where that side has a gap. */
  appearances: (Appearance | null)[];
  status: Status;
  /** On the first screen that links of version 1 count from. */
  openInVersion1: boolean;
  /** Inside a later step of a repeat: the same place in the first step. */
  twin: Place | null;
  /** The places inside it, above op level. */
  children: Place[];
  /** At op level: the ops that it stands for. */
  members: Member[] | null;
}

export function newAppearance(
  fields: Pick<Appearance, "kind" | "title"> & Partial<Appearance>,
): Appearance {
  return {
    subtitle: "",
    note: "",
    path: "",
    layer: null,
    layer_kind: null,
    parameters: 0,
    op_count: 0,
    count: null,
    device: "",
    class_name: "",
    source: "",
    dtype: "",
    frozen: false,
    symbol: "",
    state: [],
    box: null,
    op: null,
    sites: 0,
    tiedTo: [],
    ...fields,
  };
}

export function newPlace(
  fields: Pick<Place, "key" | "parent" | "appearances"> & Partial<Place>,
): Place {
  return {
    status: "same",
    openInVersion1: false,
    twin: null,
    children: [],
    members: null,
    ...fields,
  };
}

/** The appearance of the given side, or else the one that the place has. */
export function appearanceOf(place: Place, side = 0): Appearance {
  return (place.appearances[side] ?? place.appearances.find(Boolean)) as Appearance;
}

/** The ops that some members have on one side. */
export function opsOn(members: Member[], side: number): number[] {
  return members.map(({ ops }) => ops[side]).filter((op) => op !== null);
}

/** From the root down to the place itself. */
export function lineage<T extends { parent: T | null }>(place: T): T[] {
  const line = [];
  for (let at: T | null = place; at; at = at.parent) line.push(at);
  return line.reverse();
}

export function contains<T extends { parent: T | null }>(outer: T, inner: T): boolean {
  let at: T | null = inner;
  while (at && at !== outer) at = at.parent;
  return at === outer;
}

export function canOpen(place: Place): boolean {
  const { kind, op_count } = appearanceOf(place);
  return place.children.length > 0 || (kind !== "op" && op_count > 0);
}
