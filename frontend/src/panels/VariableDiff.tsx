import { useMemo, useState } from "preact/hooks";
import type { PairedVariable, VariableEntry } from "../data/documents";
import {
  type Branch,
  leavesOf,
  parametersOf,
  rowsOf,
  totalsOf,
  treeOf,
} from "../data/variableTree";
import { compareNames, counted, dotted, fullCount, signedCount } from "../data/wording";
import { STATUS_TEXT } from "../layout/badges";
import { revealVariables } from "../state/actions";
import { subjects } from "../state/drawn";
import { variablesOf } from "../state/library";
import { LongList } from "./LongList";
import { Message, SideName, Switch, Totals, Waiting } from "./parts";
import { TreeName, useOpening } from "./TreeName";

/** The two variable trees as one. At first it lists only what differs. */
export function VariableDiff({ pairs }: { pairs: PairedVariable[] }) {
  const resources = subjects.value.map(variablesOf);
  const [a, b] = resources.map((resource) => resource.need()?.variables);
  if (!a || !b) return <Waiting on={resources[a ? 1 : 0]} />;
  return pairs.length ? (
    <PairedTree pairs={pairs} a={a} b={b} />
  ) : (
    <Message title="Neither graph has variables" />
  );
}

function PairedTree({
  pairs,
  a,
  b,
}: {
  pairs: PairedVariable[];
  a: VariableEntry[];
  b: VariableEntry[];
}) {
  const { entries, root, leafCount, sizes, edits } = useMemo(() => {
    const entries = pairs.map(
      (pair) => [a[pair.a ?? -1], b[pair.b ?? -1]] as (VariableEntry | undefined)[],
    );
    const named = entries.map(([before, after], index) => ({
      index,
      variable: (after ?? before) as VariableEntry,
    }));
    // Slots follow their weights, and would treble each difference.
    const shown = named.filter(({ variable }) => variable.role !== "slot");
    const root = treeOf(shown.map(({ index, variable }) => [index, variable.path]));
    const sizeOn = (side: number) =>
      totalsOf(root, (index) => {
        const variable = entries[index][side];
        return variable ? parametersOf(variable) : 0;
      });
    return {
      entries,
      root,
      leafCount: shown.length,
      sizes: [sizeOn(0), sizeOn(1)],
      edits: totalsOf(root, (index) => Number(pairs[index].status !== "same")),
    };
  }, [pairs, a, b]);
  const [all, setAll] = useState(false);
  const opening = useOpening(() => true);
  const rows = useMemo(
    () =>
      rowsOf(root, opening.isOpen, (p, q) => compareNames(p.name, q.name)).filter(
        (branch) => all || edits.get(branch),
      ),
    [root, all, opening.chosen],
  );
  const differing = edits.get(root) ?? 0;
  const cell = (branch: Branch, side: number) => {
    if (branch.index === null)
      return sizes[side].get(branch) === 0 ? "" : fullCount(sizes[side].get(branch) ?? null);
    const [own, other] = [entries[branch.index][side], entries[branch.index][1 - side]];
    const ifDiffers = (field: "dtype" | "role" | "name") =>
      other && own?.[field] !== other[field] && own?.[field];
    return own
      ? dotted(
          own.shape,
          ifDiffers("dtype"),
          ifDiffers("role"),
          side === 0 && ifDiffers("name") && `as ${own.name}`,
        )
      : "—";
  };
  const gain = (branch: Branch) => {
    const [before, after] = sizes.map((totals) => totals.get(branch) ?? null);
    return before === null || after === null || before === after ? "" : signedCount(after - before);
  };
  const visit = (branch: Branch) => {
    if (branch.index === null) return opening.setOpen(branch, !opening.isOpen(branch));
    const side = entries[branch.index][1] ? 1 : 0;
    revealVariables(
      leavesOf(branch).flatMap((index) => entries[index][side] ?? []),
      branch.path,
      side,
    );
  };
  const header = (
    <div class="row header">
      <span>Variable</span>
      {subjects.value.map((_, side) => (
        <SideName key={side} side={side} />
      ))}
      <span class="number">Parameters</span>
      <span />
    </div>
  );
  return (
    <main class="table variable-diff">
      <div class="bar">
        <Totals of={[`${counted(differing, "difference")} in ${counted(leafCount, "variable")}`]} />
        <Switch on={all} title="List the variables that are the same too" onChange={setAll}>
          All variables
        </Switch>
      </div>
      <LongList rows={rows} header={header}>
        {(branch) => {
          const status = branch.index === null ? "" : pairs[branch.index].status;
          return (
            <div key={branch.key} class={`row ${status} ${branch.index === null ? "scope" : ""}`}>
              <TreeName branch={branch} opening={opening} onClick={() => visit(branch)} />
              {[0, 1].map((side) => (
                <span key={side} title={cell(branch, side)}>
                  {cell(branch, side)}
                </span>
              ))}
              <span class="number">{gain(branch)}</span>
              <span>
                {STATUS_TEXT.get(status) ??
                  (edits.get(branch) ? counted(edits.get(branch) ?? 0, "difference") : "")}
              </span>
            </div>
          );
        }}
      </LongList>
      {!rows.length && <Message title="No variable differs" />}
    </main>
  );
}
