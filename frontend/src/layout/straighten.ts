/** Moves balanced columns sideways wherever that leaves fewer edges bent, and the drawing no wider. */

import { clamp, largest, smallest, sum } from "../data/collections";
import type { Column } from "./align";

/** The search takes about the cube of their number in steps. A first screen has fewer. */
const MOST_COLUMNS = 30;
const MOST_ROUNDS = 3;
const ROUNDING = 0.005;

type Pull = Column["pulls"][number];

export function widthOf(columns: Column[]): number {
  return (
    largest(columns.map(({ x, extent }) => x + extent.right)) -
    smallest(columns.map(({ x, extent }) => x - extent.left))
  );
}

/** The columns are in order from left to right. */
export function straighten(columns: Column[]): void {
  if (columns.length > MOST_COLUMNS) return;
  const width = widthOf(columns);
  const bends = () =>
    sum(columns.map(({ x, pulls }) => pulls.filter((pull) => isBent(x, pull)).length));
  const middles = columns.flatMap((column) => middleOf(column).map((pull) => ({ column, pull })));
  const isAllowed = () =>
    widthOf(columns) <= width + ROUNDING &&
    middles.every(({ column, pull }) => Math.abs(pull.column.x + pull.offset - column.x) < 1);
  let fewest = bends();
  for (let round = 0, before = Infinity; round < MOST_ROUNDS && fewest < before; round++) {
    before = fewest;
    for (const column of columns) {
      for (const pull of column.pulls) {
        if (!isBent(column.x, pull)) continue;
        // An edge looks best in the middle of both boxes. Failing that, the column moves least.
        for (const x of [pull.column.x + pull.offset, nearestStraight(column.x, pull)]) {
          const xs = columns.map((one) => one.x);
          push(columns, column, x);
          if (bends() < fewest && isAllowed()) fewest = bends();
          else for (const [index, one] of columns.entries()) one.x = xs[index];
        }
      }
    }
  }
}

/** The edge to the middle branch of a fork, such as the one to q, k and v. Its symmetry is worth a bend. */
function middleOf({ x, pulls }: Column): Pull[] {
  const distance = (pull: Pull) => pull.column.x + pull.offset - x;
  const sides = pulls.filter((pull) => isBent(x, pull)).map((pull) => Math.sign(distance(pull)));
  return sides.length && !sum(sides) ? pulls.filter((pull) => Math.abs(distance(pull)) < 1) : [];
}

function nearestStraight(x: number, { column, offset, play }: Pull): number {
  return clamp(x, column.x + offset - play.left, column.x + offset + play.right);
}

const isBent = (x: number, pull: Pull) => Math.abs(nearestStraight(x, pull) - x) > ROUNDING;

/** Moves a column, and those in its way. */
function push(columns: Column[], moving: Column, x: number): void {
  const isRightwards = x > moving.x;
  moving.x = x;
  for (const left of isRightwards ? columns : columns.toReversed()) {
    for (const { column, distance } of left.clearances) {
      if (isRightwards) column.x = Math.max(column.x, left.x + distance);
      else left.x = Math.min(left.x, column.x - distance);
    }
  }
}
