import { csvOf } from "../data/csv";
import type { SweepDocument, SweepRow } from "../data/resultDocuments";
import { Menu } from "../panels/Menu";
import { save } from "../panels/save";
import { encodeView, FIRST_POSITION } from "../state/address";
import { host, isListed } from "../state/library";
import { currentView } from "../state/view";

/** As many as an export of a folder holds. The other runs are in its table only. */
const MOST_GRAPHS = 16;
const FIGURES = ["best", "last", "lowest", "highest", "difference", "effect"] as const;

export function RunsExport({ table, rows }: { table: SweepDocument; rows: SweepRow[] }) {
  const isReady = table.done === table.total && table.rows.length > 0;
  const page = () => {
    const leading = [table.rows[0], ...rows].map(({ runs }) => runs[0].graph);
    const held = [...new Set(leading)].filter(isListed).slice(0, MOST_GRAPHS);
    const { baseline, metric } = currentView();
    const start = { ...currentView(), ...FIRST_POSITION, graph: held[0], other: "" };
    return host.exportPage(held, encodeView(start), { runs: held.join(","), baseline, metric });
  };
  const sheet = () =>
    new Blob(
      [
        csvOf([
          ["run", "as", "edit", "hparams", "parameters", "flops", "metric", ...FIGURES, "findings"],
          ...rows.map((row) => [
            { name: row.runs.map(({ name }) => name).join("; ") },
            { name: row.like },
            { name: row.edit },
            { name: row.hparams.join("; ") },
            row.parameters,
            row.flops,
            { name: table.metric?.key ?? "" },
            ...FIGURES.map((figure) => row.score?.[figure] ?? null),
            { name: row.findings.map(({ message }) => message).join("; ") },
          ]),
        ]),
      ],
      { type: "text/csv" },
    );
  const items = () => [
    {
      name: "HTML",
      note: "This table and the graphs of its first rows",
      run: () => save(".html", page, "runs"),
    },
    { name: "CSV", note: "These rows, for a spreadsheet", run: () => save(".csv", sheet, "runs") },
  ];
  return <span class="saving">{isReady && <Menu title="Export" items={items} />}</span>;
}
