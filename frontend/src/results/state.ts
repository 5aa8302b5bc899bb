/** The documents about what runs logged. Their files grow, so a reload reads them again. */

import { computed, effect, signal, untracked } from "@preact/signals";
import { rememberRecent } from "../data/collections";
import { withScope } from "../data/graphs";
import { Resource } from "../data/resource";
import type {
  CurvesDocument,
  MetricChoice,
  SweepDocument,
  TrainingDocument,
} from "../data/resultDocuments";
import { graphs, host, isListed, offers } from "../state/library";
import { view } from "../state/view";

const POLL_DELAY_MS = 100;
const REMEMBERED_DOCUMENTS = 12;

const resources = new Map<string, Resource<unknown>>();
/** Those that were read before the last reload. */
const stale = new WeakSet<Resource<unknown>>();

function resourceAt<T>(key: string): Resource<T> {
  const resource = rememberRecent(
    resources,
    REMEMBERED_DOCUMENTS,
    key,
    () => new Resource((onProgress) => host.read(key, onProgress)),
  );
  return resource as Resource<T>;
}

/** Null until it is there, and where an exported file does not hold it. */
function documentAt<T>(key: string): T | null {
  graphs.value; // It changes with each reload.
  if (!offers(key)) return null;
  const resource = resourceAt<T>(key);
  if (stale.delete(resource)) resource.refresh();
  return resource.need();
}

export const curvesOf = (graph: string) => documentAt<CurvesDocument>(`curves/${graph}`);
export const trainingOf = (graph: string) => documentAt<TrainingDocument>(`training/${graph}`);

export const metricName = ({ key, higher_is_better }: MetricChoice) =>
  `${higher_is_better ? "highest" : "lowest"}:${key}`;

export function sweepKey(baseline: string, metric: string): string {
  const encoded = withScope("", metric).slice(1);
  return `sweep/${isListed(baseline) ? baseline : "-"}/${encoded || "-"}`;
}

export const sweepResource = computed(() => {
  const key = sweepKey(view.baseline.value, view.metric.value);
  return resourceAt<SweepDocument>(offers(key) ? key : sweepKey("", ""));
});

/** The last table that came. It stays while that of another baseline or metric is on its way. */
export const sweep = signal<SweepDocument | null>(null);

export const isAwaited = computed(() => sweep.value !== sweepResource.value.loaded.value);

export function followResults(): void {
  effect(() => {
    graphs.value;
    for (const resource of resources.values()) stale.add(resource);
  });
  effect(() => {
    if (view.mode.value !== "runs" || !graphs.value.length) return;
    const resource = sweepResource.value;
    untracked(() => resource.refresh());
  });
  effect(() => {
    if (view.mode.value !== "runs") return;
    const resource = sweepResource.value;
    const table = resource.loaded.value;
    if (!table) return;
    sweep.value = table;
    if (table.done === table.total) return;
    const timer = setTimeout(() => resource.refresh(), POLL_DELAY_MS);
    return () => clearTimeout(timer);
  });
}
