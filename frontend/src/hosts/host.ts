import type { ProgressDocument } from "../data/documents";
import type { OpenedFiles } from "./openedFiles";

/** `runs` asks for the table of all runs, by this baseline and metric. */
export type ExportOptions = { training: "1" } | { runs: string; baseline: string; metric: string };

/** What differs between the TensorBoard tab and an exported file. */
export interface Host {
  /** Rejects with a message for the user. */
  read(key: string, onProgress: (progress: ProgressDocument) => void): Promise<unknown>;
  /** The keys of all its documents; null if it makes any on request. */
  keys: ReadonlySet<string> | null;
  /** The view in the address, as a query string. */
  readAddress(): string;
  /** A new stop is one that the browser's Back returns from. */
  writeAddress(query: string, isNewStop: boolean): void;
  /** Absent where the page is not the viewer's own. */
  setTitle?(title: string): void;
  /** These call back when the user edits the address, asks for a reload, or picks a theme. */
  onAddress(listener: () => void): void;
  onReload(listener: () => void): void;
  onTheme(listener: (dark: boolean) => void): void;
  /** One HTML file that holds these graphs alone, and opens at the given view. */
  exportPage(graphs: string[], query: string, options?: ExportOptions): Promise<Blob>;
  /** An address of TensorBoard's own chart of a tag, if it shows the runs. */
  linkToTag?(run: string, tag: string): string | undefined;
  /** Absent where there is no server to read a file. */
  files?: OpenedFiles;
}

export function followSystemTheme(listener: (dark: boolean) => void): void {
  const preference = matchMedia("(prefers-color-scheme: dark)");
  preference.addEventListener("change", () => listener(preference.matches));
  listener(preference.matches);
}
