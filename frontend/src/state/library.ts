/** The documents, each read from the host once for each revision of its graphs. */

import { computed } from "@preact/signals";
import { remember, rememberRecent } from "../data/collections";
import type { CostDocument } from "../data/costDocument";
import type {
  AttributesDocument,
  CatalogDocument,
  CompareDocument,
  ModelDocument,
  OpsDocument,
  VariablesDocument,
} from "../data/documents";
import { abridged, graphNames, idOf, scopeIn } from "../data/graphs";
import { Resource } from "../data/resource";
import { dotted } from "../data/wording";
import type { Host } from "../hosts/host";

/** Of each kind: enough to go back and forth between a few. A large graph's ops take tens of megabytes. */
const REMEMBERED_DOCUMENTS = 8;

export let host: Host;

export function setHost(chosen: Host): void {
  host = chosen;
}

const resource = <T>(key: string) => new Resource<T>((onProgress) => host.read(key, onProgress));
const byKind = new Map<string, Map<string, Resource<unknown>>>();

export const catalog = resource<CatalogDocument>("catalog");
export const graphs = computed(() => catalog.loaded.value?.graphs ?? []);
const revisions = computed(() => new Map(graphs.value.map(({ id, revision }) => [id, revision])));
const names = computed(() => graphNames(graphs.value));

/** The catalog's id for a graph. An exported file lists the model under a scope as a graph of its own. */
export const listedAs = (graph: string) => (revisions.value.has(graph) ? graph : idOf(graph));
export const isListed = (graph: string) => revisions.value.has(listedAs(graph));
export const nameOf = (graph: string) =>
  dotted(names.value.get(idOf(graph)) ?? "missing graph", scopeIn(graph));
/** For where there is little room. It still differs from the other graphs' names. */
export const shortNameOf = (graph: string) =>
  dotted(abridged(nameOf(idOf(graph)), names.value.values()), scopeIn(graph));
export const offers = (key: string) => host.keys?.has(key) ?? true;

function about<T>(kind: string, subjects: string[], ...rest: number[]): Resource<T> {
  const key = [kind, ...subjects, ...rest].join("/");
  const resources = remember(byKind, kind, () => new Map());
  const version = subjects.map((graph) => revisions.value.get(listedAs(graph)));
  return rememberRecent(resources, REMEMBERED_DOCUMENTS, `${key} ${version}`, () =>
    resource(key),
  ) as Resource<T>;
}

export const modelOf = (graph: string) => about<ModelDocument>("model", [graph]);
export const variablesOf = (graph: string) => about<VariablesDocument>("variables", [graph]);
export const costOf = (graph: string) => about<CostDocument>("cost", [graph]);
export const opsOf = (graph: string) => about<OpsDocument>("ops", [graph]);
export const attributesOf = (graph: string, page: number) =>
  about<AttributesDocument>("attributes", [graph], page);
export const comparisonOf = (a: string, b: string) => about<CompareDocument>("compare", [a, b]);

/** The pairs that can be compared; null if any two can. */
export function offeredPairs(): string[][] | null {
  return (
    host.keys &&
    [...host.keys].filter((key) => key.startsWith("compare/")).map((key) => key.split("/").slice(1))
  );
}

export function retryFailures(): void {
  for (const resources of byKind.values()) {
    for (const failed of resources.values()) if (failed.error.peek()) failed.refresh();
  }
}
