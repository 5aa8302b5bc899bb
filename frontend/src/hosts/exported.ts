/** The host of an exported file, which holds its documents as base64 of gzipped JSON. */

import { followSystemTheme, type Host } from "./host";

interface Payload {
  documents: Record<string, unknown>;
  view: string;
}

export async function exportedHost(carrier: Element): Promise<Host> {
  const pristine = document.documentElement.cloneNode(true) as HTMLElement;
  const payload = await unpack(carrier.textContent ?? "");
  const documents = new Map(Object.entries(payload.documents));
  return {
    keys: new Set(documents.keys()),
    async read(key) {
      if (!documents.has(key)) throw new Error("This file does not hold that view.");
      return documents.get(key);
    },
    readAddress: () => location.hash.slice(1) || payload.view,
    writeAddress(query) {
      // A notebook shows the file in a frame that has no address of its own.
      if (location.protocol !== "about:") history.replaceState(null, "", `#${query}`);
    },
    onAddress: (listener) => addEventListener("hashchange", listener),
    onReload() {},
    onTheme: followSystemTheme,
    async exportPage(_graphs, view) {
      const copy = pristine.querySelector(`#${carrier.id}`) as Element;
      copy.textContent = await pack({ ...payload, view });
      return new Blob(["<!doctype html>\n", pristine.outerHTML], { type: "text/html" });
    },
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
