/** How counts and names are written. Counts read as they do in the terminal. */

const COUNT_UNITS = [
  [1e9, "B"],
  [1e6, "M"],
  [1e3, "k"],
] as const;
const BYTE_UNITS = [
  [2 ** 30, "GiB"],
  [2 ** 20, "MiB"],
  [2 ** 10, "KiB"],
] as const;

function scaled(count: number, units: typeof COUNT_UNITS | typeof BYTE_UNITS): string | null {
  const found = units.find(([unit]) => count >= Math.max(1000, unit * 0.9995));
  if (!found) return null;
  const value = count / found[0];
  return `${value.toFixed(value < 9.95 ? 1 : 0)} ${found[1]}`;
}

export function shortCount(count: number | null): string {
  return count === null ? "unknown" : (scaled(count, COUNT_UNITS) ?? String(count));
}

export function shortBytes(count: number | null): string {
  return count === null ? "unknown" : (scaled(count, BYTE_UNITS) ?? `${count} B`);
}

export function fullCount(count: number | null): string {
  return count === null ? "unknown" : String(count).replace(/\B(?=(\d{3})+$)/g, ",");
}

export function signedCount(count: number): string {
  return `${count < 0 ? "−" : "+"}${fullCount(Math.abs(count))}`;
}

export function counted(count: number, noun: string, plural = `${noun}s`): string {
  return `${fullCount(count)} ${count === 1 ? noun : plural}`;
}

/** Joins the parts that are not empty. */
export function dotted(...parts: (string | false | null | undefined)[]): string {
  return parts.filter(Boolean).join(" · ");
}

export function lastSegment(name: string): string {
  return name.slice(name.lastIndexOf("/") + 1) || name;
}

export function scopeOf(name: string): string {
  return name.slice(0, Math.max(0, name.lastIndexOf("/")));
}

export function commonPrefixLength(a: string, b: string): number {
  let length = 0;
  while (length < a.length && a[length] === b[length]) length++;
  return length;
}

/** The deepest name scope that holds all the names, with its last slash. */
export function commonScope(names: string[]): string {
  let prefix = names[0] ?? "";
  for (const name of names) {
    if (!name.startsWith(prefix)) prefix = prefix.slice(0, commonPrefixLength(prefix, name));
  }
  return prefix.slice(0, prefix.lastIndexOf("/") + 1);
}

/** Orders layer_2 before layer_10. */
export const compareNames = (a: string, b: string): number => {
  collator ??= new Intl.Collator("en", { numeric: true });
  return collator.compare(a, b);
};
// Made on first use, since that takes longer than a small layout does.
let collator: Intl.Collator | undefined;
