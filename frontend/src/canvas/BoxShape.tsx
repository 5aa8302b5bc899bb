/** One box. It has no handlers: the pane reads `data-box` and `data-action` from what is clicked. */

import { useMemo } from "preact/hooks";
import { dotted } from "../data/wording";
import { appearanceOf, canOpen, lineage, type Place } from "../diagram/place";
import type { Item } from "../diagram/scene";
import { type Badge, placeBadges } from "../layout/badges";
import type { DrawnBox } from "../layout/drawing";
import type { Rect } from "../layout/geometry";
import { HEADER_HEIGHT, type Label, PAGER, pagerWidth, pageText } from "../layout/labels";

import { textWidth } from "../layout/text";
import { SideShapes } from "./SideShapes";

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
  const appearance = place.appearances[side];
  // Most boxes only move when another opens, and their insides need not be made again.
  const inside = useMemo(
    () => <Inside box={box} side={side} colour={colour} />,
    [place, form, width, height, page?.start, page?.size, side, colour],
  );
  if (!appearance && item.children.some((child) => child.place.appearances[side])) return null;
  const shade = lineage(item).length % 2 ? "even" : "odd";
  return (
    <g
      class={
        appearance
          ? `box ${form} ${appearance.kind}-kind ${place.status} ${shade} ${state}`
          : `gap ${state}`
      }
      data-box={appearance ? place.key : undefined}
      data-gap={appearance ? undefined : place.key}
      data-item={item.id}
      transform={`translate(${x},${y})`}
    >
      {inside}
      {appearance && <SideShapes box={box} side={side} />}
    </g>
  );
}

function Inside({ box, side, colour }: Omit<Props, "state">) {
  const { item, form, width, height } = box;
  const [appearance, label] = [item.place.appearances[side], box.labels[side]];
  const outline = (
    <rect
      class="outline"
      width={width}
      height={height}
      rx={form === "pill" || form === "sign" ? height / 2 : RADIUS}
    />
  );
  if (!appearance || !label) return outline;
  const tooltip = (
    <title>
      {dotted(appearance.path || appearance.title, appearance.class_name, appearance.subtitle)}
    </title>
  );
  return (
    <>
      {outline}
      {colour && form !== "frame" && form !== "pill" && form !== "sign" && (
        <rect
          x={form === "chip" ? 4 : 7}
          y={height > 30 ? 7 : 5}
          width={4}
          height={height - (height > 30 ? 14 : 10)}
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
        <Pager item={item} side={side} right={width - 6} top={height - PAGER.height + 1} />
      )}
      {placeBadges(label.badges, box).map((badge) => (
        <BadgeShape key={badge.kind} {...badge} />
      ))}
      {form !== "frame" && tooltip}
    </>
  );
}

function FrameText({ box, label }: { box: DrawnBox; label: Label }) {
  return (
    <>
      <text class="heading" x={25} y={19}>
        {label.title}
      </text>
      <text class="detail" x={box.width - 12} y={19} text-anchor="end">
        {label.note}
      </text>
      <g class="control" data-action="toggle">
        <rect x={3} y={3} width={21} height={HEADER_HEIGHT - 5} rx={4} />
        <path d="M10 12h8l-4 6z" />
      </g>
    </>
  );
}

function ClosedText({ box, label }: { box: DrawnBox; label: Label }) {
  const { form, width, height, item } = box;
  if (form === "pill" || form === "sign")
    return (
      <text class={form === "sign" ? "title" : undefined} x={width / 2} y={15} text-anchor="middle">
        {label.title}
      </text>
    );
  const [left, first, second] =
    form === "chip" ? [12, 15, 29] : [18, form === "slim" ? 15 : 18, 34];
  const font = form === "chip" || form === "slim" ? "heading" : "title";
  return (
    <>
      <text class={font} x={left} y={first}>
        {label.title}
      </text>
      {label.aside && (
        <text class="detail" x={left + textWidth(label.title, font) + 7} y={first}>
          {label.aside}
        </text>
      )}
      {label.subtitle && (
        <text class="detail" x={left} y={second}>
          {label.subtitle}
        </text>
      )}
      {label.more && (
        <text class="detail" x={left} y={second + 14}>
          {label.more}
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
          transform={`translate(${width - 25},${height > 40 ? 3 : 0})`}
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
  const isRepeat = appearanceOf(item.place).kind === "repeat";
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
  const own = children.filter(({ appearances }) => appearances[side]);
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
