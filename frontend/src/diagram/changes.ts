import type { ChangeEntry } from "../data/documents";
import type { Diagram } from "./diagram";
import { isSeenThrough } from "./folding";
import { lineage, type Place } from "./place";

const isWhole = (place: Place) =>
  ["added", "removed"].includes(place.status) && !isSeenThrough(place);

/**
 * Where a change is best seen. What is added or removed whole is plain from its outermost frame,
 * without the neighbours that it touches.
 */
export function placesOfChange(
  diagram: Diagram,
  { boxes, kind }: Pick<ChangeEntry, "boxes" | "kind">,
): Place[] {
  const touched = boxes.flatMap((box) => diagram.places[box] ?? []);
  const outermost = [...new Set(touched.map((place) => lineage(place).find(isWhole) ?? place))];
  const own = outermost.filter(({ status }) => status === kind);
  return own.length ? own : outermost;
}
