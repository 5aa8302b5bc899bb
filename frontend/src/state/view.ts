/** The current view, as one signal for each of its fields. */

import { batch, type Signal, signal } from "@preact/signals";
import type { Appearance } from "../diagram/place";
import { FIRST_POSITION, FIRST_VIEW, type PanelSide, type Position, type View } from "./address";

type Fields = { [Key in keyof View]: Signal<View[Key]> };

const KEYS = Object.keys(FIRST_VIEW) as (keyof View)[];

export const view = Object.fromEntries(KEYS.map((key) => [key, signal(FIRST_VIEW[key])])) as Fields;

export const { search: query, side: inspectedSide } = view;

/** These are too fleeting for the address. */
export const hovered = signal<{ side: number; appearance: Appearance } | null>(null);
export const helpShown = signal(false);
export const notice = signal("");

export function currentView(): View {
  return Object.fromEntries(KEYS.map((key) => [key, view[key].value])) as unknown as View;
}

export function update(changes: Partial<View>): void {
  batch(() => {
    for (const [key, value] of Object.entries(changes))
      (view[key as keyof View] as Signal).value = value;
  });
}

export function togglePanel(side: PanelSide): void {
  const hidden = view.hidden.value;
  view.hidden.value = hidden.includes(side)
    ? hidden.filter((each) => each !== side)
    : [...hidden, side];
}

const positions = new Map<string, Position>();
const subjectOf = ({ mode, graph, other }: View) =>
  mode === "compare" ? `${graph}/${other}` : graph;

/** Turns to another mode or graph. Coming back finds each as it was left. */
export function go(changes: Partial<Pick<View, "mode" | "graph" | "other">>): void {
  const before = currentView();
  const { raw, part, selected, folding, change, at, plumbing, trace } = before;
  notice.value = "";
  positions.set(subjectOf(before), { raw, part, selected, folding, change, at, plumbing, trace });
  update({
    ...changes,
    ...(positions.get(subjectOf({ ...before, ...changes })) ?? FIRST_POSITION),
  });
}
