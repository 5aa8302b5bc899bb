import { append } from "./collections";
import type { LayerEntry } from "./documents";

/** For each layer that uses another's weights, as a language model's head does: those others. */
export function tiesOf(layers: LayerEntry[]): Map<number, number[]> {
  const users = new Map<number, number[]>();
  for (const [layer, { variables }] of layers.entries())
    for (const variable of variables) append(users, variable, layer);
  const ties = new Map<number, number[]>();
  for (const [layer, { variables }] of layers.entries()) {
    const others = new Set(variables.flatMap((variable) => users.get(variable) ?? []));
    others.delete(layer);
    if (others.size) ties.set(layer, [...others]);
  }
  return ties;
}
