import { useState } from "preact/hooks";
import { type Branch, differsAtEnd } from "../data/variableTree";

const INDENT = 12;

export interface Opening {
  isOpen(scope: Branch): boolean;
  setOpen(scope: Branch, open: boolean): void;
}

/** Which scopes of a tree are open: as the user chose, and otherwise by default. */
export function useOpening(
  byDefault: (scope: Branch) => boolean,
): Opening & { chosen: ReadonlyMap<string, boolean>; reopen(scopes: Branch[]): void } {
  const [chosen, setChosen] = useState<ReadonlyMap<string, boolean>>(new Map());
  return {
    chosen,
    isOpen: (scope) => chosen.get(scope.key) ?? byDefault(scope),
    setOpen: (scope, open) => setChosen(new Map(chosen).set(scope.key, open)),
    reopen(scopes) {
      const closed = new Set(
        scopes.map(({ key }) => key).filter((key) => chosen.get(key) === false),
      );
      if (closed.size) setChosen(new Map([...chosen].filter(([key]) => !closed.has(key))));
    },
  };
}

/** A name that is too long keeps the end that tells it from its siblings. */
export const nameClass = (branch: Branch) => (differsAtEnd(branch) ? "name keeps-end" : "name");

/** The first cell of a tree's row: its indent, its arrow and its name. */
export function TreeName({
  branch,
  opening,
  name = branch.name,
  onClick,
}: {
  branch: Branch;
  opening: Opening;
  name?: string;
  onClick(): void;
}) {
  const isScope = branch.index === null;
  const open = isScope && opening.isOpen(branch);
  const onKeyDown = ({ key }: KeyboardEvent) => {
    if (isScope && (key === "ArrowRight" || key === "ArrowLeft"))
      opening.setOpen(branch, key === "ArrowRight");
  };
  return (
    <span
      class="tree-name"
      style={{ paddingLeft: `${branch.depth * INDENT + (isScope ? 0 : 18)}px` }}
    >
      {isScope && (
        <button
          type="button"
          class="arrow"
          tabIndex={-1}
          aria-label={`${open ? "Close" : "Open"} ${name}`}
          onClick={() => opening.setOpen(branch, !open)}
        >
          {open ? "▾" : "▸"}
        </button>
      )}
      <button
        type="button"
        class={nameClass(branch)}
        title={branch.path}
        aria-expanded={isScope ? open : undefined}
        onClick={onClick}
        onKeyDown={onKeyDown}
      >
        <bdi>{name}</bdi>
      </button>
    </span>
  );
}
