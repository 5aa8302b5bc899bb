/** The columns of the variables table, which its CSV shares. */

import { sum } from "./collections";
import { csvOf } from "./csv";
import type { LayerEntry, VariableEntry } from "./documents";
import { type Branch, parametersOf, totalsOf } from "./variableTree";
import { compareNames, fullCount, shortBytes } from "./wording";

export interface Column {
  title: string;
  /** As a CSS grid track. */
  width: string;
  /** A shorter text for the table. The column is then as wide as the longest of them. */
  brief?(value: string): string;
  value(variable: VariableEntry, layers: LayerEntry[]): string | number | null;
  /** Numeric columns have this. */
  format?(value: number | null): string;
  /** A scope shows the total of its variables. */
  adds?: boolean;
  /** The table leaves it out if no variable has a value for it. */
  optional?: boolean;
  /** What the value counts, for its tooltip. */
  names?(variable: VariableEntry, variables: VariableEntry[], layers: LayerEntry[]): string[];
}

const unlessZero = (value: number | null) => (value === 0 ? "" : fullCount(value));

export const COLUMNS: Column[] = [
  { title: "Name", width: "minmax(120px, 3fr)", value: ({ name }) => name },
  {
    title: "Shape",
    width: "minmax(92px, 1.5fr)",
    value: ({ shape, partitions }) => (partitions > 1 ? `${shape} in ${partitions} parts` : shape),
  },
  { title: "Dtype", width: "52px", value: ({ dtype }) => dtype },
  { title: "Parameters", width: "84px", value: parametersOf, format: unlessZero, adds: true },
  { title: "Bytes", width: "58px", value: ({ bytes }) => bytes, format: shortBytes, adds: true },
  { title: "Role", width: "64px", value: ({ role }) => role },
  {
    title: "Device",
    width: "44px",
    optional: true,
    value: ({ device }) => device,
    brief: (device) => device.replace(/(^|\/)(job|device):/g, "$1").replace(/^\//, ""),
  },
  {
    title: "Slots",
    width: "42px",
    optional: true,
    names: ({ slots }, variables) => slots.map((slot) => variables[slot].name),
    value: ({ slots }) => slots.length,
    format: unlessZero,
  },
  {
    title: "Sites",
    width: "42px",
    names: (variable, _, layers) => variable.layers.map((layer) => layers[layer].name),
    value: (variable, layers) => sum(variable.layers.map((layer) => layers[layer].site_count)),
    format: unlessZero,
  },
];

export const sortKeyOf = ({ title }: Column) => title.toLowerCase();

/** A scope has values only in the columns that add up. */
export type CellOf = (column: Column, branch: Branch) => string | number | null | undefined;

export function cellsOf(root: Branch, variables: VariableEntry[], layers: LayerEntry[]): CellOf {
  const own = (column: Column, index: number) => column.value(variables[index], layers);
  const totals = new Map(
    COLUMNS.filter(({ adds }) => adds).map((column) => [
      column,
      totalsOf(root, (index) => own(column, index) as number | null),
    ]),
  );
  return (column, branch) => {
    if (column === COLUMNS[0]) return branch.name;
    return branch.index === null ? totals.get(column)?.get(branch) : own(column, branch.index);
  };
}

/** `sort` is a column's key, after a "-" for largest first. */
export function sortOf(sort: string): { column: Column; sign: number } {
  const column = COLUMNS.find((each) => sortKeyOf(each) === sort.replace(/^-/, "")) ?? COLUMNS[0];
  return { column, sign: sort.startsWith("-") ? -1 : 1 };
}

export function orderOf(sort: string, cellOf: CellOf): (a: Branch, b: Branch) => number {
  const { column, sign } = sortOf(sort);
  return (a, b) => {
    const [p, q] = [cellOf(column, a), cellOf(column, b)];
    if (column.format) return sign * (Number(p ?? -1) - Number(q ?? -1));
    return sign * compareNames(String(p ?? ""), String(q ?? ""));
  };
}

export function variablesCsv(variables: VariableEntry[], layers: LayerEntry[]): string {
  const row = (variable: VariableEntry) => [
    ...COLUMNS.map((column) => {
      const value = column.value(variable, layers);
      // A shape is the viewer's own text, and may be a plain number.
      return typeof value === "string" && column.title !== "Shape" ? { name: value } : value;
    }),
    { name: variable.layers.map((layer) => layers[layer].name).join("; ") },
  ];
  return csvOf([
    [...COLUMNS.map(({ title }) => title.toLowerCase()), "layers"],
    ...variables.map(row),
  ]);
}
