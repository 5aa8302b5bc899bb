import { useEffect, useMemo, useState } from "preact/hooks";
import type { LayerEntry, VariableEntry } from "../data/documents";
import { COLUMNS, type Column } from "../data/variableColumns";
import { type Branch, rowsOf, totalsOf } from "../data/variableTree";
import { compareNames } from "../data/wording";
import { lineage } from "../diagram/place";
import { revealVariables } from "../state/actions";
import { LongList } from "./LongList";
import { TreeName, useOpening } from "./TreeName";

interface Props {
  root: Branch;
  variables: VariableEntry[];
  layers: LayerEntry[];
  currentKey: string | undefined;
}

const [NAME, ...FIGURES] = COLUMNS;
const PARAMETERS = COLUMNS.find(({ adds }) => adds) as Column;

export function VariableTable({ root, variables, layers, currentKey }: Props) {
  const [{ column: sortedBy, sign }, setSort] = useState({ column: PARAMETERS, sign: -1 });
  const opening = useOpening(() => true);
  const cellOf = useMemo(() => {
    const own = (column: Column, index: number) => column.value(variables[index], layers);
    const added = COLUMNS.filter(({ adds }) => adds);
    const totals = new Map(
      added.map((column) => [
        column,
        totalsOf(root, (index) => own(column, index) as number | null),
      ]),
    );
    return (column: Column, branch: Branch) => {
      if (column === NAME) return branch.name;
      return branch.index === null ? totals.get(column)?.get(branch) : own(column, branch.index);
    };
  }, [root, variables, layers]);
  const rows = useMemo(() => {
    const order = (a: Branch, b: Branch) => {
      const [p, q] = [cellOf(sortedBy, a), cellOf(sortedBy, b)];
      return (
        sign *
        (sortedBy.format
          ? Number(p ?? -1) - Number(q ?? -1)
          : compareNames(String(p ?? ""), String(q ?? "")))
      );
    };
    return rowsOf(root, opening.isOpen, order);
  }, [root, cellOf, sortedBy, sign, opening.chosen]);
  useEffect(() => {
    const current = currentKey && rowsOf(root).find(({ key }) => key === currentKey);
    if (current) opening.reopen(lineage(current));
  }, [currentKey]);

  const sortBy = (column: Column) =>
    setSort({ column, sign: column === sortedBy ? -sign : column.format ? -1 : 1 });
  const header = (
    <div class="row header">
      {COLUMNS.map((column) => (
        <button
          key={column.title}
          type="button"
          class={column.format ? "number" : ""}
          title={`Sort by ${column.title.toLowerCase()}`}
          onClick={() => sortBy(column)}
        >
          {column.title}
          {column === sortedBy && (sign > 0 ? " ↑" : " ↓")}
        </button>
      ))}
    </div>
  );
  const cell = (column: Column, branch: Branch) => {
    const value = cellOf(column, branch);
    const text =
      value === undefined ? "" : (column.format?.(value as number | null) ?? String(value));
    const variable = variables[branch.index ?? -1];
    const named =
      column.title === "Slots"
        ? variable?.slots.map((slot) => variables[slot])
        : column.title === "Sites"
          ? variable?.layers.map((layer) => layers[layer])
          : null;
    return (
      <span
        key={column.title}
        class={column.format ? "number" : "muted"}
        title={named?.map(({ name }) => name).join("\n") ?? text}
      >
        {text}
      </span>
    );
  };
  const visit = (branch: Branch) =>
    branch.index === null
      ? opening.setOpen(branch, !opening.isOpen(branch))
      : revealVariables([variables[branch.index]], branch.path);
  return (
    <LongList rows={rows} header={header} current={rows.findIndex(({ key }) => key === currentKey)}>
      {(branch) => (
        <div
          key={branch.key}
          class={`row ${branch.index === null ? "scope" : ""} ${branch.key === currentKey ? "current" : ""}`}
        >
          <TreeName branch={branch} opening={opening} onClick={() => visit(branch)} />
          {FIGURES.map((column) => cell(column, branch))}
        </div>
      )}
    </LongList>
  );
}
