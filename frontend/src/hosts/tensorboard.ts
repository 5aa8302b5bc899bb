/** The host inside TensorBoard's plugin frame. Only the reload message is an official interface. */

import type { ErrorDocument } from "../data/documents";
import { followSystemTheme, type Host } from "./host";
import { openedFiles } from "./openedFiles";

const TAB = "structview";
/** TensorBoard keeps keys with this prefix in its address. */
const KEY_PREFIX = `p.${TAB}.`;
const RELOAD_MESSAGES = ["experimental.DataReloaded", "experimental.RunsChanged"];
/** One reload sends a burst of messages. */
const RELOAD_DELAY_MS = 150;
/** The server holds each request while it works, so there is no need to back off. */
const POLL_DELAY_MS = 40;

export function tensorBoardHost(): Host {
  const board = sameOriginParent();
  const page = board ?? window;
  if (board) shareKeyboard(board);
  const hashParts = () => page.location.hash.slice(1).split("&");
  const files = openedFiles(request);
  return {
    keys: null,
    files,
    async read(key, onProgress) {
      const path = key.split("/").map(encodeURIComponent).join("/");
      for (;;) {
        const response = await request(key === "catalog" ? path + files.query() : path);
        if (response.status !== 202) return response.json();
        onProgress(await response.json());
        await new Promise((resume) => setTimeout(resume, POLL_DELAY_MS));
      }
    },
    readAddress: () =>
      hashParts()
        .flatMap((part) => (part.startsWith(KEY_PREFIX) ? part.slice(KEY_PREFIX.length) : []))
        .join("&"),
    writeAddress(query, isNewStop) {
      const others = hashParts().filter((part) => !part.startsWith(KEY_PREFIX));
      const own = query.split("&").map((part) => KEY_PREFIX + part);
      const { pathname, search } = page.location;
      page.history[isNewStop ? "pushState" : "replaceState"](
        page.history.state,
        "",
        `${pathname}${search}#${[...others, ...own].join("&")}`,
      );
    },
    onAddress: (listener) => page.addEventListener("hashchange", listener),
    linkToTag(run, tag) {
      if (!board?.document.querySelector('[data-plugin-id="timeseries"]')) return undefined;
      const exactly = (name: string) => name.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");
      // Under --logdir_spec, TensorBoard calls the top folder of a logdir "name/.".
      const filters = { tagFilter: `^${exactly(tag)}$`, runFilter: `^${exactly(run)}(/\\.)?$` };
      return `${board.location.pathname}?${new URLSearchParams(filters)}#timeseries`;
    },
    onReload,
    onTheme(listener) {
      if (!board) return followSystemTheme(listener);
      const { body } = board.document;
      const report = () => listener(body.classList.contains("dark-mode"));
      new MutationObserver(report).observe(body, { attributeFilter: ["class"] });
      report();
    },
    async exportPage([graph, other], view, options) {
      const query = new URLSearchParams({ graph, ...(other ? { other } : {}), view, ...options });
      return (await request(`export?${query}`)).blob();
    },
  };
}

/** Keys go to the frame that has the focus, and a click on TensorBoard's header takes it from this one. */
function shareKeyboard(board: Window): void {
  // TensorBoard keeps a hidden tab alive at no height.
  const isShown = () => Boolean(window.frameElement?.clientHeight);
  // In a notebook this would take the focus from a cell.
  const takeFocus = () => board === window.top && window.focus();
  let wasShown = isShown();
  takeFocus();
  const watcher = new (board as typeof window).ResizeObserver(() => {
    if (isShown() && !wasShown) takeFocus();
    wasShown = isShown();
  });
  watcher.observe(window.frameElement as Element);
  const passOn = (event: KeyboardEvent) => {
    const isBusy = (event.target as Element).closest("input, textarea, .cdk-overlay-container");
    if (!isShown() || isBusy || !/^(\S|Escape)$/.test(event.key)) return;
    const { key, altKey, ctrlKey, metaKey, shiftKey } = event;
    const options = { key, altKey, ctrlKey, metaKey, shiftKey, bubbles: true, cancelable: true };
    if (document.body.dispatchEvent(new KeyboardEvent("keydown", options))) return;
    event.preventDefault();
    window.focus();
  };
  board.addEventListener("keydown", passOn);
  addEventListener("pagehide", () => {
    watcher.disconnect();
    board.removeEventListener("keydown", passOn);
  });
}

function sameOriginParent(): Window | null {
  return window.frameElement ? window.parent : null;
}

async function request(path: string, options?: RequestInit): Promise<Response> {
  const response = await fetch(`./v1/${path}`, options).catch(() => {
    throw new Error("TensorBoard does not answer. Is it still running?");
  });
  if (response.ok) return response;
  const failure: ErrorDocument | null = await response.json().catch(() => null);
  throw new Error(failure?.error ?? `TensorBoard answered with status ${response.status}.`);
}

function onReload(listener: () => void): void {
  const { port1, port2 } = new MessageChannel();
  let timer: number | undefined;
  port1.onmessage = ({ data }) => {
    const { type, id, isReply } = JSON.parse(data);
    if (isReply) return;
    port1.postMessage(JSON.stringify({ type, id, payload: null, error: null, isReply: true }));
    if (!RELOAD_MESSAGES.includes(type)) return;
    clearTimeout(timer);
    timer = setTimeout(listener, RELOAD_DELAY_MS);
  };
  window.parent.postMessage("experimental.bootstrap", "*", [port2]);
}
