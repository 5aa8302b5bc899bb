/** A layer's logged weights, gradients and activations over the steps. */

import type { HistogramEntry } from "../data/resultDocuments";
import { commonScope, fullCount, lastSegment } from "../data/wording";
import { breakable, Few, Section } from "../panels/parts";
import { host } from "../state/library";
import { extent, isNumber, linearScale, pathOf, type Scale, valueText } from "./scales";
import { trainingOf } from "./state";

const QUANTITIES = ["weights", "gradients", "activations"] as const;
const SIZE = { width: 240, height: 58 };
const BOUNDS = { left: 54, right: SIZE.width - 2, top: 3, bottom: SIZE.height - 15 };

export function Histograms({ graph, layer }: { graph: string; layer: number }) {
  const own = trainingOf(graph)?.histograms.filter((entry) => entry.layer === layer) ?? [];
  const start = commonScope(own.map(({ variable }) => variable).filter(Boolean)).length;
  return (
    <>
      {QUANTITIES.map((quantity) => {
        const entries = own.filter((entry) => entry.quantity === quantity);
        return (
          entries.length > 0 && (
            <Section key={quantity} title={`Logged ${quantity}`}>
              <Few of={entries} first={3}>
                {(entry) => (
                  <Histogram
                    key={`${entry.run} ${entry.tag}`}
                    entry={entry}
                    name={entry.variable.slice(start) || lastSegment(entry.tag)}
                  />
                )}
              </Few>
            </Section>
          )
        );
      })}
    </>
  );
}

function Histogram({ entry, name }: { entry: HistogramEntry; name: string }) {
  const { steps, low, high, mean, deviation, run, tag } = entry;
  const [least, most] = extent([...low, ...high].filter(isNumber));
  const x = linearScale(extent(steps), [BOUNDS.left, BOUNDS.right]);
  const y = linearScale([least, most], [BOUNDS.bottom, BOUNDS.top]);
  const around = (sign: number) =>
    mean.map((centre, at) =>
      centre === null
        ? null
        : Math.max(least, Math.min(most, centre + sign * (deviation[at] ?? 0))),
    );
  const last = steps.length - 1;
  const broken = mean[last] === null ? steps[mean.map(isNumber).lastIndexOf(true) + 1] : undefined;
  const link = host.linkToTag?.(run, tag);
  return (
    <div class="histogram">
      <div class="fact">
        {link ? (
          <a class="link" href={link} target="_parent" title={`Open ${tag} in Time Series`}>
            {breakable(name)} ↗
          </a>
        ) : (
          <span title={tag}>{breakable(name)}</span>
        )}
        <span class={broken === undefined ? "muted" : "fault"}>
          {broken === undefined ? `last std ${valueText(deviation[last], 3)}` : "not finite"}
        </span>
      </div>
      <svg class="chart" viewBox={`0 0 ${SIZE.width} ${SIZE.height}`} role="img">
        <title>{`${tag} by step: its range, its mean ± one standard deviation, and its mean`}</title>
        <path class="range" d={areaOf(steps, low, high, x, y)} />
        <path class="range" d={areaOf(steps, around(-1), around(1), x, y)} />
        <path class="curve" d={pathOf(steps, mean, x, y)} />
        {broken !== undefined && (
          <path
            class="broken"
            d={`M${x(broken) - 2},0H${BOUNDS.right}V${BOUNDS.bottom}H${x(broken) - 2}Z`}
          />
        )}
        <g class="axes" text-anchor="end">
          {least <= most && (
            <>
              <text x={BOUNDS.left - 4} y={BOUNDS.top + 8}>
                {valueText(most, 2)}
              </text>
              <text x={BOUNDS.left - 4} y={BOUNDS.bottom}>
                {valueText(least, 2)}
              </text>
            </>
          )}
          <text x={BOUNDS.left} y={SIZE.height - 2} text-anchor="start">
            step {fullCount(steps[0])}
          </text>
          <text x={BOUNDS.right} y={SIZE.height - 2}>
            {last > 0 && fullCount(steps[last])}
          </text>
        </g>
      </svg>
    </div>
  );
}

type Values = (number | null)[];

function areaOf(steps: number[], lower: Values, upper: Values, x: Scale, y: Scale): string {
  const edge = (values: Values) =>
    values.flatMap((value, at) => (value === null ? [] : `${x(steps[at])},${y(value)}`));
  const corners = [...edge(upper), ...edge(lower).reverse()];
  return corners.length ? `M${corners.join("L")}Z` : "";
}
