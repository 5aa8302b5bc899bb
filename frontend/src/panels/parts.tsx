/** Small pieces that the panels share. */

import type { ComponentChildren } from "preact";
import { useState } from "preact/hooks";
import type { Resource } from "../data/resource";
import { fullCount } from "../data/wording";
import { subjects } from "../state/drawn";
import { nameOf, shortNameOf } from "../state/library";

/** A word of more letters than this may not fit a panel's line. */
const LONGEST_WORD = 24;
/** A pane of Compare has room for about this many letters in a window of 1024 px. */
const LONGEST_HEADING = 48;

/** Lets a line break after each scope of a name, and each "_" of a long one, rather than anywhere. */
export function breakable(text: string): ComponentChildren {
  return text
    .split(/(?<=\/|\.\w+\.)/)
    .flatMap((piece) =>
      piece.split(" ").some(({ length }) => length > LONGEST_WORD) ? piece.split(/(?<=_)/) : piece,
    )
    .map((piece, index) => [index > 0 && <wbr key={index} />, piece]);
}

/** Which graph a side of the comparison is. If it is cut, it keeps the end of the name. */
export function SideName({ side }: { side: number }) {
  const graph = subjects.value[side];
  const name = nameOf(graph).length > LONGEST_HEADING ? shortNameOf(graph) : nameOf(graph);
  return (
    <span class="side-name" title={nameOf(graph)}>
      {"AB"[side]} ·{" "}
      <span class="keeps-end">
        <bdi>{name}</bdi>
      </span>
    </span>
  );
}

export function Section({ title, children }: { title: string; children: ComponentChildren }) {
  return (
    <section>
      <h3>{title}</h3>
      {children}
    </section>
  );
}

/** A name and its value. It is left out if it has no value. */
export function Fact({ name, children }: { name: string; children: ComponentChildren }) {
  return children ? (
    <div class="fact">
      <span>{breakable(name)}</span>
      <span class="muted">{children}</span>
    </div>
  ) : null;
}

export function LinkRow({
  name,
  note,
  title,
  onClick,
}: {
  name: string;
  note?: string;
  title?: string;
  onClick(): void;
}) {
  return (
    <button type="button" class="fact link" title={title ?? name} onClick={onClick}>
      <span>{breakable(name)}</span>
      <span class="muted">{note}</span>
    </button>
  );
}

/** Figures in a row, of which none is cut or broken. */
export function Totals({ of }: { of: (string | false)[] }) {
  const parts = of.filter(Boolean);
  return (
    <span class="muted totals">
      {parts.map((part, index) => [
        <span key={index}>{index < parts.length - 1 ? `${part} ·` : part}</span>,
        " ",
      ])}
    </span>
  );
}

/** The items of a legend. */
export function Swatches({ of }: { of: { name: string; colour: string }[] }) {
  return (
    <>
      {of.map(({ name, colour }) => (
        <li key={name}>
          <i style={{ background: colour }} />
          {name}
        </li>
      ))}
    </>
  );
}

export function Switch({
  on,
  title,
  onChange,
  children,
}: {
  on: boolean;
  title: string;
  onChange(on: boolean): void;
  children: string;
}) {
  return (
    <button type="button" aria-pressed={on} title={title} onClick={() => onChange(!on)}>
      {children}
    </button>
  );
}

/** A batch is large enough to be worth a click, and small enough to draw at once. */
const MORE_AT_A_TIME = 200;

/** The first few of a list, and a button for more. */
export function Few<T>({
  of,
  first = 8,
  children,
}: {
  of: T[];
  first?: number;
  children(value: T, index: number): ComponentChildren;
}) {
  const [extra, setExtra] = useState(0);
  const shown = of.length === first + extra + 1 ? of.length : first + extra;
  return (
    <>
      {of.slice(0, shown).map(children)}
      {of.length > shown && (
        <button type="button" class="more link" onClick={() => setExtra(extra + MORE_AT_A_TIME)}>
          {fullCount(of.length - shown)} more
        </button>
      )}
    </>
  );
}

export function Message({ title, children }: { title: string; children?: ComponentChildren }) {
  return (
    <div class="message">
      <h2>{title}</h2>
      {children}
    </div>
  );
}

/** Stands in for a document: its progress, or why it failed. */
export function Waiting({ on }: { on: Resource<unknown> }) {
  const [error, progress] = [on.error.value, on.progress.value];
  if (error) {
    return (
      <Message title="This cannot be shown">
        <p role="alert">{error}</p>
        <button type="button" onClick={() => on.refresh()}>
          Try again
        </button>
      </Message>
    );
  }
  return (
    <div class="message waiting" role="status">
      <p class="muted">{progress?.stage ?? "Loading"}…</p>
      {progress ? <progress value={progress.fraction} /> : <progress />}
    </div>
  );
}
