/** Moving through the drawing by keyboard. */

import { lineage } from "../diagram/place";
import type { Drawing, DrawnBox } from "../layout/drawing";
import type { Point } from "../layout/geometry";
import { aim, select, toggle } from "../state/actions";
import { selectedItem } from "../state/drawn";
import type { Camera } from "./camera";

const ARROWS = new Map<string, Point>([
  ["ArrowUp", { x: 0, y: -1 }],
  ["ArrowDown", { x: 0, y: 1 }],
  ["ArrowLeft", { x: -1, y: 0 }],
  ["ArrowRight", { x: 1, y: 0 }],
]);
const PAN_STEP = 120;
/** How much more a step aside counts than a step in the arrow's direction. */
const SIDESTEP_COST = 2.5;

/** The nearest box in a direction. Boxes are measured at the top, so a frame comes before its contents. */
function nextBox(boxes: DrawnBox[], from: DrawnBox, direction: Point): DrawnBox | undefined {
  const family = (box: DrawnBox) =>
    lineage(box.item).includes(from.item) || lineage(from.item).includes(box.item);
  const costs = boxes.flatMap((box) => {
    const [dx, dy] = [box.x + box.width / 2 - from.x - from.width / 2, box.y - from.y];
    const ahead = dx * direction.x + dy * direction.y;
    const apart = Math.max(0, Math.abs(dx) - Math.abs(box.width - from.width) / 2);
    if (ahead < 1 || (direction.x && family(box))) return [];
    return { box, cost: ahead + SIDESTEP_COST * (direction.x ? Math.abs(dy) : apart) };
  });
  return costs.sort((a, b) => a.cost - b.cost)[0]?.box;
}

export function onCanvasKey(event: KeyboardEvent, drawing: Drawing, camera: Camera): void {
  if (event.target !== event.currentTarget || event.ctrlKey || event.metaKey || event.altKey)
    return;
  const selected = selectedItem.value;
  const arrow = ARROWS.get(event.key);
  const boxes = drawing.boxes.slice(1);
  const moveTo = (box: DrawnBox | undefined) => {
    if (!box?.item.parent) return;
    select(box.item.place);
    aim.value = { keepInSight: box.item.place.key };
  };
  if (arrow && event.shiftKey) camera.panBy(-arrow.x * PAN_STEP, -arrow.y * PAN_STEP);
  else if (arrow)
    moveTo(
      selected
        ? nextBox(boxes, drawing.boxes[selected.id], arrow)
        : boxes.toSorted((a, b) => a.y - b.y)[0],
    );
  else if ((event.key === "Enter" || event.key === " ") && selected) toggle(selected.place);
  else if (event.key === "Backspace" && selected?.parent) moveTo(drawing.boxes[selected.parent.id]);
  else if (event.key === "PageDown" || event.key === "PageUp") {
    moveTo(selected ? drawing.boxes[selected.id + (event.key === "PageDown" ? 1 : -1)] : boxes[0]);
  } else return;
  event.preventDefault();
}
