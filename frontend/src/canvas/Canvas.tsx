import type { ComponentChildren } from "preact";
import { useEffect, useLayoutEffect, useMemo, useRef } from "preact/hooks";
import { sum } from "../data/collections";
import { dotted } from "../data/wording";
import { appearanceOf } from "../diagram/place";
import type { Drawing } from "../layout/drawing";
import { shownColouring, shownMeasure, shownPainter } from "../results/painting";
import { type Aim, aim } from "../state/actions";
import { loadOps, paneSize, selectedPlace } from "../state/drawn";
import { update, view } from "../state/view";
import { Camera } from "./camera";
import { firstViewpoint, follow } from "./framing";
import { onCanvasKey } from "./keys";
import { Minimap } from "./Minimap";
import { Pane } from "./Pane";

/** The ops of larger graphs load only when something needs them. */
const MOST_OPS_TO_PREFETCH = 250_000;
/** Leaves the first paint undisturbed. */
const PREFETCH_DELAY_MS = 200;

let restedAt = view.at.peek();

export const camera = new Camera(paneSize, (at) => {
  restedAt = at;
  update({ at });
});

export function focusCanvas(): void {
  document.querySelector<HTMLElement>(".canvas")?.focus({ preventScroll: true });
}

/** The panes of a drawing, side by side, each under its heading. */
export function Canvas({
  drawing,
  headings = [],
}: {
  drawing: Drawing;
  headings?: ComponentChildren[];
}) {
  const [colouring, measure] = [shownColouring.value, shownMeasure.value];
  const paint = useMemo(() => shownPainter(drawing), [colouring, measure, drawing]);
  useOps(drawing);
  return (
    <div
      class="canvas"
      role="application"
      aria-label="Drawing. Arrow keys move between boxes, and Enter opens one."
      // biome-ignore lint/a11y/noNoninteractiveTabindex: it is one widget with keys of its own
      tabIndex={0}
      onKeyDown={(event) => onCanvasKey(event, drawing, camera)}
    >
      {drawing.scene.diagram.sides.map((_, side) => (
        <div class="pane" key={side}>
          {headings[side]}
          <Pane drawing={drawing} side={side} camera={camera} paint={paint} />
        </div>
      ))}
      <Framing drawing={drawing} />
      <Minimap drawing={drawing} camera={camera} />
      <Announcement />
    </div>
  );
}

function useOps({ scene }: Drawing): void {
  useEffect(() => {
    const { root, asides } = scene.diagram;
    const count = sum([...root.children, ...asides].map((place) => appearanceOf(place).op_count));
    if (count > MOST_OPS_TO_PREFETCH && !scene.waitsForOps) return;
    const timer = setTimeout(loadOps, scene.waitsForOps ? 0 : PREFETCH_DELAY_MS);
    return () => clearTimeout(timer);
  }, [scene]);
}

/** Moves the camera. It comes after the panes, so that they have been measured by then. */
function Framing({ drawing }: { drawing: Drawing }) {
  const before = useRef<Drawing | null>(null);
  const followed = useRef<Aim | null>(null);
  const [at, wish, size] = [view.at.value, aim.value, camera.size.value];
  useLayoutEffect(() => {
    if (!camera.size.peek().width) return;
    const previous = before.current;
    before.current = drawing;
    if (at && (at !== restedAt || !previous)) camera.jumpTo(at);
    else if (!at && !camera.isHeld && !(wish && "hold" in wish))
      camera.jumpTo(firstViewpoint(camera, drawing));
    restedAt = at;
    // A box that waits for its ops is laid out once more when they come, and is followed again.
    if (!wish || (wish === followed.current && drawing === previous)) return;
    followed.current = wish;
    follow(camera, wish, previous, drawing);
    // The link that led here may be gone, and would take the keyboard's focus with it.
    if (document.activeElement === document.body) focusCanvas();
    if (!drawing.scene.waitsForOps) aim.value = null;
  }, [drawing, at, wish, size]);
  return null;
}

function Announcement() {
  const appearance = selectedPlace.value && appearanceOf(selectedPlace.value);
  return (
    <div class="unseen" aria-live="polite">
      {appearance && dotted(appearance.title, appearance.subtitle)}
    </div>
  );
}
