/** Sends the user's files to the server, which lists each only to those who have its key. */

import type { CatalogDocument } from "../data/documents";

/** The server's limit, from `_limits.py`. A browser test keeps the two equal. */
const MAX_OPENED_BYTES = 512 * 2 ** 20;
export const OPENED_LIMIT = `${MAX_OPENED_BYTES / 2 ** 20} MiB`;
const STORAGE_KEY = "structview.opened";

export interface OpenedFiles {
  /** Resolves to the graph to show, and rejects with a message for the user. */
  open(file: File): Promise<string>;
  holds(graph: string): boolean;
  close(graph: string): Promise<void>;
  /** Asks the catalog to list them. */
  query(): string;
}

/** The key of the file that a graph is in. */
export const keyOf = (graph: string) => graph.split("-")[0];

export function openedFiles(
  request: (path: string, options: RequestInit) => Promise<Response>,
): OpenedFiles {
  let keys = storedKeys();
  const keep = (kept: string[]) => {
    keys = kept;
    try {
      sessionStorage.setItem(STORAGE_KEY, keys.join(" "));
    } catch {
      // A notebook's frame may have no storage. Its files then last until it is reloaded.
    }
  };
  return {
    async open(file) {
      // A browser would send all of it before it read the server's refusal.
      if (file.size > MAX_OPENED_BYTES) {
        throw new Error(
          `${file.name}: is larger than ${OPENED_LIMIT}, the limit for opening a file here; ` +
            "put it in the logdir, or run tb-structview view on it",
        );
      }
      await file
        .slice(0, 1)
        .arrayBuffer()
        .catch(() => {
          throw new Error(`${file.name}: cannot be read. If it is a folder, open a file in it.`);
        });
      const response = await request(`opened?name=${encodeURIComponent(file.name)}`, {
        method: "POST",
        headers: { "Content-Type": "application/octet-stream" },
        body: file,
      });
      const { graphs }: CatalogDocument = await response.json();
      const { id } = graphs.find(({ preferred }) => preferred) ?? graphs[0];
      keep([...keys, keyOf(id)]);
      return id;
    },
    holds: (graph) => keys.includes(keyOf(graph)),
    async close(graph) {
      keep(keys.filter((key) => key !== keyOf(graph)));
      await request(`opened/${keyOf(graph)}`, { method: "DELETE" });
    },
    query: () => (keys.length ? `?opened=${keys.join(",")}` : ""),
  };
}

function storedKeys(): string[] {
  try {
    return sessionStorage.getItem(STORAGE_KEY)?.match(/\w+/g) ?? [];
  } catch {
    return [];
  }
}
