/** Lays out a scene: each open frame on its own, from the innermost out. */

import { append, groupBy, largest, reach, remember } from "../data/collections";
import { type Link, linksOf } from "../diagram/links";
import { lineage } from "../diagram/place";
import type { Item, Scene } from "../diagram/scene";
import { type Lane, layOutFrame, type Outline, type Trim } from "./frame";
import { overlap, type Point, type Rect, type Size } from "./geometry";
import { closedSize, type Form, formOf, type Label, labelsOf, trimOf } from "./labels";
import { BORDER } from "./order";
import { textWidth } from "./text";

const NO_TRIM: Trim = {
  headerHeight: 12,
  footerHeight: 12,
  titleWidth: 0,
  noteWidth: 0,
  footerWidth: 0,
};
/** Layers in a frame are made equally wide if that widens none by more than this. */
const MOST_WIDENING = 110;
/** The least width of a layer in a drawing that is one chain. */
const CHAIN_WIDTH = 230;
/** Past this many edges, their shapes would hide the drawing. */
const MOST_LABELLED_EDGES = 600;

export interface DrawnBox extends Rect {
  item: Item;
  form: Form;
  labels: (Label | null)[];
}

export interface DrawnEdge {
  link: Link;
  /** From top to bottom. */
  points: Point[];
  /** Its arrow is at the top. */
  reversed: boolean;
  /** Where its shape is written, if there is room. */
  labelAt: Point | null;
}

export interface Drawing extends Size {
  scene: Scene;
  /** By item id, so the first is the root, which is not drawn. */
  boxes: DrawnBox[];
  edges: DrawnEdge[];
}

/** A link's two ends, each with the frames around it up to the one that holds both. */
interface Course {
  link: Link;
  frame: Item;
  upper: Item[];
  lower: Item[];
  reversed: boolean;
}

export function layOut(scene: Scene): Drawing {
  const links = linksOf(scene);
  const courses = links.map(courseOf);
  for (const siblings of groupBy(courses, ({ frame }) => frame).values()) breakCycles(siblings);
  const lanes = scene.items.map(() => new Map<string, Lane>());
  const legs = courses.map((course) => legsOf(course, lanes));
  const boxes = placeBoxes(scene, lanes, isChain(links));
  const edges = courses.map(({ link, reversed, frame }, index): DrawnEdge => {
    const placed = legs[index].map((leg) => {
      const { x, y } = boxes[leg.frame.id];
      return leg.lane.points.map((point) => ({ x: point.x + x, y: point.y + y }));
    });
    const [start] = placed[legs[index].findIndex((leg) => leg.frame === frame)];
    return { link, reversed, points: placed.flat(), labelAt: { x: start.x + 7, y: start.y + 16 } };
  });
  thinLabels(edges, boxes);
  return { scene, boxes, edges, width: boxes[0].width, height: boxes[0].height };
}

function courseOf(link: Link): Course {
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
function breakCycles(courses: Course[]): void {
  const doubt = ({ link, upper, lower }: Course) =>
    link.back ? 2 : Number(upper[0].index > lower[0].index);
  const below = new Map<Item, Item[]>();
  const verdicts = new Map<string, boolean>();
  for (const course of courses.sort((a, b) => doubt(a) - doubt(b))) {
    const [[from], [to]] = [course.upper, course.lower];
    course.reversed = remember(verdicts, `${from.id} ${to.id}`, () => {
      const closes = doubt(course) > 0 && reach([to], (item) => below.get(item)).has(from);
      append(below, closes ? to : from, closes ? from : to);
      return closes;
    });
    if (course.reversed) [course.upper, course.lower] = [course.lower, course.upper];
  }
}

/** The lanes that an edge takes: out of the frames around one end, across, and into the others. */
function legsOf({ frame, upper, lower, reversed }: Course, lanes: Map<string, Lane>[]) {
  const signal = 2 * upper[upper.length - 1].id + Number(reversed);
  const leg = (holder: Item, from: number, to: number) => ({
    frame: holder,
    lane: remember(lanes[holder.id], `${from} ${to} ${signal}`, () => ({
      from,
      to,
      signal,
      reversed,
      points: [],
    })),
  });
  return [
    ...upper
      .slice(1)
      .map((item, depth) => leg(upper[depth], item.index, BORDER))
      .reverse(),
    leg(frame, upper[0].index, lower[0].index),
    ...lower.slice(1).map((item, depth) => leg(lower[depth], BORDER, item.index)),
  ];
}

function isChain(links: Link[]): boolean {
  const forward = links.filter(({ back }) => !back);
  const ends = [forward.map(({ source }) => source), forward.map(({ target }) => target)];
  return forward.length > 0 && ends.every((items) => new Set(items).size === forward.length);
}

function placeBoxes(scene: Scene, lanes: Map<string, Lane>[], chain: boolean): DrawnBox[] {
  const boxes = scene.items.map((item): DrawnBox => {
    const [form, labels] = [formOf(item), labelsOf(item)];
    return { item, form, labels, x: 0, y: 0, ...closedSize(form, labels) };
  });
  const outlines: Outline[] = [...boxes];
  if (chain) evenOut(boxes, CHAIN_WIDTH);
  for (const { item, labels } of boxes.toReversed()) {
    if (!item.children.length) continue;
    evenOut(
      item.children.map(({ id }) => boxes[id]),
      0,
    );
    const children = item.children.map(({ id }) => outlines[id]);
    const frame = layOutFrame(
      children,
      [...lanes[item.id].values()],
      item.parent ? trimOf(item, labels) : NO_TRIM,
    );
    outlines[item.id] = frame;
    Object.assign(boxes[item.id], { width: frame.width, height: frame.height });
    for (const { id, index } of item.children) Object.assign(boxes[id], frame.rects[index]);
  }
  for (const box of boxes) {
    if (!box.item.parent) continue;
    box.x += boxes[box.item.parent.id].x;
    box.y += boxes[box.item.parent.id].y;
  }
  return boxes;
}

function evenOut(boxes: DrawnBox[], least: number): void {
  const cards = boxes.filter(({ form }) => form === "card" || form === "group");
  const width = largest(
    cards.map((card) => card.width),
    least,
  );
  if (least || cards.every((card) => width - card.width <= MOST_WIDENING)) {
    for (const card of cards) card.width = width;
  }
}

/** Keeps a shape only where it is news, and covers no other shape. */
function thinLabels(edges: DrawnEdge[], boxes: DrawnBox[]): void {
  const taken: Rect[] = [];
  for (const edge of edges) {
    const { labelAt, link } = edge;
    const shapes = link.strokes.flatMap((stroke) => stroke?.shape || []);
    const isSaid = boxes[link.source.id].form === "pill";
    edge.labelAt = null;
    if (!labelAt || edge.reversed || isSaid || !shapes.length || edges.length > MOST_LABELLED_EDGES)
      continue;
    const rect = {
      ...labelAt,
      width: largest(shapes.map((shape) => textWidth(shape, "plain"))) + 4,
      height: 12,
    };
    if (taken.some((other) => overlap(rect, other))) continue;
    taken.push(rect);
    edge.labelAt = labelAt;
  }
}
