import { useState } from "preact/hooks";
import type { Curve, RowScore, SweepDocument, SweepRow, SweepRun } from "../data/resultDocuments";
import { counted, fullCount, shortCount } from "../data/wording";
import { breakable, Few } from "../panels/parts";
import { isListed, nameOf, offers } from "../state/library";
import { go, update, view } from "../state/view";
import { shortFlops } from "./counted";
import { openRun, partnerOf } from "./rows";
import { extent, isNumber, linearScale, pathOf, valueText } from "./scales";
import { isAwaited, sweepKey } from "./state";

const ROWS_AT_A_TIME = 100;
const HPARAMS_SHOWN = 6;
const SPARKLINE = { width: 96, height: 24 };
const EFFECT_WORDS = {
  better: "better",
  worse: "worse",
  "within-spread": "within the seeds’ spread",
  equal: "",
};

interface Props {
  table: SweepDocument;
  rows: SweepRow[];
}

export function RunsTable({ table, rows }: Props) {
  const [limit, setLimit] = useState(ROWS_AT_A_TIME);
  const { metric } = table;
  const hasFlops = table.rows.some(({ flops }) => flops !== null);
  const order = view.order.value || (metric ? `${metric.higher_is_better ? "-" : ""}best` : "");
  const heading = (column: string, title: string, kind = "number") => {
    const way = order === column ? "ascending" : order === `-${column}` ? "descending" : undefined;
    return (
      <th class={kind} aria-sort={way}>
        <button
          type="button"
          class="plain"
          onClick={() => update({ order: way === "ascending" ? `-${column}` : column })}
        >
          {title}
          {way && (way === "ascending" ? " ▴" : " ▾")}
        </button>
      </th>
    );
  };
  return (
    <>
      <table>
        <thead>
          <tr>
            <th title="The run that the others are told from">Baseline</th>
            {heading("run", "Run", "")}
            {heading("edit", "Against the baseline", "edit")}
            {heading("parameters", "Parameters")}
            {hasFlops && heading("flops", "FLOPs")}
            {metric && heading("best", "Best")}
            {metric && heading("last", "Last")}
            {metric && heading("difference", "Difference", "")}
            {metric && <th>Curve</th>}
            <th>
              <span class="unseen">Compare</span>
            </th>
          </tr>
        </thead>
        <tbody>
          {rows.slice(0, limit).map((row) => (
            <Row key={row.runs[0].name} row={row} table={table} hasFlops={hasFlops} />
          ))}
        </tbody>
      </table>
      {rows.length > limit && (
        <button type="button" class="more link" onClick={() => setLimit(limit + ROWS_AT_A_TIME)}>
          {fullCount(rows.length - limit)} more
        </button>
      )}
    </>
  );
}

function Row({ row, table, hasFlops }: { row: SweepRow; table: SweepDocument; hasFlops: boolean }) {
  const [{ graph, name }] = row.runs;
  const [baseline] = table.rows;
  const partner = partnerOf(graph, baseline.runs[0].graph);
  return (
    <tr class={row.is_baseline ? "baseline" : ""}>
      <td class="choice">
        <input
          type="radio"
          name="baseline"
          aria-label={`Make ${name} the baseline`}
          checked={isAwaited.value ? graph === view.baseline.value : row.is_baseline}
          disabled={!isListed(graph) || !offers(sweepKey(graph, view.metric.value))}
          onChange={() => update({ baseline: graph })}
        />
      </td>
      <th scope="row">
        <Names runs={row.runs} />
      </th>
      <td class="edit">
        <Edit row={row} />
      </td>
      <td class="number" title={row.parameters_text}>
        {row.parameters === null && row.least_parameters
          ? `≥ ${shortCount(row.least_parameters)}`
          : shortCount(row.parameters)}
      </td>
      {hasFlops && (
        <td class="number" title={`${fullCount(row.flops)} FLOPs for one example`}>
          {row.flops === null ? "unknown" : shortFlops(row.flops)}
        </td>
      )}
      {row.score && <Score score={row.score} baseline={row.is_baseline ? null : baseline.score} />}
      {!row.score && table.metric && (
        <td class="muted missing" colSpan={4}>
          does not log {table.metric.key}
        </td>
      )}
      <td>
        {partner && (
          <button
            type="button"
            class="link"
            title={`Compare with ${nameOf(partner)}`}
            onClick={() => openRun(graph, baseline.runs[0].graph)}
          >
            Compare
          </button>
        )}
      </td>
    </tr>
  );
}

function Names({ runs }: { runs: SweepRun[] }) {
  const [open, setOpen] = useState(false);
  const link = ({ graph, name }: SweepRun) =>
    isListed(graph) ? (
      <button
        type="button"
        class="link name"
        title="Open its model"
        onClick={() => go({ mode: "model", graph })}
      >
        {breakable(name)}
      </button>
    ) : (
      <span class="name">{breakable(name)}</span>
    );
  if (open) {
    return (
      <Few of={runs}>
        {(run) => (
          <div key={run.name}>
            {link(run)} {run.best !== null && <span class="muted">{valueText(run.best)}</span>}
          </div>
        )}
      </Few>
    );
  }
  return (
    <>
      {link(runs[0])}
      {runs.length > 1 && (
        <button
          type="button"
          class="plain muted"
          title={`Show all ${counted(runs.length, "run")}`}
          onClick={() => setOpen(true)}
        >
          +{fullCount(runs.length - 1)}
        </button>
      )}
    </>
  );
}

function Edit({
  row: { is_baseline, same_model, like, edit, hparams, findings },
}: {
  row: SweepRow;
}) {
  if (is_baseline && !findings.length) return <span class="muted">{edit}</span>;
  const lead = like ? `as ${like}${edit && ", and "}` : same_model && !is_baseline && "same model";
  const hidden = hparams.length - HPARAMS_SHOWN;
  return (
    <>
      <span class="muted">{lead}</span>
      {same_model && !is_baseline && edit && " · "}
      <span class={is_baseline ? "muted" : ""}>{breakable(edit)}</span>
      {hparams.slice(0, HPARAMS_SHOWN).map((text) => (
        <span
          key={text}
          class={`hparam ${same_model ? "" : "muted"}`}
          title="An hparam that differs"
        >
          {text}
        </span>
      ))}
      {hidden > 0 && (
        <span class="hparam muted" title={hparams.slice(HPARAMS_SHOWN).join("\n")}>
          {hidden} more
        </span>
      )}
      {findings.map(({ message }) => (
        <div key={message} class="worse">
          ⚠ {breakable(message)}
        </div>
      ))}
    </>
  );
}

function Score({ score, baseline }: { score: RowScore; baseline: RowScore | null }) {
  const { best, last, lowest, highest, run_count, difference, effect } = score;
  const ofMany = run_count > 1 ? `The mean of ${run_count} runs` : undefined;
  return (
    <>
      <td class="number strong" title={ofMany}>
        {valueText(best)}
      </td>
      <td class="number" title={ofMany}>
        {valueText(last)}
      </td>
      <td class="difference">
        {difference !== null && effect && (
          <div class={effect === "better" || effect === "worse" ? effect : "muted"}>
            {difference > 0 && "+"}
            {difference ? valueText(difference, 2) : "equal"} {EFFECT_WORDS[effect]}
          </div>
        )}
        {run_count > 1 && best !== null && (
          <div class="muted">
            {run_count} runs, {valueText(lowest)} to {valueText(highest)}
          </div>
        )}
      </td>
      <td>
        <Sparkline curve={score.curve} behind={baseline?.curve} />
      </td>
    </>
  );
}

function Sparkline({ curve, behind }: { curve: Curve; behind?: Curve }) {
  const curves = behind ? [behind, curve] : [curve];
  const x = linearScale(extent(curves.flatMap(({ steps }) => steps)), [2, SPARKLINE.width - 2]);
  const values = curves.flatMap((each) => each.values).filter(isNumber);
  const y = linearScale(extent(values), [SPARKLINE.height - 2, 2]);
  return (
    <svg class="chart" {...SPARKLINE} role="img">
      <title>{behind ? "The metric by step, over the baseline's" : "The metric by step"}</title>
      {curves.map((each, index) => (
        <path
          key={index}
          class={`curve ${each === curve && behind ? "" : "behind"}`}
          d={pathOf(each.steps, each.values, x, y)}
        />
      ))}
    </svg>
  );
}
