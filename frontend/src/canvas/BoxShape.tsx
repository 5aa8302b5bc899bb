/** One box. It has no handlers: the pane reads `data-box` and `data-action` from what is clicked. */

import { useMemo } from "preact/hooks";
import { dotted } from "../data/wording";
import { canOpen, faceOf, lineage, type Place } from "../diagram/place";
import type { Item } from "../diagram/scene";
import { type Badge, placeBadges } from "../layout/badges";
import type { DrawnBox } from "../layout/drawing";
import type { Rect } from "../layout/geometry";
import { HEADER_HEIGHT, type Label, PAGER, pagerWidth, pageText } from "../layout/labels";

const RADIUS = 7;

interface Props {
  box: DrawnBox;
  side: number;
  colour: string | undefined;
  /** Class names: selected, companion, matched, lit or dimmed. */
  state: string;
}

export function BoxShape({ box, side, colour, state }: Props) {
  const { item, form, x, y, width, height } = box;
  const { place, page } = item;
  const face = place.faces[side];
  // Most boxes only move when another opens, and their insides need not be made again.
  const inside = useMemo(
    () => <Inside box={box} side={side} colour={colour} />,
    [place, form, width, height, page?.start, page?.size, side, colour],
  );
  if (!face && item.children.some((child) => child.place.faces[side])) return null;
  const shade = lineage(item).length % 2 ? "even" : "odd";
  return (
    <g
      class={
        face ? `box ${form} ${face.kind}-kind ${place.status} ${shade} ${state}` : `gap ${state}`
      }
      data-box={face ? place.key : undefined}
      data-gap={face ? undefined : place.key}
      data-item={item.id}
      transform={`translate(${x},${y})`}
    >
      {inside}
    </g>
  );
}

function Inside({ box, side, colour }: Omit<Props, "state">) {
  const { item, form, width, height } = box;
  const [face, label] = [item.place.faces[side], box.labels[side]];
  const outline = (
    <rect
      class="outline"
      width={width}
      height={height}
      rx={form === "pill" ? height / 2 : RADIUS}
    />
  );
  if (!face || !label) return outline;
  const tooltip = <title>{dotted(face.path || face.title, face.subtitle)}</title>;
  return (
    <>
      {outline}
      {colour && form !== "frame" && form !== "pill" && (
        <rect
          x={form === "chip" ? 4 : 7}
          y={7}
          width={4}
          height={height - 14}
          rx={2}
          fill={colour}
        />
      )}
      {form === "frame" ? (
        <g>
          <FrameText box={box} label={label} />
          {tooltip}
        </g>
      ) : (
        <ClosedText box={box} label={label} />
      )}
      {item.page && (
        <Pager item={item} side={side} right={width - 6} top={height - PAGER.height + 2} />
      )}
      {placeBadges(label.badges, width).map((badge) => (
        <BadgeShape key={badge.kind} {...badge} />
      ))}
      {form !== "frame" && tooltip}
    </>
  );
}

function FrameText({ box, label }: { box: DrawnBox; label: Label }) {
  return (
    <>
      <text class="heading" x={25} y={20}>
        {label.title}
      </text>
      <text class="detail" x={box.width - 12} y={20} text-anchor="end">
        {label.note}
      </text>
      <g class="control" data-action="toggle">
        <rect x={3} y={3} width={21} height={HEADER_HEIGHT - 5} rx={4} />
        <path d="M10 13h8l-4 6z" />
      </g>
    </>
  );
}

function ClosedText({ box, label }: { box: DrawnBox; label: Label }) {
  const { form, width, height, item } = box;
  if (form === "pill")
    return (
      <text x={width / 2} y={17} text-anchor="middle">
        {label.title}
      </text>
    );
  const [left, first, second] = form === "chip" ? [12, 17, 31] : [18, 20, 37];
  return (
    <>
      <text class={form === "chip" ? "heading" : "title"} x={left} y={first}>
        {label.title}
      </text>
      {label.subtitle && (
        <text class="detail" x={left} y={second}>
          {label.subtitle}
        </text>
      )}
      {label.note && (
        <text class="detail" x={width - 10} y={second} text-anchor="end">
          {label.note}
        </text>
      )}
      {canOpen(item.place) && (
        <g
          class="control opener"
          data-action="toggle"
          transform={`translate(${width - 25},${height > 40 ? 5 : 2})`}
        >
          <rect width={22} height={22} rx={4} />
          <path d="M9 7v8l6-4z" />
        </g>
      )}
    </>
  );
}

function Pager({
  item,
  side,
  right,
  top,
}: {
  item: Item;
  side: number;
  right: number;
  top: number;
}) {
  const page = item.page as NonNullable<Item["page"]>;
  const isRepeat = faceOf(item.place).kind === "repeat";
  const width = pagerWidth(page);
  const button = (action: string, x: number, span: number, text: string) => (
    <g class="control" data-action={action}>
      <rect x={x} width={span} height={22} rx={4} />
      <text x={x + span / 2} y={15} text-anchor="middle">
        {text}
      </text>
    </g>
  );
  return (
    <g
      class="pager"
      transform={`translate(${right - width - (isRepeat ? PAGER.foldWidth : 0)},${top})`}
    >
      {width > 0 && (
        <>
          {button("previous", 0, PAGER.arrowWidth, "‹")}
          <text class="detail" x={width / 2} y={15} text-anchor="middle">
            {isRepeat && page.size === 1 ? stepText(item.place, page.start, side) : pageText(page)}
          </text>
          {button("next", width - PAGER.arrowWidth, PAGER.arrowWidth, "›")}
        </>
      )}
      {isRepeat && button("unfold", width, PAGER.foldWidth, page.size === 1 ? "unfold" : "fold")}
    </g>
  );
}

/** The step on screen, counted among those that one side has. */
function stepText({ children }: Place, shown: number, side: number): string {
  const own = children.filter(({ faces }) => faces[side]);
  const start = own.indexOf(children[shown]);
  return start < 0 ? "none" : pageText({ start, size: 1, total: own.length });
}

function BadgeShape({ kind, text, x, y, width, height }: Badge & Rect) {
  return (
    <g class={`badge ${kind}`} transform={`translate(${x},${y})`}>
      <rect width={width} height={height} rx={height / 2} />
      <text x={width / 2} y={12.5} text-anchor="middle">
        {text}
      </text>
    </g>
  );
}
