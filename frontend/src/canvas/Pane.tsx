import { useLayoutEffect, useRef } from "preact/hooks";
import type { Item } from "../diagram/scene";
import type { Drawing, DrawnBox, DrawnEdge } from "../layout/drawing";
import { reveal, revealed, select, toggle, toggleUnfolded, turnPage } from "../state/actions";
import { selectedItem, trace } from "../state/drawn";
import { marks } from "../state/found";
import { hovered, inspectedSide, view } from "../state/view";
import type { Camera } from "./camera";
import type { Painter } from "./colours";
import { Picture } from "./Picture";

const CONTROLS = new Map<string, (item: Item) => void>([
  ["toggle", ({ place }) => toggle(place)],
  ["unfold", ({ place }) => toggleUnfolded(place)],
  ["previous", (item) => turnPage(item, -1)],
  ["next", (item) => turnPage(item, 1)],
]);

interface Props {
  drawing: Drawing;
  side: number;
  camera: Camera;
  paint: Painter;
}

/** One side of the drawing, under the pointer's control. */
export function Pane({ drawing, side, camera, paint }: Props) {
  const element = useRef<SVGSVGElement>(null);
  const usedControl = useRef(false);
  useLayoutEffect(() => camera.attach(element.current as SVGSVGElement), [camera]);

  const read = (event: Event, attribute: string) =>
    (event.target as Element).closest(`[${attribute}]`)?.getAttribute(attribute) ?? "";
  const itemOf = (event: Event): Item | undefined =>
    drawing.scene.items[Number(read(event, "data-item") || -1)];
  const onClick = (event: MouseEvent) => {
    const item = itemOf(event);
    const action = read(event, "data-action");
    inspectedSide.value = side;
    // The second click of a double click would land on whatever the first one moved under it.
    if (event.detail > 1 && action !== "previous" && action !== "next" && usedControl.current)
      return;
    usedControl.current = action !== "";
    const source = drawing.scene.diagram.find(read(event, "data-source"));
    if (source) reveal([source]);
    else if (item && action) CONTROLS.get(action)?.(item);
    else select(item?.place ?? null);
  };
  const onDoubleClick = (event: MouseEvent) => {
    const item = itemOf(event);
    if (item && !usedControl.current) toggle(item.place);
  };
  const onHover = (event: Event) => {
    const appearance = itemOf(event)?.place.appearances[side];
    hovered.value =
      appearance && (appearance.sites > 1 || appearance.tiedTo.length)
        ? { side, appearance }
        : null;
  };

  return (
    <svg
      ref={element}
      class="picture"
      aria-hidden="true"
      onClick={onClick}
      onDblClick={onDoubleClick}
      onPointerOver={onHover}
      onPointerLeave={onHover}
    >
      <g>
        <Picture
          drawing={drawing}
          side={side}
          paint={paint}
          boxState={boxStates(drawing, side)}
          edgeState={edgeStates()}
        />
      </g>
    </svg>
  );
}

function boxStates({ scene }: Drawing, side: number): (box: DrawnBox) => string {
  const [selected, traced, isMarked] = [selectedItem.value, trace.value, marks.value[side]];
  const appearance = hovered.value?.side === side ? hovered.value.appearance : null;
  const { layers } = scene.diagram.sides[side];
  const sites = appearance
    ? [appearance.layer ?? -1, ...appearance.tiedTo].flatMap((layer) => layers[layer]?.boxes ?? [])
    : [];
  const places = sites.flatMap((box) => scene.diagram.placeOfBox(side, box) ?? []);
  const keys = revealed.value[0] === view.selected.value ? revealed.value : [];
  const companions = new Set(
    keys.flatMap((key) => scene.diagram.find(key) ?? []).map((place) => scene.itemFor(place)),
  );
  const lit = new Set(places.map((place) => scene.itemFor(place)));
  const readsSelected = ({ stubs }: DrawnBox) =>
    stubs.some(({ links }) => links.some(({ source }) => source === selected));
  return (box) => {
    const { item, form } = box;
    return [
      item === selected && "selected",
      lit.has(item) && "lit",
      item !== selected && (companions.has(item) || readsSelected(box)) && "companion",
      form !== "frame" && isMarked?.(item.place) && "matched",
      traced && !traced.items.has(item) && "dimmed",
    ]
      .filter(Boolean)
      .join(" ");
  };
}

function edgeStates(): (edge: DrawnEdge) => string {
  const [selected, traced] = [selectedItem.value, trace.value];
  return ({ link }) => {
    if (!traced) return link.source === selected || link.target === selected ? "attached" : "";
    return traced.upstream.has(link)
      ? "upstream"
      : traced.downstream.has(link)
        ? "downstream"
        : "dimmed";
  };
}
