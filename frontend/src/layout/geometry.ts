import { largest, smallest } from "../data/collections";

export interface Point {
  x: number;
  y: number;
}

export interface Size {
  width: number;
  height: number;
}

export interface Rect extends Point, Size {}

export function centreOf({ x, y, width, height }: Rect): Point {
  return { x: x + width / 2, y: y + height / 2 };
}

export function overlap(a: Rect, b: Rect): boolean {
  return a.x < b.x + b.width && b.x < a.x + a.width && a.y < b.y + b.height && b.y < a.y + a.height;
}

export function enclose(rects: Rect[]): Rect {
  const x = smallest(rects.map((rect) => rect.x));
  const y = smallest(rects.map((rect) => rect.y));
  const right = largest(rects.map((rect) => rect.x + rect.width));
  const bottom = largest(rects.map((rect) => rect.y + rect.height));
  return { x, y, width: right - x, height: bottom - y };
}

export function moved<T extends Point>(points: T[], by: Point): T[] {
  return points.map((point) => ({ ...point, x: point.x + by.x, y: point.y + by.y }));
}

export function between(a: Point, b: Point): Rect {
  return {
    x: Math.min(a.x, b.x),
    y: Math.min(a.y, b.y),
    width: Math.abs(a.x - b.x),
    height: Math.abs(a.y - b.y),
  };
}
