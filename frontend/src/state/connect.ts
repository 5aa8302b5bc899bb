/** Keeps the view, the host's address and the catalog in step. */

import { effect, untracked } from "@preact/signals";
import type { Resource } from "../data/resource";
import type { Host } from "../hosts/host";
import { decodeView, encodeView } from "./address";
import { catalog, graphs, modelOf, overview, retryFailures, setHost } from "./library";
import { setMode } from "./modes";
import { currentView, notice, update, view } from "./view";

const POLL_DELAY_MS = 250;
/** Browsers limit how often the address may be replaced. */
const ADDRESS_DELAY_MS = 100;

export function connect(host: Host): void {
  setHost(host);
  followAddress(host);
  catalog.load();
  pollWhile(catalog, ({ scanning }) => scanning);
  pollWhile(overview, ({ done, total }) => done < total && view.mode.value === "runs");
  host.onReload(async () => {
    await catalog.refresh();
    retryFailures();
  });
  effect(() => {
    if (view.mode.value === "runs" && graphs.value.length) overview.refresh();
  });
  effect(fillInGraphs);
}

function followAddress(host: Host): void {
  update(decodeView(host.readAddress()));
  let written = host.readAddress();
  const write = () => {
    host.writeAddress(encodeView(currentView()));
    written = host.readAddress();
  };
  host.onAddress(() => {
    const address = host.readAddress();
    if (!address || encodeView(decodeView(address)) === encodeView(decodeView(written))) return;
    written = address;
    update(decodeView(address));
  });
  effect(() => {
    if (!currentView().graph) return;
    const timer = setTimeout(write, ADDRESS_DELAY_MS);
    return () => clearTimeout(timer);
  });
}

function pollWhile<T>(resource: Resource<T>, isUnfinished: (document: T) => boolean): void {
  effect(() => {
    const document = resource.loaded.value;
    if (!document || !isUnfinished(document)) return;
    const timer = setTimeout(() => resource.refresh(), POLL_DELAY_MS);
    return () => clearTimeout(timer);
  });
}

/** The graph that was opened for want of a choice, until it has loaded. */
let defaultGraph = "";

/** A default graph is written into the view, so that new runs do not displace it. */
function fillInGraphs(): void {
  const candidates = graphs.value.filter(({ preferred }) => preferred).map(({ id }) => id);
  if (!graphs.value.length) return;
  if (!view.graph.value) {
    defaultGraph = candidates[0] ?? graphs.value[0].id;
    update({ graph: defaultGraph });
  }
  if (view.graph.value === defaultGraph) passOverFailure(candidates);
  else defaultGraph = "";
  if (view.mode.value === "compare" && !view.other.value) untracked(() => setMode("compare"));
}

/** One unreadable file should not be all that the user sees of a logdir. */
function passOverFailure(candidates: string[]): void {
  const { loaded, error } = modelOf(defaultGraph);
  const next = candidates[candidates.indexOf(defaultGraph) + 1];
  if (loaded.value) defaultGraph = "";
  if (!error.value || !next) return;
  notice.value = error.value;
  defaultGraph = next;
  update({ graph: next });
}
