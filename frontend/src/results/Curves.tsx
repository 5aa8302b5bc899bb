/** The two runs of a comparison, by one metric. */

import { breakable, Section } from "../panels/parts";
import { subjects } from "../state/drawn";
import { nameOf } from "../state/library";
import { update, view } from "../state/view";
import { Axes } from "./Axes";
import { extent, isNumber, linearScale, pathOf, stepScale, valueText } from "./scales";
import { curvesOf, metricName, sweep } from "./state";

const SIZE = { width: 272, height: 130 };
const BOUNDS = { left: 44, right: SIZE.width - 12, top: 6, bottom: SIZE.height - 20 };

export function Curves() {
  const [a, b] = subjects.value.map((graph) => curvesOf(graph)?.metrics ?? []);
  const shared = a.filter(({ key }) => b.some((other) => other.key === key));
  if (!shared.length) return null;
  const wanted = view.metric.value.replace(/^\w+:/, "");
  const metric = shared.find(({ key }) => key === wanted) ?? shared[0];
  const higher =
    metric.key === wanted ? view.metric.value.startsWith("highest") : metric.higher_is_better;
  const pair = [a, b].flatMap((side) => side.find(({ key }) => key === metric.key) ?? []);
  const steps = extent(pair.flatMap(({ curve }) => curve.steps));
  const values = extent(pair.flatMap(({ curve }) => curve.values).filter(isNumber));
  const x = stepScale(steps, [BOUNDS.left, BOUNDS.right]);
  const y = linearScale(values, [BOUNDS.bottom - 4, BOUNDS.top]);
  return (
    <div class="curves">
      <Section title="Result">
        <select
          aria-label="Metric"
          onChange={({ currentTarget }) => update({ metric: currentTarget.value })}
        >
          {shared.map((each) => (
            <option key={each.key} value={metricName(each)} selected={each === metric}>
              {each.key}
            </option>
          ))}
        </select>
        <svg class="chart" viewBox={`0 0 ${SIZE.width} ${SIZE.height}`} role="img">
          <title>{`${metric.key} by step`}</title>
          <Axes x={x} y={y} bounds={BOUNDS} />
          {pair.map(({ curve }, side) => (
            <path
              key={side}
              class={`curve ${side ? "" : "behind dashed"}`}
              d={pathOf(curve.steps, curve.values, x, y)}
            />
          ))}
        </svg>
        {pair.map(({ curve, lowest, highest }, side) => (
          <div key={side} class="fact">
            <span>
              <i class={`key ${side ? "" : "behind"}`} />
              {"AB"[side]} · {nameOf(subjects.value[side])}
            </span>
            <span class="muted">
              best {valueText(higher ? highest : lowest)}, last{" "}
              {valueText(curve.values[curve.values.length - 1])}
            </span>
          </div>
        ))}
        <Setting />
      </Section>
    </div>
  );
}

/** What the table of runs said of B, if A is its baseline. An hparam is often the whole edit. */
function Setting() {
  const [a, b] = subjects.value.map((graph) =>
    sweep.value?.rows.find(({ runs }) => runs.some((run) => run.graph === graph)),
  );
  if (!a?.is_baseline || !b || a === b) return null;
  return (
    <>
      {b.hparams.length > 0 && <p>Hparams: {breakable(b.hparams.join(", "))}</p>}
      {b.findings.map(({ message }) => (
        <p key={message} class="worse">
          ⚠ B: {breakable(message)}
        </p>
      ))}
    </>
  );
}
