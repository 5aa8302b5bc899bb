import { useMemo } from "preact/hooks";
import type { Drawing } from "../layout/drawing";
import type { Camera } from "./camera";

const LONGEST_SIDE = 120;
/** A long chain is drawn wider than it is, or its map would be a hair. */
const SHORTEST_SIDE = 44;

/** Shown while part of the drawing is out of sight. */
export function Minimap({ drawing, camera }: { drawing: Drawing; camera: Camera }) {
  const shapes = useMemo(
    () =>
      drawing.boxes
        .slice(1)
        .map(({ item, form, x, y, width, height }) => (
          <rect
            key={item.id}
            class={`${form} ${item.place.status}`}
            x={x}
            y={y}
            width={width}
            height={height}
          />
        )),
    [drawing],
  );
  const sight = camera.sight();
  const { width, height } = drawing;
  if (camera.sees(drawing.boxes[0]) || !sight.width) return null;
  const scale = LONGEST_SIDE / Math.max(width, height);
  const steer = (event: PointerEvent) => {
    if (!event.buttons) return;
    const map = event.currentTarget as SVGSVGElement;
    map.setPointerCapture(event.pointerId);
    const bounds = map.getBoundingClientRect();
    const x = ((event.clientX - bounds.x) / bounds.width) * width;
    const y = ((event.clientY - bounds.y) / bounds.height) * height;
    camera.moveTo(camera.viewpointAround({ x, y }, camera.viewpoint().zoom));
  };
  return (
    <svg
      class="minimap"
      aria-hidden="true"
      viewBox={`0 0 ${width} ${height}`}
      preserveAspectRatio="none"
      width={Math.max(SHORTEST_SIDE, width * scale)}
      height={Math.max(SHORTEST_SIDE, height * scale)}
      onPointerDown={steer}
      onPointerMove={steer}
    >
      {shapes}
      <rect class="sight" {...sight} />
    </svg>
  );
}
