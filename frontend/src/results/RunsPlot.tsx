/** The metric against parameters or FLOPs. */

import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { clamp } from "../data/collections";
import type { SweepDocument, SweepRow } from "../data/resultDocuments";
import { shortCount } from "../data/wording";
import { Switch } from "../panels/parts";
import { update, view } from "../state/view";
import { Axes, type Bounds } from "./Axes";
import { openRun } from "./rows";
import { extent, isNumber, linearScale, logScale, usualExtent, valueText } from "./scales";

const LABEL_HEIGHT = 13;
const LETTER_WIDTH = 6.6;
const MOST_LABELS = 24;
/** Sizes that span more than this factor get a logarithmic axis. */
const LINEAR_SPAN = 20;

interface Point {
  row: SweepRow;
  x: number;
  y: number;
  /** Its name; with its value, if that is off the scale. */
  text: string;
}

export function RunsPlot({ table, rows }: { table: SweepDocument; rows: SweepRow[] }) {
  const hasFlops = table.rows.some(({ flops }) => flops);
  const across = hasFlops && view.across.value === "flops" ? "flops" : "parameters";
  const plotted = rows.filter((row) => isNumber(row[across]) && isNumber(row.score?.best));
  if (!table.metric || table.rows.filter(({ score }) => score).length < 2) return null;
  return (
    <figure class="plot">
      <figcaption>
        Best {table.metric.key} against{" "}
        {hasFlops ? (
          <span class="joined">
            <Switch on={across !== "flops"} title="" onChange={() => update({ across: "" })}>
              parameters
            </Switch>
            <Switch on={across === "flops"} title="" onChange={() => update({ across: "flops" })}>
              FLOPs
            </Switch>
          </span>
        ) : (
          "parameters"
        )}{" "}
        <span class="muted">Click a point to compare it with the baseline.</span>
      </figcaption>
      {plotted.length > 0 && <Points baseline={table.rows[0]} rows={plotted} across={across} />}
    </figure>
  );
}

function useSize() {
  const element = useRef<HTMLDivElement>(null);
  const [size, setSize] = useState({ width: 0, height: 0 });
  useLayoutEffect(() => {
    const observer = new ResizeObserver(([{ contentRect }]) =>
      setSize({ width: contentRect.width, height: contentRect.height }),
    );
    if (element.current) observer.observe(element.current);
    return () => observer.disconnect();
  }, []);
  return [element, size] as const;
}

interface PointsProps {
  baseline: SweepRow;
  rows: SweepRow[];
  across: "parameters" | "flops";
}

function Points({ baseline, rows, across }: PointsProps) {
  const [element, { width, height }] = useSize();
  const bounds = { left: 56, right: width - 16, top: 6, bottom: height - 22 };
  const sizes = extent(rows.map((row) => row[across] ?? 0));
  const range = [bounds.left + 110, bounds.right - 110];
  const isWide = sizes[0] > 0 && sizes[1] > LINEAR_SPAN * sizes[0];
  const x = isWide ? logScale(sizes, range) : linearScale(sizes, range, 6);
  // Only the bad side is cut: the best run must never be off the scale.
  const bests = rows.map(({ score }) => score?.best ?? 0);
  const usual = usualExtent(bests);
  // A point that is on the scale has its seeds' whole range on it too.
  const kept = rows.flatMap(({ is_baseline, score }, index) =>
    is_baseline || score?.effect === "better" || clamp(bests[index], ...usual) === bests[index]
      ? [score?.lowest, score?.highest]
      : [],
  );
  const { best: level = null, lowest = null, highest = null } = baseline.score ?? {};
  const spread = (highest ?? 0) - (lowest ?? 0);
  const band = level === null ? [] : [level - spread, level + spread];
  const [low, high] = extent([...usual, ...kept.filter(isNumber), ...band]);
  const isCut = bests.some((best) => best < low || best > high);
  const margin = isCut ? 30 : 12;
  const y = linearScale([low, high], [bounds.bottom - margin, bounds.top + margin], 5);
  const within = (value: number) => Math.max(bounds.top + 7, Math.min(bounds.bottom - 7, value));
  const points = rows.map((row, index): Point => {
    const best = bests[index];
    const arrow = best > high ? "↑" : best < low ? "↓" : "";
    const text = row.runs[0].name + (arrow && ` ${arrow} ${valueText(best)}`);
    const place = arrow ? within(best > high ? -Infinity : Infinity) : y(best);
    return { row, x: x(row[across] ?? 0), y: place, text };
  });
  const labels = placeLabels(points, bounds);
  return (
    <div ref={element} class="area">
      {width > 0 && (
        <svg class="chart" width={width} height={height} aria-label="Plot of the runs">
          {band.length > 0 && (
            <g class="band">
              <rect
                x={bounds.left}
                width={Math.max(0, bounds.right - bounds.left)}
                y={y(band[1])}
                height={Math.max(1, y(band[0]) - y(band[1]))}
              />
              <text x={bounds.right - 4} y={y(band[1]) - 4} text-anchor="end">
                {spread ? "baseline ± its seeds’ spread" : "baseline"}
              </text>
            </g>
          )}
          <Axes x={x} y={y} bounds={bounds} xText={shortCount} />
          {[...points].reverse().map((point) => {
            const { runs, score, is_baseline } = point.row;
            const label = labels.get(point);
            const seeds = [score?.lowest, score?.highest].filter(isNumber).map((v) => within(y(v)));
            return (
              // biome-ignore lint/a11y/noStaticElementInteractions: each row has a Compare button too
              <g
                key={runs[0].name}
                class={`point ${is_baseline ? "baseline" : (score?.effect ?? "")}`}
                onClick={() => openRun(runs[0].graph, baseline.runs[0].graph)}
              >
                <title>{`${runs[0].name}: ${valueText(score?.best ?? null)}\n${point.row.edit}`}</title>
                <path d={`M${point.x},${seeds[0]}V${seeds[1]}`} />
                <circle cx={point.x} cy={point.y} r={points.length > 100 ? 3 : 5} />
                {label && (
                  <text
                    x={label.left < point.x ? label.right : label.left}
                    y={label.top + LABEL_HEIGHT - 3}
                    text-anchor={label.left < point.x ? "end" : "start"}
                  >
                    {point.text}
                  </text>
                )}
              </g>
            );
          })}
        </svg>
      )}
    </div>
  );
}

/** In the table's order, each label takes the first free place beside its point, or is left out. */
function placeLabels(points: Point[], chart: Bounds): Map<Point, Bounds> {
  const taken = points.map(({ x, y }) => ({
    left: x - 4,
    right: x + 4,
    top: y - 4,
    bottom: y + 4,
  }));
  const isFree = (box: Bounds) =>
    box.left > chart.left &&
    box.right < chart.right &&
    !taken.some(
      (other) =>
        other.left < box.right &&
        box.left < other.right &&
        other.top < box.bottom &&
        box.top < other.bottom,
    );
  const labels = new Map<Point, Bounds>();
  for (const point of points.slice(0, MOST_LABELS)) {
    const width = point.text.length * LETTER_WIDTH;
    const places = [0, -5, 5].flatMap((shift) =>
      [point.x + 9, point.x - 9 - width].map((left) => {
        const top = point.y + shift - LABEL_HEIGHT / 2;
        return { left, right: left + width, top, bottom: top + LABEL_HEIGHT };
      }),
    );
    const free = places.find(isFree);
    if (free) taken.push(labels.set(point, free).get(point) as Bounds);
  }
  return labels;
}
