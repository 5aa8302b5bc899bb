/** The view, and how a link holds it. docs/tab.md describes the format. */

import { type Folding, UNTOUCHED } from "../diagram/folding";

/** Raised when a key changes its meaning. Of a link in a later version, only the graphs are read. */
const LINK_VERSION = "2";
/** In version 1, `open` and `close` count from a first screen that was the same in every window. */
const POSITION_KEYS = ["open", "close", "show", "unfold", "select", "at"];

export const MODES = ["model", "variables", "compare", "runs"] as const;
export const COLOURINGS = [
  "kind",
  "parameters",
  "device",
  "FLOPs",
  "memory",
  "weights",
  "gradients",
  "activations",
  "time",
  "allocation",
] as const;
export const PANEL_SIDES = ["left", "right"] as const;

export type PanelSide = (typeof PANEL_SIDES)[number];
export type Mode = (typeof MODES)[number];
export type Colouring = (typeof COLOURINGS)[number];

/** The point of the drawing at the top centre of the pane, and the zoom. */
export interface Viewpoint {
  x: number;
  y: number;
  zoom: number;
}

/** The part of a view that belongs to one model or one comparison. */
export interface Position {
  raw: boolean;
  /** The key of the set-aside part that is open. */
  part: string;
  selected: string;
  folding: Folding;
  /** Counted from 1; 0 for none. */
  change: number;
  at: Viewpoint | null;
  plumbing: boolean;
  trace: boolean;
}

export interface View extends Position {
  mode: Mode;
  graph: string;
  other: string;
  /** Stands for the run's newest graph until `graph` is filled in. */
  run: string;
  search: string;
  /** The side of a comparison that the inspector shows: 0 for A, 1 for B. */
  side: number;
  hidden: PanelSide[];
  /** Compare shows the two variable trees instead of the drawings. */
  trees: boolean;
  colour: Colouring;
  /** Of the variables table. `sort` is a column's title, after a "-" for largest first. */
  filter: string;
  sort: string;
  flat: boolean;
  slots: boolean;
  /** The filter of the runs, and the graph that they are compared with. */
  models: string;
  baseline: string;
  /** "lowest:" or "highest:", and a scalar's name. */
  metric: string;
  /** The runs' sort column, as `sort`, and "flops" to plot them against FLOPs. */
  order: string;
  across: string;
  /** The name of the profile whose times are shown; the latest if it is empty. */
  profile: string;
}

export const FIRST_POSITION: Position = {
  raw: false,
  part: "",
  selected: "",
  folding: UNTOUCHED,
  change: 0,
  at: null,
  plumbing: false,
  trace: false,
};
export const FIRST_VIEW: View = {
  ...FIRST_POSITION,
  mode: "model",
  graph: "",
  other: "",
  run: "",
  search: "",
  side: 0,
  hidden: [],
  trees: false,
  colour: "kind",
  filter: "",
  sort: "-parameters",
  flat: false,
  slots: false,
  models: "",
  baseline: "",
  metric: "",
  order: "",
  across: "",
  profile: "",
};

const escapeItem = (item: string) => item.replaceAll("%", "%25").replaceAll(",", "%2C");
const unescapeItem = (item: string) => item.replaceAll("%2C", ",").replaceAll("%25", "%");
const joined = (items: Iterable<string>) => [...items].map(escapeItem).join(",");
/** Leaves the marks that are common in names, and safe in an address, readable. */
const encoded = (value: string) =>
  encodeURIComponent(value.replace(/\p{Surrogate}/gu, "")).replace(
    /%2F|%3A|%2C/g,
    decodeURIComponent,
  );

export function encodeView(view: View): string {
  const { base, open, unframed, shown, unfolded } = view.folding;
  const keysThatAre = (state: boolean) =>
    joined([...open.keys()].filter((key) => open.get(key) === state));
  const fields = {
    v: base === "version1" ? "1" : LINK_VERSION,
    mode: view.mode !== "model" && view.mode,
    graph: view.graph,
    other: view.other,
    run: view.run,
    raw: view.raw,
    part: view.part,
    select: view.selected,
    fixed: base === "closed",
    open: keysThatAre(true),
    close: keysThatAre(false),
    narrow: view.folding.narrow,
    tight: view.folding.tight,
    unframe: joined(unframed),
    show: joined([...shown].map(([key, index]) => `${index}:${key}`)),
    unfold: joined(unfolded),
    change: view.change,
    side: view.mode === "compare" && view.side > 0 && "b",
    search: view.search,
    hide: joined(view.hidden),
    plumbing: view.plumbing,
    trace: view.trace,
    trees: view.trees,
    colour: view.colour !== "kind" && view.colour,
    filter: view.filter,
    sort: view.sort !== FIRST_VIEW.sort && view.sort,
    flat: view.flat,
    slots: view.slots,
    models: view.models,
    baseline: view.baseline,
    metric: view.metric,
    order: view.order,
    across: view.across,
    profile: view.profile,
    at: view.at && `${Math.round(view.at.x)},${Math.round(view.at.y)},${view.at.zoom.toFixed(3)}`,
  };
  return Object.entries(fields)
    .flatMap(([key, value]) =>
      value ? `${key}=${value === true ? 1 : encoded(String(value))}` : [],
    )
    .join("&");
}

/** Whatever cannot be read takes its default. */
export function decodeView(query: string): View {
  const fields = new URLSearchParams(query);
  const text = (key: string) => fields.get(key) ?? "";
  const list = (key: string) => text(key).split(",").filter(Boolean).map(unescapeItem);
  const count = (digits: string) => Math.max(0, Number.parseInt(digits, 10) || 0);
  const choice = <T extends string>(key: string, options: readonly T[]) =>
    options.find((option) => option === text(key)) ?? options[0];
  const subject = { mode: choice("mode", MODES), graph: text("graph"), other: text("other") };
  const version = fields.get("v") ?? "1";
  if (version !== "1" && version !== LINK_VERSION) return { ...FIRST_VIEW, ...subject };
  const holds = (keys: string[]) => keys.some((key) => list(key).length > 0);
  const [x, y, zoom] = list("at").map(Number);
  return {
    ...subject,
    run: text("run"),
    search: text("search"),
    side: Number(text("side") === "b"),
    hidden: PANEL_SIDES.filter((side) => list("hide").includes(side)),
    raw: fields.has("raw"),
    part: text("part"),
    selected: text("select"),
    folding: {
      base:
        version === "1" && holds(POSITION_KEYS)
          ? "version1"
          : holds(["fixed", "open", "close", "unframe", "show", "unfold"])
            ? "closed"
            : "window",
      narrow: fields.has("narrow"),
      tight: fields.has("tight"),
      unframed: new Set(list("unframe")),
      open: new Map([
        ...list("open").map((key) => [key, true] as const),
        ...list("close").map((key) => [key, false] as const),
      ]),
      shown: new Map(list("show").map((item) => [item.slice(item.indexOf(":") + 1), count(item)])),
      unfolded: new Set(list("unfold")),
    },
    change: count(text("change")),
    plumbing: fields.has("plumbing"),
    trace: fields.has("trace"),
    trees: fields.has("trees"),
    colour: choice("colour", COLOURINGS),
    filter: text("filter"),
    sort: text("sort") || FIRST_VIEW.sort,
    flat: fields.has("flat"),
    slots: fields.has("slots"),
    models: text("models"),
    baseline: text("baseline"),
    metric: text("metric"),
    order: text("order"),
    across: text("across"),
    profile: text("profile"),
    at: Number.isFinite(x + y + zoom) && zoom > 0 ? { x, y, zoom } : null,
  };
}
