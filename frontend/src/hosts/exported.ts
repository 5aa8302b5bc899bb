/** The host of an exported file, which holds its documents as base64 of gzipped JSON. */

import type { CatalogDocument } from "../data/documents";
import { followSystemTheme, type Host } from "./host";

interface Payload {
  documents: Record<string, unknown>;
  view: string;
}

export async function exportedHost(payloadElement: Element): Promise<Host> {
  // The licence notices come after the script, and a copy must have them too.
  if (document.readyState === "loading")
    await new Promise((resume) => addEventListener("DOMContentLoaded", resume));
  const pristine = document.documentElement.cloneNode(true) as HTMLElement;
  const payload = await unpack(payloadElement.textContent ?? "");
  const documents = new Map(Object.entries(payload.documents));
  return {
    keys: new Set(documents.keys()),
    async read(key) {
      if (!documents.has(key)) throw new Error("This file does not hold that view.");
      return documents.get(key);
    },
    readAddress: () => location.hash.slice(1) || payload.view,
    writeAddress(query, isNewStop) {
      // A notebook shows the file in a frame that has no address of its own.
      if (location.protocol === "about:") return;
      history[isNewStop ? "pushState" : "replaceState"](null, "", `#${query}`);
    },
    setTitle(title) {
      document.title = title;
    },
    onAddress: (listener) => addEventListener("hashchange", listener),
    onReload() {},
    onTheme: followSystemTheme,
    async exportPage(graphs, view, options) {
      const copy = pristine.querySelector(`#${payloadElement.id}`) as Element;
      const isOfRuns = options && "runs" in options;
      const kept = isOfRuns
        ? payload.documents
        : documentsAbout(graphs, payload.documents, !!options);
      copy.textContent = await pack({ documents: kept, view });
      (pristine.querySelector("title") as Element).textContent = document.title;
      return new Blob(["<!doctype html>\n", pristine.outerHTML], { type: "text/html" });
    },
  };
}

/** A document's key names its graphs. A table of runs tells of them all, so it is left out. */
function documentsAbout(
  kept: string[],
  documents: Payload["documents"],
  withTraining: boolean,
): Payload["documents"] {
  const catalog = documents.catalog as CatalogDocument;
  const listed = new Set(catalog.graphs.map(({ id }) => id));
  const own = Object.entries(documents).filter(([key]) => {
    if (key.startsWith("sweep/") || (key.startsWith("training/") && !withTraining)) return false;
    const named = key.split("/").filter((part) => listed.has(part));
    return named.length > 0 && named.every((graph) => kept.includes(graph));
  });
  const graphs = catalog.graphs.filter(({ id }) => kept.includes(id));
  return {
    ...Object.fromEntries(own),
    catalog: { graphs, problems: [], notes: [], scanning: false },
  };
}

function unpack(text: string): Promise<Payload> {
  const binary = atob(text);
  const bytes = new Uint8Array(binary.length);
  for (let index = 0; index < bytes.length; index++) bytes[index] = binary.charCodeAt(index);
  return new Response(
    new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip")),
  ).json();
}

async function pack(payload: Payload): Promise<string> {
  const stream = new Blob([JSON.stringify(payload)])
    .stream()
    .pipeThrough(new CompressionStream("gzip"));
  const bytes = new Uint8Array(await new Response(stream).arrayBuffer());
  return btoa(Array.from(bytes, (byte) => String.fromCharCode(byte)).join(""));
}
