/** Pan and zoom, shared by the panes so that they move together. */

import { type Signal, signal } from "@preact/signals";
import { select } from "d3-selection";
import { zoom as d3Zoom, type ZoomTransform, zoomIdentity } from "d3-zoom";
import { clamp } from "../data/collections";
import { MARGIN } from "../layout/firstScreen";
import { centreOf, type Point, type Rect, type Size } from "../layout/geometry";
import type { Viewpoint } from "../state/address";

export const READABLE_ZOOM = 0.92;
const ZOOM_RANGE: [number, number] = [0.02, 3];
/** A drawing's own margin may be out of sight. */
const SLACK = 4;

export class Camera {
  readonly transform = signal<ZoomTransform>(zoomIdentity);
  /** The user is dragging or zooming, and `onRest` has not been told yet. */
  isHeld = false;
  private readonly panes = new Set<SVGSVGElement>();
  private readonly behaviour = d3Zoom<SVGSVGElement, unknown>()
    .scaleExtent(ZOOM_RANGE)
    .clickDistance(4)
    .filter((event) => !event.button && !(event.type === "wheel" && event.shiftKey))
    .on("zoom", ({ transform }) => this.set(transform))
    .on("start", () => {
      this.isHeld = true;
    })
    .on("end", () => {
      this.isHeld = false;
      this.onRest(this.viewpoint());
    });

  /** It keeps `size` at that of one pane, and tells `onRest` where each move by the user ends. */
  constructor(
    readonly size: Signal<Size>,
    private readonly onRest: (viewpoint: Viewpoint) => void,
  ) {}

  /** Returns the call that detaches the pane again. */
  attach(pane: SVGSVGElement): () => void {
    this.panes.add(pane);
    select(pane)
      .call(this.behaviour)
      .on("dblclick.zoom", null)
      .on(
        "wheel.pan",
        (event: WheelEvent) => {
          if (event.shiftKey) this.panBy(0, -(event.deltaY || event.deltaX));
        },
        { passive: true },
      );
    const measure = () => {
      const { width, height } = pane.getBoundingClientRect();
      // TensorBoard keeps a hidden tab alive at no height.
      if (width && height) this.resize({ width, height });
    };
    const observer = new ResizeObserver(measure);
    observer.observe(pane);
    measure();
    this.set(this.transform.peek());
    return () => {
      observer.disconnect();
      this.panes.delete(pane);
    };
  }

  viewpoint(): Viewpoint {
    const transform = this.transform.peek();
    const [x, y] = transform.invert([this.size.peek().width / 2, 0]);
    return { x, y, zoom: transform.k };
  }

  /** Moves without telling `onRest`. */
  jumpTo({ x, y, zoom }: Viewpoint): void {
    const k = clamp(zoom, ...ZOOM_RANGE);
    this.set(zoomIdentity.translate(this.size.peek().width / 2 - x * k, -y * k).scale(k));
  }

  moveTo(viewpoint: Viewpoint): void {
    this.jumpTo(viewpoint);
    this.onRest(this.viewpoint());
  }

  /** The part of the drawing that is in sight. */
  sight(): Rect {
    const { x, y, k } = this.transform.value;
    const { width, height } = this.size.value;
    return { x: -x / k, y: -y / k, width: width / k, height: height / k };
  }

  sees({ x, y, width, height }: Rect): boolean {
    const sight = this.sight();
    return (
      sight.x <= x + SLACK &&
      sight.y <= y + SLACK &&
      sight.x + sight.width >= x + width - SLACK &&
      sight.y + sight.height >= y + height - SLACK
    );
  }

  /** The zoom at which something fits, but no more than full size. */
  zoomToFit({ width, height }: Size): number {
    const pane = this.size.peek();
    return Math.min(1, (pane.width - MARGIN) / width, (pane.height - MARGIN) / height);
  }

  viewpointAround({ x, y }: Point, zoom: number): Viewpoint {
    return { x, y: y - this.size.peek().height / 2 / zoom, zoom };
  }

  fit(rect: Rect): void {
    this.moveTo(
      this.viewpointAround(centreOf(rect), Math.max(ZOOM_RANGE[0], this.zoomToFit(rect))),
    );
  }

  zoomBy(factor: number): void {
    this.moveTo(
      this.viewpointAround(
        centreOf(this.sight()),
        clamp(this.viewpoint().zoom * factor, ...ZOOM_RANGE),
      ),
    );
  }

  /** By screen pixels. */
  panBy(dx: number, dy: number): void {
    const { x, y, zoom } = this.viewpoint();
    this.moveTo({ x: x - dx / zoom, y: y - dy / zoom, zoom });
  }

  /** Pans as little as brings a rectangle into sight, or its top left corner if it is too large. */
  keepInSight(rect: Rect): void {
    const sight = this.sight();
    const { zoom } = this.viewpoint();
    const margin = MARGIN / zoom;
    const x = Math.min(
      rect.x - margin,
      Math.max(sight.x, rect.x + rect.width + margin - sight.width),
    );
    const y = Math.min(
      rect.y - margin,
      Math.max(sight.y, rect.y + rect.height + margin - sight.height),
    );
    this.moveTo({ x: x + sight.width / 2, y, zoom });
  }

  private resize(size: Size): void {
    const before = this.size.peek();
    if (before.width === size.width && before.height === size.height) return;
    const viewpoint = this.viewpoint();
    this.size.value = size;
    this.jumpTo(viewpoint);
  }

  private set(transform: ZoomTransform): void {
    this.transform.value = transform;
    for (const pane of this.panes) {
      // d3-zoom keeps each pane's transform here. Its own setter would end a drag in progress.
      select(pane).property("__zoom", transform);
      pane.firstElementChild?.setAttribute("transform", transform.toString());
    }
  }
}
