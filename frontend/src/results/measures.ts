/** What was measured of each box of the model on screen. A comparison has other boxes, so none. */

import type { BoxCost, Cost, ProfileEntry, TrainingDocument } from "../data/resultDocuments";
import { view } from "../state/view";
import { trainingOf } from "./state";

export const PHASES = ["forward", "backward", "update"] as const;

export const shownTraining = (): TrainingDocument | null =>
  view.mode.value === "model" && !view.raw.value ? trainingOf(view.graph.value) : null;

export function shownProfile(): ProfileEntry | undefined {
  const profiles = shownTraining()?.profiles ?? [];
  return profiles.find(({ name }) => name === view.profile.value) ?? profiles[profiles.length - 1];
}

export const totalOf = (cost: BoxCost, field: keyof Cost) =>
  PHASES.reduce((sum, phase) => sum + cost[phase][field], 0);

export function timeText(micros: number): string {
  if (micros < 999.5) return `${Math.round(micros)} µs`;
  const [value, unit] = micros < 999_500 ? [micros / 1e3, "ms"] : [micros / 1e6, "s"];
  return `${value.toFixed(value < 9.95 ? 1 : 0)} ${unit}`;
}
