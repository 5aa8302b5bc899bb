import type { ComponentChildren } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";

const ROW_HEIGHT = 24;
/** Rows drawn beyond each end of the window, so that scrolling and tabbing never meet a blank. */
const SPARE_ROWS = 12;

interface Props<T> {
  rows: T[];
  /** A row to bring into sight whenever it changes; -1 for none. */
  current?: number;
  /** One row that stays at the top. */
  header?: ComponentChildren;
  children(row: T): ComponentChildren;
}

/** Draws only the rows in sight. Up and Down move the focus from row to row. */
export function LongList<T>({ rows, current = -1, header, children }: Props<T>) {
  const element = useRef<HTMLDivElement>(null);
  const [top, setTop] = useState(0);
  useLayoutEffect(() => {
    const list = element.current;
    if (!list || current < 0) return;
    const y = current * ROW_HEIGHT;
    if (y < list.scrollTop || y + 2 * ROW_HEIGHT > list.scrollTop + list.clientHeight)
      list.scrollTop = y - list.clientHeight / 3;
  }, [current]);
  const first = Math.max(0, Math.min(top, rows.length) - SPARE_ROWS);
  const count = Math.ceil(Math.max(innerHeight, screen.height) / ROW_HEIGHT) + 2 * SPARE_ROWS;
  return (
    // biome-ignore lint/a11y/noStaticElementInteractions: the keys come from the buttons in its rows
    <div
      class="long-list"
      ref={element}
      onScroll={(event) => setTop(Math.floor(event.currentTarget.scrollTop / ROW_HEIGHT))}
      onKeyDown={moveFocus}
    >
      {header}
      <div
        style={{ height: `${rows.length * ROW_HEIGHT}px`, paddingTop: `${first * ROW_HEIGHT}px` }}
      >
        {rows.slice(first, first + count).map(children)}
      </div>
    </div>
  );
}

function moveFocus(event: KeyboardEvent): void {
  const row = (event.target as Element).closest(".row");
  const next =
    event.key === "ArrowDown"
      ? row?.nextElementSibling
      : event.key === "ArrowUp"
        ? row?.previousElementSibling
        : null;
  if (!next) return;
  next.querySelector<HTMLElement>(".name")?.focus();
  event.preventDefault();
}
