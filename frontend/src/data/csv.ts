/** A spreadsheet would run text that starts with one of these as a formula, or read it as a number. */
const NOT_READ_AS_TEXT = /^[\s=+\-@]|^[\d.,:/e+-]*\d$/i;

export type CsvCell = { name: string } | string | number | null;

function field(cell: CsvCell): string {
  if (cell === null || typeof cell === "number") return String(cell ?? "");
  const text =
    typeof cell === "string"
      ? cell
      : NOT_READ_AS_TEXT.test(cell.name)
        ? `'${cell.name}`
        : cell.name;
  return `"${text.replaceAll('"', '""')}"`;
}

/** Text that comes from a graph is passed as `{name}`. The byte order mark makes Excel read UTF-8. */
export function csvOf(rows: CsvCell[][]): string {
  return `\ufeff${rows.map((row) => `${row.map(field).join(",")}\r\n`).join("")}`;
}
