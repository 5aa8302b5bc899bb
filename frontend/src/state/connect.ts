/** Keeps the view, the host and the catalog in step. */

import { effect, untracked } from "@preact/signals";
import type { Resource } from "../data/resource";
import type { Host } from "../hosts/host";
import { followResults } from "../results/state";
import { subjects } from "./drawn";
import { followAddress } from "./history";
import { catalog, graphs, isListed, modelOf, retryFailures, setHost, shortNameOf } from "./library";
import { setMode } from "./modes";
import { notice, update, view } from "./view";

const POLL_DELAY_MS = 250;

export function connect(host: Host): void {
  setHost(host);
  followAddress(host);
  catalog.load();
  pollWhile(catalog, ({ scanning }) => scanning);
  host.onReload(async () => {
    await catalog.refresh();
    retryFailures();
  });
  followResults();
  effect(fillInGraphs);
  effect(() => {
    const names = view.mode.value === "runs" ? ["Runs"] : subjects.value.map(shortNameOf);
    if (subjects.value.every(isListed)) host.setTitle?.(`${names.join(" vs ")} – Structure`);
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
    const asked = graphs.value.find(({ run, preferred }) => preferred && run === view.run.value);
    if (!asked && view.run.value && catalog.loaded.value?.scanning) return;
    if (!asked && view.run.value) notice.value = `The run ${view.run.value} has no graph here.`;
    defaultGraph = asked ? "" : (candidates[0] ?? graphs.value[0].id);
    update({ graph: asked?.id ?? defaultGraph, run: "" });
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
