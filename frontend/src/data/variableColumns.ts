/** The columns of the variables table, which its CSV shares. */

import { sum } from "./collections";
import { csvOf } from "./csv";
import type { LayerEntry, VariableEntry } from "./documents";
import { parametersOf } from "./variableTree";
import { fullCount, shortBytes } from "./wording";

export interface Column {
  title: string;
  value(variable: VariableEntry, layers: LayerEntry[]): string | number | null;
  /** Numeric columns have this. */
  format?(value: number | null): string;
  /** A scope shows the total of its variables. */
  adds?: boolean;
}

const unlessZero = (value: number | null) => (value === 0 ? "" : fullCount(value));

export const COLUMNS: Column[] = [
  { title: "Name", value: ({ name }) => name },
  {
    title: "Shape",
    value: ({ shape, partitions }) => (partitions > 1 ? `${shape} in ${partitions} parts` : shape),
  },
  { title: "Dtype", value: ({ dtype }) => dtype },
  { title: "Parameters", value: parametersOf, format: unlessZero, adds: true },
  { title: "Bytes", value: ({ bytes }) => bytes, format: shortBytes, adds: true },
  { title: "Role", value: ({ role }) => role },
  { title: "Device", value: ({ device }) => device },
  { title: "Slots", value: ({ slots }) => slots.length, format: unlessZero },
  {
    title: "Sites",
    value: (variable, layers) => sum(variable.layers.map((layer) => layers[layer].site_count)),
    format: unlessZero,
  },
];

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
