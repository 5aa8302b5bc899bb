import { useEffect, useMemo } from "preact/hooks";
import { largest } from "../data/collections";
import type { LayerEntry, VariableEntry } from "../data/documents";
import { COLUMNS, type Column, cellsOf, orderOf, sortKeyOf, sortOf } from "../data/variableColumns";
import { type Branch, rowsOf } from "../data/variableTree";
import { lineage } from "../diagram/place";
import { textWidth } from "../layout/text";
import { revealVariables } from "../state/actions";
import { update, view } from "../state/view";
import { LongList } from "./LongList";
import { TreeName, useOpening } from "./TreeName";

interface Props {
  root: Branch;
  variables: VariableEntry[];
  layers: LayerEntry[];
  currentKey: string | undefined;
}

const [NAME, ...FIGURES] = COLUMNS;

/** Leaves out a column that would be blank, such as the devices of most graphs. */
function figuresFor(variables: VariableEntry[], layers: LayerEntry[]): Column[] {
  return FIGURES.flatMap((column) => {
    const values = [...new Set(variables.map((variable) => column.value(variable, layers)))];
    if (column.optional && !values.some(Boolean)) return [];
    const { brief } = column;
    if (!brief) return column;
    const widths = values.map((value) => textWidth(brief(String(value)), "title"));
    return { ...column, width: `max(${column.width}, ${largest(widths)}px)` };
  });
}

export function VariableTable({ root, variables, layers, currentKey }: Props) {
  const sort = view.sort.value;
  const { column: sortedBy, sign } = sortOf(sort);
  const figures = useMemo(() => figuresFor(variables, layers), [variables, layers]);
  const opening = useOpening(() => true);
  const cellOf = useMemo(() => cellsOf(root, variables, layers), [root, variables, layers]);
  const rows = useMemo(
    () => rowsOf(root, opening.isOpen, orderOf(sort, cellOf)),
    [root, cellOf, sort, opening.chosen],
  );
  useEffect(() => {
    const current = currentKey && rowsOf(root).find(({ key }) => key === currentKey);
    if (current) opening.reopen(lineage(current));
  }, [currentKey]);

  const sortBy = (column: Column) => {
    const largestFirst = column === sortedBy ? sign > 0 : column.format !== undefined;
    update({ sort: `${largestFirst ? "-" : ""}${sortKeyOf(column)}` });
  };
  const style = { gridTemplateColumns: [NAME, ...figures].map(({ width }) => width).join(" ") };
  const header = (
    <div class="row header" style={style}>
      {[NAME, ...figures].map((column) => (
        <button
          key={column.title}
          type="button"
          class={column.format ? "number" : ""}
          title={`Sort by ${sortKeyOf(column)}`}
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
    const named = variable && column.names?.(variable, variables, layers);
    return (
      <span
        key={column.title}
        class={column.format ? "number" : "muted"}
        title={named?.join("\n") ?? text}
      >
        {column.brief?.(text) ?? text}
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
          style={style}
          class={`row ${branch.index === null ? "scope" : ""} ${branch.key === currentKey ? "current" : ""}`}
        >
          <TreeName branch={branch} opening={opening} onClick={() => visit(branch)} />
          {figures
            .filter(({ adds }) => adds || branch.index !== null)
            .map((column) => cell(column, branch))}
        </div>
      )}
    </LongList>
  );
}
