/** Opens a diagram's frames in the order that its document gives, while the real layout fits. */

import type { Opening } from "../data/documents";
import type { Diagram } from "../diagram/diagram";
import { CLOSED, type Folding, isSeenThrough } from "../diagram/folding";
import { appearanceOf, type Place } from "../diagram/place";
import { Scene } from "../diagram/scene";
import { type Drawing, layOut } from "./drawing";
import type { Size } from "./geometry";

/** The drawing's smallest text is 12 px, which this keeps above 10. */
export const LEAST_READABLE_ZOOM = 0.84;
/** Kept clear around what the camera frames. */
export const MARGIN = 16;
/** More than can be taken in at a glance, however large the window. */
const MOST_BOXES = 40;
/** Three towers that read two inputs cross this often. More is a tangle, which is better left closed. */
const MOST_CROSSINGS = 3;

/** The camera shows a drawing whole, in smaller text, if it overflows by less than this. */
const NEARLY_WHOLE = 1.13;

/** `pane` is the room for one side, in screen pixels. */
export function fitFirstScreen(diagram: Diagram, pane: Size): Folding {
  const { opening, sides } = diagram;
  const first = crowdWhileHelping(diagram, opening, pane);
  const isWhole = ({ drawing }: typeof first) => overflowOf(drawing, pane) === 1;
  if (!pane.width || isWhole(first) || sides.length < 2 || !opening.some(({ needed }) => needed))
    return first.folding;
  // A comparison can do without any frame, as a closed one is marked for the changes inside it.
  const fewer = crowdWhileHelping(
    diagram,
    opening.map((entry) => ({ ...entry, needed: false })),
    pane,
  );
  const parts = fewer.drawing.boxes.filter(({ form }) => form !== "frame" && form !== "pill");
  // A drawing that need only be scrolled down says more than one box does.
  const saysTooLittle = parts.length < 2 && first.drawing.width <= roomIn(pane.width);
  return isWhole(fewer) && !saysTooLittle ? fewer.folding : first.folding;
}

function overflowOf({ width, height }: Size, pane: Size): number {
  return Math.max(1, width / roomIn(pane.width), height / roomIn(pane.height));
}

function crowdWhileHelping(diagram: Diagram, opening: Opening[], pane: Size) {
  let best = openWhileFitting(diagram, opening, pane, CLOSED);
  if (!pane.width) return best;
  const overflow = (drawing: Size) => overflowOf(drawing, pane);
  const hasRepeat = diagram.places.some((place) => appearanceOf(place).kind === "repeat");
  const lacks = { ...best.lacks };
  // Crowding is worth it for a whole drawing, or for the inside of one more block.
  for (const crowding of [{ tight: true }, { narrow: true }, { tight: true, narrow: true }]) {
    const { drawing } = best;
    const mayHelp = (!crowding.tight || lacks.height) && (!crowding.narrow || lacks.width);
    if (!mayHelp || (!hasRepeat && overflow(drawing) === 1)) continue;
    const next = openWhileFitting(diagram, opening, pane, { ...CLOSED, ...crowding });
    // Narrow boxes wrap their text, which may take height that was not lacking before.
    lacks.height ||= next.lacks.height;
    // A drawing that must be panned anyway is better left roomy.
    const isWhole = overflow(next.drawing) < Math.min(overflow(drawing), NEARLY_WHOLE);
    if (isWhole || (overflow(next.drawing) === 1 && blocksIn(next.drawing) > blocksIn(drawing)))
      best = next;
  }
  return best;
}

const blocksIn = ({ scene }: Drawing) =>
  scene.items.filter(
    ({ place, children }) =>
      appearanceOf(place).kind === "repeat" &&
      children.some((child) => child.place.parent !== place),
  ).length;

const roomIn = (pixels: number) => (pixels - MARGIN) / LEAST_READABLE_ZOOM;

function openWhileFitting(diagram: Diagram, opening: Opening[], pane: Size, start: Folding) {
  const sections = diagram.places.filter((place) => appearanceOf(place).kind === "section");
  let folding: Folding = {
    ...start,
    open: new Map(sections.map(({ key }) => [key, false])),
  };
  let current = layOut(new Scene(diagram, diagram.root, folding));
  const lacks = { width: false, height: false };
  const note = ({ width, height }: Size) => {
    lacks.width ||= width > roomIn(pane.width);
    lacks.height ||= height > roomIn(pane.height);
  };
  note(current);
  const tryToOpen = (places: Place[], framed: boolean, needed: boolean) => {
    const next = opened(folding, places, framed);
    const scene = new Scene(diagram, diagram.root, next);
    const count = scene.items.length - 1;
    if (!needed && count > Math.max(MOST_BOXES, current.boxes.length)) return false;
    const drawing = layOut(scene);
    note(drawing);
    if (!needed && !fits(drawing, current, pane)) return false;
    [folding, current] = [next, drawing];
    return true;
  };
  const done = opening.map(() => false);
  // An open decoder stands beside its encoder, which makes room for that.
  const passes = diagram.edges.some(({ stub }) => stub === "across") ? 2 : 1;
  for (let pass = 0; pass < passes; pass++) {
    for (const [index, { boxes, framed, needed, after }] of opening.entries()) {
      if (done[index] || (after !== null && !done[after])) continue;
      const all = boxes.map((box) => diagram.places[box]);
      const places = all.filter((place) => isReached(current.scene, all, place));
      done[index] =
        places.length > 0 &&
        (tryToOpen(places, framed, needed) ||
          (places.length > 1 && tryToOpen(places.slice(0, 1), framed, needed)));
    }
  }
  // A section that the user comes to later shows its boxes, as all sections do unless closed.
  const open = [...folding.open].filter(
    ([key, isOpen]) => isOpen || current.scene.itemAt(diagram.find(key)),
  );
  return {
    folding: { ...folding, open: new Map(open) },
    drawing: current,
    lacks,
  };
}

/** Whether a place is on screen, or will be once the others of its entry are open. */
function isReached(scene: Scene, entry: Place[], place: Place): boolean {
  if (scene.itemAt(place)) return true;
  const { parent } = place;
  if (!parent) return false;
  const isBare = (one: Place) => isSeenThrough(one, scene.folding);
  return (isBare(place) || isBare(parent) || entry.includes(parent)) && isInside(parent);

  function isInside(frame: Place): boolean {
    if (scene.itemAt(frame)?.children.length) return true;
    return (isBare(frame) || entry.includes(frame)) && isReached(scene, entry, frame);
  }
}

function opened(folding: Folding, places: Place[], framed: boolean): Folding {
  const [open, unframed] = [new Map(folding.open), new Set(folding.unframed)];
  for (const place of places) {
    if (appearanceOf(place).kind === "section") open.delete(place.key);
    else if (framed) open.set(place.key, true);
    else unframed.add(place.key);
    if (framed) unframed.delete(place.key);
  }
  return { ...folding, open, unframed };
}

/** What overflows already may still change, as long as it overflows no further. */
function fits(drawing: Drawing, before: Drawing, pane: Size): boolean {
  return (
    drawing.width <= Math.max(roomIn(pane.width), before.width) &&
    drawing.height <= Math.max(roomIn(pane.height), before.height) &&
    drawing.crossings <= Math.max(MOST_CROSSINGS, before.crossings)
  );
}
