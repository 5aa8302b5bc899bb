/** The part of a diagram that is on screen. */

import type { Diagram } from "./diagram";
import { type Folding, isFolded, isOpen, isSeenThrough, type Page, pageOf } from "./folding";
import { appearanceOf, contains, opsOn, type Place } from "./place";

/** A place on screen. It is an open frame if it has children. */
export interface Item {
  id: number;
  place: Place;
  parent: Item | null;
  children: Item[];
  /** Its place among its parent's children. */
  index: number;
  /** Which of its children or steps are shown, where that is not all of them. */
  page: Page | null;
}

interface Representative {
  /** The same place in the step on screen; null if it has none. */
  place: Place | null;
  item: Item;
  /** The innermost frame whose page or step hides the place itself. */
  hiddenBy: Place | null;
}

export class Scene {
  /** Parents come first, from the root on. */
  readonly items: Item[];
  readonly root: Item;
  /** Something is open whose ops have not loaded. */
  waitsForOps = false;
  private readonly byPlace = new Map<Place, Item>();
  private readonly representatives = new Map<Place, Representative>();

  constructor(
    readonly diagram: Diagram,
    top: Place,
    readonly folding: Folding,
  ) {
    this.items = [];
    this.root = this.add(top, null);
    this.representatives.set(top, { place: top, item: this.root, hiddenBy: null });
    for (const item of this.items)
      if (item === this.root || isOpen(item.place, folding)) this.fill(item);
  }

  itemAt(place: Place | undefined): Item | undefined {
    return place && this.byPlace.get(place);
  }

  /** The item that stands for a place: itself, its twin in the shown step, or what holds it. */
  itemFor(place: Place): Item | undefined {
    const item = this.representative(place)?.item;
    return item === this.root ? undefined : item;
  }

  /** The item that draws each op, of those in boxes that are open to their ops. */
  opItems(side: number): Map<number, Item> {
    const closed = this.items.filter(({ children }) => !children.length);
    return new Map(
      closed.flatMap((item) => opsOn(item.place.members ?? [], side).map((op) => [op, item])),
    );
  }

  /** Whether an edge runs between steps or pages of one frame, or inside a hidden one. */
  hides(source: Place, target: Place): boolean {
    return [source, target].some((end) => {
      const frame = this.representative(end)?.hiddenBy;
      return frame && contains(frame, source) && contains(frame, target);
    });
  }

  private add(place: Place, parent: Item | null): Item {
    const index = parent?.children.length ?? 0;
    const item = { id: this.items.length, place, parent, children: [], index, page: null };
    parent?.children.push(item);
    this.items.push(item);
    this.byPlace.set(place, item);
    return item;
  }

  private fill(item: Item): void {
    const inside = this.diagram.inside(item.place);
    if (!inside) {
      this.waitsForOps = true;
      return;
    }
    const page = pageOf(item.place, inside.length, this.folding);
    if (page.total > page.size || appearanceOf(item.place).kind === "repeat") item.page = page;
    for (const child of inside.slice(page.start, page.start + page.size))
      for (const place of this.drawnFor(child)) this.add(place, item);
  }

  private drawnFor(place: Place): Place[] {
    return isSeenThrough(place, this.folding)
      ? place.children.flatMap((child) => this.drawnFor(child))
      : [place];
  }

  private representative(place: Place): Representative | undefined {
    let found = this.representatives.get(place);
    if (found) return found;
    const unknown: Place[] = [];
    for (let next: Place | null = place; !found; next = next.parent) {
      if (!next) return undefined;
      found = this.representatives.get(next);
      if (!found) unknown.push(next);
    }
    for (const next of unknown.reverse()) {
      found = this.descend(found, next);
      this.representatives.set(next, found);
    }
    return found;
  }

  private descend(outer: Representative, child: Place): Representative {
    const { place: frame, item: holder } = outer;
    if (!frame || !holder.children.length) return outer;
    const page = holder.place === frame ? holder.page : null;
    const place =
      page && isFolded(frame, this.folding)
        ? frame.children[page.start]
        : counterpart(frame, child);
    const item = place && this.itemAt(this.drawnFor(place)[0]);
    const hiddenBy = page && (!item || place !== child) ? child.parent : outer.hiddenBy;
    if (!place || !item) return { place: null, item: holder, hiddenBy };
    return { place, item: item.place === place ? item : holder, hiddenBy };
  }
}

function firstTwin(place: Place): Place {
  let first = place;
  while (first.twin) first = first.twin;
  return first;
}

/** The child of `frame` that is `child` itself, or the same place in another step. */
function counterpart(frame: Place, child: Place): Place | undefined {
  if (child.parent === frame) return child;
  const first = firstTwin(child);
  return frame.children.find((candidate) => firstTwin(candidate) === first);
}
