/** Lifts edges to what is on screen, and follows them down to single ops in open boxes. */

import { groupBy, reach, remember } from "../data/collections";
import type { PairedEdge } from "../data/documents";
import { appearanceOf, contains, lineage, type Place } from "./place";
import type { Item, Scene } from "./scene";

/** What one side draws along a link. */
export interface Stroke {
  shape: string;
  inferred: boolean;
  changed: boolean;
}

/** All the edges between two items. */
export interface Link {
  source: Item;
  target: Item;
  back: boolean;
  /** It is drawn as a label on its target. */
  isStub: boolean;
  /** Its target need not lie below its source, so that a decoder can stand beside its encoder. */
  mayRunAcross: boolean;
  /** One for each side; null where that side has no such edge. */
  strokes: (Stroke | null)[];
}

const SIDES = { a: [0], b: [1], both: [0, 1] };

export function linksOf(scene: Scene): Link[] {
  const linker = new Linker(scene);
  for (const edge of scene.diagram.edges) linker.addEdge(edge);
  for (const item of scene.items) if (holdsOps(item)) linker.addOpEdges(item);
  return bridgeGaps([...linker.links.values()]);
}

/** Whether an item is the outermost of those that are open at op level. */
function holdsOps({ place, children }: Item): boolean {
  return children.length > 0 && !place.children.length && !place.members;
}

class Linker {
  readonly links = new Map<number, Link>();
  private readonly crossed = new Map<string, Item[][]>();
  /** For each side, the item that draws each op. */
  private readonly opItems: Map<number, Item>[];

  constructor(private readonly scene: Scene) {
    this.opItems = scene.diagram.sides.map((_, side) => scene.opItems(side));
  }

  addEdge(edge: PairedEdge): void {
    const { scene } = this;
    const from = scene.diagram.places[edge.source];
    const to = scene.diagram.places[edge.target];
    const source = scene.itemFor(from);
    const target = scene.itemFor(to);
    if (!source || !target || source === target) return;
    // In a folded repeat, what goes to the next step returns to the step on screen.
    const isHidden = scene.hides(from, to);
    if (isHidden && !edge.carried) return;
    const inRepeat = () =>
      lineage(target).some(({ place }) => appearanceOf(place).kind === "repeat");
    const stub =
      edge.stub === "always" || (edge.stub !== "never" && inRepeat()) ? edge.stub : "never";
    for (const side of SIDES[edge.side]) {
      const stroke = {
        shape: side ? edge.shape_b : edge.shape,
        inferred: edge.inferred,
        changed: edge.changed,
      };
      const opened = holdsOps(source) || holdsOps(target);
      const ends = opened ? this.crossings(side, source, target) : [];
      for (const [a, b] of ends.length ? ends : [[source, target]])
        this.join(a, b, side, stroke, edge.back || isHidden, b.children.length ? "never" : stub);
    }
  }

  addOpEdges(holder: Item): void {
    const { diagram } = this.scene;
    const members = diagram.membersOf(holder.place);
    diagram.ops?.forEach((ops, side) => {
      const items = this.opItems[side];
      const drawn = diagram.raw ? null : new Set(members.map((member) => member.ops[side]));
      const skipped = (op: number) => drawn !== null && ops.isMinor(op) && !drawn.has(op);
      for (const member of members) {
        const op = member.ops[side];
        const target = op === null ? undefined : items.get(op);
        if (op === null || !target) continue;
        for (const input of ops.sources(op, skipped)) {
          const source = items.get(input);
          if (!source || source === target || drawn?.has(input) === false) continue;
          this.join(
            source,
            target,
            side,
            { shape: ops.shape(input), inferred: false, changed: false },
            false,
          );
        }
      }
    });
  }

  /** The items between which ops' edges run from one box to another, of which one is open. */
  private crossings(side: number, source: Item, target: Item): Item[][] {
    const { diagram } = this.scene;
    const ops = diagram.ops?.[side];
    if (!ops) return [];
    const items = this.opItems[side];
    const itemOf = (op: number) => {
      const holder = diagram.holderOf(side, op);
      return items.get(op) ?? (holder && this.scene.itemFor(holder));
    };
    // A frame's own ops, such as a loop's exits, only pass values on.
    const skipped = (op: number) =>
      !items.has(op) && (ops.isMinor(op) || Boolean(diagram.holderOf(side, op)?.children.length));
    return remember(this.crossed, `${side} ${source.id} ${target.id}`, () =>
      this.opsUnder(side, target.place).flatMap((op) => {
        const reader = holdsOps(target) ? items.get(op) : target;
        const inputs = reader ? ops.sources(op, skipped) : [];
        const writers = inputs.flatMap((input) => itemOf(input) ?? []);
        return writers
          .filter((item) => contains(source, item))
          .map((item) => [item, reader as Item]);
      }),
    );
  }

  private opsUnder(side: number, top: Place): number[] {
    const ops = this.scene.diagram.ops?.[side];
    const places = [...reach([top], (place) => place.children)];
    return places.flatMap((place) => ops?.inBox(place.appearances[side]?.box ?? -1) ?? []);
  }

  private join(
    source: Item,
    target: Item,
    side: number,
    stroke: Stroke,
    back: boolean,
    stub: PairedEdge["stub"] = "never",
  ): void {
    const [isStub, mayRunAcross] = [stub === "always" || stub === "in-repeat", stub === "across"];
    if (contains(source, target) || contains(target, source)) return;
    const link = remember(this.links, source.id * this.scene.items.length + target.id, () => ({
      source,
      target,
      back,
      isStub,
      mayRunAcross,
      strokes: this.opItems.map(() => null),
    }));
    const known = link.strokes[side] ?? stroke;
    link.back &&= back;
    link.isStub &&= isStub;
    link.mayRunAcross &&= mayRunAcross;
    link.strokes[side] = {
      shape: known.shape === stroke.shape ? stroke.shape : "",
      inferred: known.inferred && stroke.inferred,
      changed: known.changed || stroke.changed,
    };
  }
}

/** Runs an edge through the gap that the other side's extra boxes leave, instead of around it. */
function bridgeGaps(links: Link[]): Link[] {
  const leaving = groupBy(
    links.filter(({ isStub }) => !isStub),
    (link) => link.source,
  );
  return links.filter((link) => {
    const side = link.strokes.findIndex(Boolean);
    const stroke = link.strokes[side] as Stroke;
    if (
      link.back ||
      link.isStub ||
      link.strokes.every(Boolean) ||
      !link.source.place.appearances[side]
    )
      return true;
    if (!link.target.place.appearances[side]) return true;
    const arrivals = new Map<Item, Link | null>([[link.source, null]]);
    for (const item of arrivals.keys()) {
      if (item !== link.source && item.place.appearances[side]) continue;
      for (const next of leaving.get(item) ?? []) {
        if (next !== link && !next.back && !arrivals.has(next.target))
          arrivals.set(next.target, next);
      }
    }
    for (let step = arrivals.get(link.target); step; step = arrivals.get(step.source)) {
      step.strokes[side] = {
        ...stroke,
        changed: false,
        shape: step.source === link.source ? stroke.shape : "",
      };
    }
    return !arrivals.has(link.target);
  });
}
