/** Lays out a scene: each open frame on its own, from the innermost out. */

import { append, groupBy, reach, remember, sum } from "../data/collections";
import { type Link, linksOf } from "../diagram/links";
import { appearanceOf, lineage } from "../diagram/place";
import type { Item, Scene } from "../diagram/scene";
import { routeAcross } from "./across";
import { type Frame, layOutFrame, type Trim } from "./frame";
import { moved, type Point, type Rect, type Size } from "./geometry";
import type { Leg, Outline } from "./grid";
import { closedSize, coveredBy, type Form, formOf, type Label, labelsOf, trimOf } from "./labels";
import { BORDER } from "./order";
import { placeShapes } from "./shapes";
import { overhangOf, type Stub, statesOf, stubsOf } from "./sides";

const NO_TRIM: Trim = {
  headerHeight: 8,
  footerHeight: 4,
  titleWidth: 0,
  noteWidth: 0,
  footerWidth: 0,
};
/** Layers in a frame whose widths differ by no more than this are made equally wide. */
const MOST_WIDENING = 70;
/** The least width of a layer in a drawing that is one chain. */
const CHAIN_WIDTH = 230;
/** A larger drawing is not seen whole, and laying it out twice would be felt. */
const MOST_LINKS_RETRIED = 200;

export interface DrawnBox extends Rect {
  item: Item;
  form: Form;
  labels: (Label | null)[];
  covered: Outline["covered"];
  stubs: Stub[];
  /** The shapes of what it hands to itself; null if it is no cell. */
  state: string[] | null;
}

export interface DrawnEdge {
  link: Link;
  /** From top to bottom, or from left to right if it runs across. */
  points: Point[];
  target: DrawnBox;
  /** Its arrow is at the top. */
  reversed: boolean;
  /** It joins the sides of two boxes, in stacks that stand side by side. */
  across: boolean;
  /** Where its shape is written, if there is room. */
  labelAt: Point | null;
}

export interface Drawing extends Size {
  scene: Scene;
  /** By item id, so the first is the root, which is not drawn. */
  boxes: DrawnBox[];
  edges: DrawnEdge[];
  crossings: number;
}

/** A link's two ends, each with the frames around it up to the one that holds both. */
interface Route {
  link: Link;
  frame: Item;
  upper: Item[];
  lower: Item[];
  reversed: boolean;
}

export function layOut(scene: Scene): Drawing {
  const all = linksOf(scene);
  const crossing = all.filter(({ mayRunAcross }) => mayRunAcross);
  let drawing = layOutRows(
    scene,
    all.filter(({ mayRunAcross }) => !mayRunAcross),
  );
  const { boxes } = drawing;
  const across = crossing.flatMap((link): DrawnEdge[] => {
    const target = boxes[link.target.id];
    const points = routeAcross(boxes[link.source.id], target, boxes);
    return points ? [{ link, points, target, reversed: false, across: true, labelAt: null }] : [];
  });
  if (across.length < crossing.length) drawing = layOutRows(scene, all);
  else drawing.edges.push(...across);
  placeShapes(drawing.edges, drawing.boxes);
  return drawing;
}

function layOutRows(scene: Scene, all: Link[]): Drawing {
  const links = all.filter(({ isStub }) => !isStub);
  const planned = links.map(routeOf);
  for (const siblings of groupBy(planned, ({ frame }) => frame).values()) breakCycles(siblings);
  const legsIn = scene.items.map(() => new Map<string, Leg>());
  const bundles = bundlesOf(links);
  const legs = planned.map((route, index) => legsOf(route, bundles[index], legsIn));
  const attempt = () => {
    const { boxes, routes, crossings } = placeBoxes(scene, legsIn, all);
    const edges = planned.map(({ link, reversed }, index): DrawnEdge => {
      const points = legs[index].flatMap(({ frame, leg }) =>
        moved(routes.get(leg) ?? [], boxes[frame.id]),
      );
      return {
        link,
        reversed,
        across: false,
        points,
        target: boxes[link.target.id],
        labelAt: null,
      };
    });
    return { boxes, edges, crossings };
  };
  let best = attempt();
  // A frame orders its ports before its surroundings are laid out. A second try knows them.
  if (
    best.crossings &&
    links.length <= MOST_LINKS_RETRIED &&
    legs.some(({ length }) => length > 1)
  ) {
    for (const [index, { points }] of best.edges.entries()) {
      for (const { leg } of legs[index]) {
        if (leg.from === BORDER) leg.outside = points[0].x;
        if (leg.to === BORDER) leg.outside = points[points.length - 1].x;
      }
    }
    const second = attempt();
    if (second.crossings < best.crossings) best = second;
  }
  const { boxes, edges, crossings } = best;
  return { scene, boxes, edges, crossings, width: boxes[0].width, height: boxes[0].height };
}

/** Each link runs with the others at its busier end. A bundle only fans out or only fans in, so it is never ambiguous. */
function bundlesOf(links: Link[]): number[] {
  const leaving = groupBy(links, ({ source }) => source);
  const arriving = groupBy(links, ({ target }) => target);
  return links.map(({ source, target }) =>
    (arriving.get(target)?.length ?? 0) > (leaving.get(source)?.length ?? 0)
      ? 2 * target.id + 1
      : 2 * source.id,
  );
}

function routeOf(link: Link): Route {
  const [upper, lower] = [lineage(link.source), lineage(link.target)];
  const fork = upper.findIndex((item, depth) => item !== lower[depth]);
  return {
    link,
    frame: upper[fork - 1],
    upper: upper.slice(fork),
    lower: lower.slice(fork),
    reversed: false,
  };
}

/** Reverses the edges of one frame that would close a cycle: loops' first, then those against flow order. */
function breakCycles(planned: Route[]): void {
  const doubt = ({ link, upper, lower }: Route) =>
    link.back ? 2 : Number(upper[0].index > lower[0].index);
  const below = new Map<Item, Item[]>();
  const verdicts = new Map<string, boolean>();
  for (const route of planned.sort((a, b) => doubt(a) - doubt(b))) {
    const [[from], [to]] = [route.upper, route.lower];
    route.reversed = remember(verdicts, `${from.id} ${to.id}`, () => {
      const closes = doubt(route) > 0 && reach([to], (item) => below.get(item)).has(from);
      append(below, closes ? to : from, closes ? from : to);
      return closes;
    });
    if (route.reversed) [route.upper, route.lower] = [route.lower, route.upper];
  }
}

/** The legs that an edge takes: out of the frames around one end, across, and into the others. */
function legsOf(
  { frame, upper, lower, reversed }: Route,
  shared: number,
  legsIn: Map<string, Leg>[],
) {
  const bundle = 2 * shared + Number(reversed);
  const legIn = (holder: Item, from: number, to: number) => ({
    frame: holder,
    leg: remember(
      legsIn[holder.id],
      `${from} ${to} ${bundle}`,
      (): Leg => ({
        from,
        to,
        bundle,
        reversed,
      }),
    ),
  });
  return [
    ...upper
      .slice(1)
      .map((item, depth) => legIn(upper[depth], item.index, BORDER))
      .reverse(),
    legIn(frame, upper[0].index, lower[0].index),
    ...lower.slice(1).map((item, depth) => legIn(lower[depth], BORDER, item.index)),
  ];
}

function isChain(links: Link[]): boolean {
  const forward = links.filter(({ back, isStub }) => !back && !isStub);
  const ends = [forward.map(({ source }) => source), forward.map(({ target }) => target)];
  return forward.length > 0 && ends.every((items) => new Set(items).size === forward.length);
}

function placeBoxes(scene: Scene, legsIn: Map<string, Leg>[], links: Link[]) {
  const chain = isChain(links) && !scene.folding.narrow;
  const stubLinks = groupBy(
    links.filter(({ isStub }) => isStub),
    ({ target }) => target,
  );
  const states = statesOf(scene);
  const routes = new Map<Leg, Point[]>();
  const boxes = scene.items.map((item): DrawnBox => {
    const [form, labels] = [formOf(item), labelsOf(item, scene.folding.narrow)];
    return {
      item,
      form,
      labels,
      covered: coveredBy(labels),
      stubs: [],
      state: states.get(item) ?? null,
      x: 0,
      y: 0,
      ...closedSize(form, labels, scene.folding.narrow),
    };
  });
  const frames = new Map<Item, Frame>();
  if (chain)
    for (const card of boxes.filter(isCard)) card.width = Math.max(card.width, CHAIN_WIDTH);
  if (chain) evenOut(boxes);
  for (const { item, labels } of boxes.toReversed()) {
    if (!item.children.length) continue;
    evenOut(item.children.map(({ id }) => boxes[id]));
    const children = item.children.map((child): Outline => {
      const box = boxes[child.id];
      box.stubs = stubsOf(child, stubLinks.get(child) ?? [], box);
      return frames.get(child) ?? outlineOf(box, scene.folding.narrow);
    });
    const holdsBadges = item.children.some(({ id }) => (boxes[id].covered?.right ?? 0) > 0);
    const frame = layOutFrame(
      children,
      [...legsIn[item.id].values()],
      item.parent ? trimOf(item, labels, holdsBadges) : NO_TRIM,
      scene.folding,
    );
    frames.set(item, frame);
    for (const [leg, points] of frame.routes) routes.set(leg, points);
    Object.assign(boxes[item.id], { width: frame.width, height: frame.height });
    for (const { id, index } of item.children) {
      const { x, y, width } = frame.rects[index];
      if (children[index].mayStretch) boxes[id].width = width;
      Object.assign(boxes[id], {
        x: x + (width - boxes[id].width) / 2 + (children[index].axis ?? 0),
        y,
      });
    }
  }
  for (const box of boxes) {
    if (!box.item.parent) continue;
    box.x += boxes[box.item.parent.id].x;
    box.y += boxes[box.item.parent.id].y;
  }
  return { boxes, routes, crossings: sum([...frames.values()].map(({ crossings }) => crossings)) };
}

function outlineOf(box: DrawnBox, narrow: boolean): Outline {
  const { left, right } = overhangOf(box, box.stubs, box.state);
  const { width, height, covered } = box;
  return {
    width: left + width + right,
    height,
    covered,
    coreWidth: width,
    isCentred: box.form === "sign" || box.labels.includes(null),
    mayStretch: box.form === "chip" && !narrow && !left && !right && !box.labels.includes(null),
    isInput: appearanceOf(box.item.place).kind === "input",
    axis: (left - right) / 2,
  };
}

const isCard = ({ form }: DrawnBox) => form === "card" || form === "group";

function evenOut(boxes: DrawnBox[]): void {
  let width = Infinity;
  for (const card of boxes.filter(isCard).sort((a, b) => b.width - a.width)) {
    if (width - card.width > MOST_WIDENING) width = card.width;
    card.width = width;
  }
}
