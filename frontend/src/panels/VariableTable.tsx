import { useEffect, useMemo } from "preact/hooks";
import type { LayerEntry, VariableEntry } from "../data/documents";
import { COLUMNS, type Column } from "../data/variableColumns";
import { type Branch, rowsOf, totalsOf } from "../data/variableTree";
import { compareNames } from "../data/wording";
import { lineage } from "../diagram/place";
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
const sortKeyOf = ({ title }: Column) => title.toLowerCase();

/** Leaves out a column that would be blank, such as the devices of most graphs. */
function figuresFor(variables: VariableEntry[], layers: LayerEntry[]): Column[] {
  return FIGURES.filter(
    (column) => !column.optional || variables.some((variable) => column.value(variable, layers)),
  );
}

export function VariableTable({ root, variables, layers, currentKey }: Props) {
  const sort = view.sort.value;
  const sortedBy = COLUMNS.find((column) => sortKeyOf(column) === sort.replace(/^-/, "")) ?? NAME;
  const sign = sort.startsWith("-") ? -1 : 1;
  const figures = useMemo(() => figuresFor(variables, layers), [variables, layers]);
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
