import { groupBy, reach } from "../data/collections";
import type { Link } from "./links";
import { lineage } from "./place";
import type { Item } from "./scene";

export interface Trace {
  /** With the frames around them. */
  items: Set<Item>;
  upstream: Set<Link>;
  downstream: Set<Link>;
}

/** All on screen that feeds an item, and all that it feeds. */
export function traceFrom(start: Item, links: Link[]): Trace {
  const own = reach([start], (item) => item.children);
  const forward = links.filter((link) => !link.back);
  const follow = (near: "source" | "target", far: "source" | "target") => {
    const at = groupBy(forward, (link) => link[near]);
    const reached = reach(own, (item) => at.get(item)?.map((link) => link[far]));
    return new Set(forward.filter((link) => reached.has(link[near])));
  };
  const upstream = follow("target", "source");
  const downstream = follow("source", "target");
  const ends = [...upstream, ...downstream].flatMap((link) => [link.source, link.target]);
  return { items: new Set([...own, ...ends].flatMap(lineage)), upstream, downstream };
}
