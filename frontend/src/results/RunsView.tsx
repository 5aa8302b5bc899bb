/** The runs of the logdir: each one's edit from the baseline, and its result. */

import type { SweepDocument } from "../data/resultDocuments";
import { counted, fullCount } from "../data/wording";
import { Notes, Problems } from "../panels/Findings";
import { Waiting } from "../panels/parts";
import { offers } from "../state/library";
import { update, view } from "../state/view";
import { runFilter } from "./filter";
import { RunsExport } from "./RunsExport";
import { RunsPlot } from "./RunsPlot";
import { RunsTable } from "./RunsTable";
import { sortedRows } from "./rows";
import { isAwaited, metricName, sweep, sweepKey, sweepResource } from "./state";

export function RunsView() {
  const [table, filter] = [sweep.value, view.models.value];
  if (!table) return <Waiting on={sweepResource.value} />;
  const { rows, done, total } = table;
  const passing = runFilter(filter);
  const shown = sortedRows(rows, view.order.value).flatMap((row) => {
    const runs = passing(row);
    return runs.length ? { ...row, runs } : [];
  });
  const runsIn = (list: typeof rows) => list.reduce((sum, { runs }) => sum + runs.length, 0);
  const error = sweepResource.value.error.value;
  return (
    <main class="runs" aria-busy={isAwaited.value}>
      <div class="bar">
        <h2>
          {counted(table.model_count, "model")} in {counted(runsIn(rows), "run")}
        </h2>
        <input
          type="search"
          aria-label="Filter models"
          placeholder="Filter: lstm, conv 64, >1M"
          value={filter}
          onInput={(event) => update({ models: event.currentTarget.value })}
        />
        <MetricMenus table={table} />
        {filter && <span class="muted">{fullCount(runsIn(shown))} shown</span>}
        {done < total && (
          <label class="muted">
            <progress value={done} max={total} /> {fullCount(done)} of {fullCount(total)} read
          </label>
        )}
        <RunsExport table={table} rows={shown} />
      </div>
      {error && <p class="note warning">{error}</p>}
      {table.conclusion && <p class="conclusion">{table.conclusion}</p>}
      <div class="sheet">
        {shown.length > 0 && <RunsTable table={table} rows={shown} />}
        {filter && !shown.length && <p class="muted">No run matches.</p>}
      </div>
      <RunsPlot table={table} rows={shown} />
      {table.notes.length + table.problems.length > 0 && (
        <div class="remarks">
          <Notes texts={table.notes} />
          <Problems problems={table.problems} />
        </div>
      )}
    </main>
  );
}

function MetricMenus({ table: { metric, metrics } }: { table: SweepDocument }) {
  if (!metric) return null;
  const listed = metrics.some(({ key }) => key === metric.key) ? metrics : [metric, ...metrics];
  const option = (name: string, text: string, selected: boolean) => (
    <option
      key={name}
      value={name}
      selected={selected}
      disabled={!offers(sweepKey(view.baseline.value, name))}
    >
      {text}
    </option>
  );
  const choose = ({ currentTarget }: { currentTarget: HTMLSelectElement }) =>
    update({ metric: currentTarget.value, order: "" });
  return (
    <span class="joined">
      <select aria-label="Metric" onChange={choose}>
        {listed.map((each) => option(metricName(each), each.key, each.key === metric.key))}
      </select>
      <select aria-label="Which is better" onChange={choose}>
        {[false, true].map((higher) =>
          option(
            metricName({ ...metric, higher_is_better: higher }),
            `${higher ? "higher" : "lower"} is better`,
            higher === metric.higher_is_better,
          ),
        )}
      </select>
    </span>
  );
}
