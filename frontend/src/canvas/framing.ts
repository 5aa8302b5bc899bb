/** Where the camera goes when a drawing first appears, changes, or is asked to show something. */

import { clamp, sum } from "../data/collections";

import { placesMeant } from "../diagram/olderKeys";
import type { Drawing, DrawnBox } from "../layout/drawing";
import { LEAST_READABLE_ZOOM, MARGIN } from "../layout/firstScreen";
import { centreOf, enclose, type Rect } from "../layout/geometry";
import { HEADER_HEIGHT } from "../layout/labels";
import type { Aim } from "../state/actions";
import type { Viewpoint } from "../state/address";
import { type Camera, READABLE_ZOOM } from "./camera";

/** Small text is a fair price for seeing a whole drawing, or its whole width, down to this zoom. */
const LEAST_WHOLE_ZOOM = 0.74;
/** A drawing that would fit at this zoom starts as small as can be read, to show the most of it. */
const NEARLY_FITTING_ZOOM = 0.55;
const MOST_CHANGES_WEIGHED = 60;

export function boxAt({ scene, boxes }: Drawing, key: string): DrawnBox | undefined {
  const place = scene.diagram.find(key) ?? placesMeant(scene.diagram, key)[0];
  const item = place && scene.itemFor(place);
  return item && boxes[item.id];
}

/** All of the drawing if that can be read; otherwise the most changes that fit, or else its start. */
export function firstViewpoint(camera: Camera, drawing: Drawing): Viewpoint {
  const [whole, ...boxes] = drawing.boxes;
  if (!boxes.length) return camera.viewpoint();
  const closed = boxes.filter(({ form }) => form !== "frame");
  const edited = ({ item }: DrawnBox) => !["same", "holds-change"].includes(item.place.status);
  const change = busiest(
    camera,
    closed.some(edited) ? closed.filter(edited) : boxes.filter(edited),
  );
  const zoom = firstZoom(camera, whole, change !== undefined);
  return viewpointOver(camera, whole, change ?? fullestTop(camera, closed, zoom), zoom);
}

function firstZoom(camera: Camera, whole: Rect, hasChanges: boolean): number {
  const fit = camera.zoomToFit(whole);
  if (fit >= LEAST_WHOLE_ZOOM) return fit;
  const readable = hasChanges || fit >= NEARLY_FITTING_ZOOM ? LEAST_READABLE_ZOOM : READABLE_ZOOM;
  const across = camera.zoomToFit({ ...whole, height: 0 });
  return across >= LEAST_WHOLE_ZOOM ? Math.min(across, readable) : readable;
}

/** Of the screens along the top of a drawing, the one that holds the most layers and other boxes. */
function fullestTop(camera: Camera, boxes: DrawnBox[], zoom: number): Rect {
  const pane = camera.size.peek();
  const top = boxes.filter(({ y }) => y < pane.height / zoom);
  const screens = top.map(({ x }) =>
    top.filter((box) => box.x >= x && box.x + box.width <= x + pane.width / zoom - 2 * MARGIN),
  );
  const worth = (screen: DrawnBox[]) => sum(screen.map(({ form }) => (form === "chip" ? 1 : 3)));
  const [best] = screens.sort((a, b) => worth(b) - worth(a));
  return { ...enclose(best?.length ? best : boxes.slice(0, 1)), y: 0, height: 0 };
}

/** Of the groups of boxes that can be read on one screen, the bounds of the largest. */
function busiest(camera: Camera, boxes: Rect[]): Rect | undefined {
  const sorted = boxes.toSorted((a, b) => a.y - b.y).slice(0, MOST_CHANGES_WEIGHED);
  const groups = sorted.map((first, index) => {
    const group = [first];
    for (const box of sorted.slice(index + 1)) {
      if (camera.zoomToFit(enclose([...group, box])) >= LEAST_READABLE_ZOOM) group.push(box);
    }
    return group;
  });
  const [best] = groups.sort((a, b) => b.length - a.length);
  return best && enclose(best);
}

/** Centres a rectangle, as far as that leaves no part of the pane needlessly empty. */
function viewpointOver(camera: Camera, whole: Rect, rect: Rect, zoom: number): Viewpoint {
  const pane = camera.size.peek();
  const along = (start: number, length: number, total: number, room: number) => {
    const half = room / zoom / 2 - MARGIN / 2;
    if (total <= 2 * half + MARGIN) return total / 2;
    return clamp(start + Math.min(length / 2, half - MARGIN), half, total - half);
  };
  const x = along(rect.x, rect.width, whole.width, pane.width);
  const y = along(rect.y, rect.height, whole.height, pane.height);
  return camera.viewpointAround({ x, y }, zoom);
}

export function follow(camera: Camera, aim: Aim, before: Drawing | null, drawing: Drawing): void {
  if ("hold" in aim) {
    hold(camera, before && boxAt(before, aim.hold), boxAt(drawing, aim.hold));
  } else if ("centre" in aim) {
    centre(
      camera,
      drawing,
      aim.centre.flatMap((key) => boxAt(drawing, key) ?? []),
    );
  } else {
    const box = boxAt(drawing, aim.keepInSight);
    if (box) camera.keepInSight(box.form === "frame" ? { ...box, height: HEADER_HEIGHT } : box);
  }
}

/** Keeps the middle of a box's top edge still, unless that would put its title out of sight. */
function hold(camera: Camera, was: Rect | null | undefined, now: Rect | undefined): void {
  if (!was || !now) return;
  const { x, y, zoom } = camera.viewpoint();
  const sight = camera.sight();
  let shift = centreOf(now).x - centreOf(was).x;
  if (now.width > was.width && now.width < sight.width) {
    shift = Math.min(shift, Math.max(now.x - MARGIN - sight.x, now.x - was.x));
  }
  // A frame that closes may have had its middle, or its top, out of sight.
  if (now.width < was.width) {
    camera.jumpTo({ x: x + shift, y: y + now.y - was.y, zoom });
    camera.keepInSight(now);
    return;
  }
  camera.moveTo({ x: x + shift, y: y + now.y - was.y, zoom });
}

function centre(camera: Camera, drawing: Drawing, boxes: DrawnBox[]): void {
  if (!boxes.length) return;
  const [whole] = drawing.boxes;
  // With all of the drawing in sight, any move would only hide some of it.
  if (camera.sees(whole) && camera.viewpoint().zoom >= LEAST_WHOLE_ZOOM) return;
  // As many as can be read, from the first on. A change needs one on each side, however small.
  const sides = drawing.scene.diagram.sides.map((_, side) =>
    boxes.findIndex(({ item }) => item.place.appearances[side]),
  );
  let count = Math.max(...sides) + 1;
  const least = count > 1 ? 0 : LEAST_READABLE_ZOOM;
  while (
    count < boxes.length &&
    camera.zoomToFit(enclose(boxes.slice(0, count + 1))) >= LEAST_READABLE_ZOOM
  )
    count++;
  const rect = enclose(boxes.slice(0, count));
  const current = camera.viewpoint().zoom;
  const wanted = current >= LEAST_WHOLE_ZOOM ? current : LEAST_READABLE_ZOOM;
  const fitting = camera.zoomToFit(rect);
  const zoom = fitting < 1 ? Math.min(wanted, Math.max(fitting, least)) : wanted;
  camera.moveTo(viewpointOver(camera, whole, rect, zoom));
}
