/** Turning a folded repeat to another step, which then looks as the last one did. */

import type { Diagram } from "./diagram";
import { type Folding, isOpen, isSeenThrough, withOpen, withShown, withUnfolded } from "./folding";
import { appearanceOf, type Place } from "./place";

/** `moved` gives, for each place that was on screen, the same place in the new step. */
export function withStep(
  folding: Folding,
  diagram: Diagram,
  repeat: Place,
  [from, to]: [number, number],
): { folding: Folding; moved: Map<Place, Place> } {
  let next = withShown(folding, repeat, to);
  const moved = new Map([[repeat.children[from], repeat.children[to]]]);
  for (const [was, now] of moved) {
    const isFrameless = isSeenThrough(was, folding);
    const open = isFrameless || isOpen(was, folding);
    if (!isFrameless) next = withOpen(next, now, open);
    else if (folding.unframed.has(was.key))
      next = { ...next, unframed: new Set(next.unframed).add(now.key) };
    if (!open) continue;
    next = withShown(next, now, folding.shown.get(was.key) ?? 0);
    if (appearanceOf(was).kind === "repeat")
      next = withUnfolded(next, now, folding.unfolded.has(was.key));
    const later = byRole(diagram.inside(now) ?? []);
    for (const [role, child] of byRole(diagram.inside(was) ?? [])) {
      const counterpart = later.get(role);
      if (counterpart) moved.set(child, counterpart);
    }
  }
  return { folding: next, moved };
}

/** Boxes name their twin in the first step. Ops have none, and go by name without numbers, then by order. */
function byRole(places: Place[]): Map<string, Place> {
  const roles = new Map<string, Place>();
  const seen = new Map<string, number>();
  for (const place of places) {
    let first = place;
    while (first.twin) first = first.twin;
    const likeness = place.members ? appearanceOf(place).title.replace(/_?\d+/g, "") : first.key;
    seen.set(likeness, (seen.get(likeness) ?? 0) + 1);
    roles.set(`${seen.get(likeness)} ${likeness}`, place);
  }
  return roles;
}
