import { useMemo, useState } from "preact/hooks";
import type { LayerEntry, VariableEntry } from "../data/documents";
import { matcher } from "../data/search";
import { cellsOf, orderOf, variablesCsv } from "../data/variableColumns";
import { type Branch, knownSum, parametersOf, rowsOf, treeOf } from "../data/variableTree";
import { compareNames, counted, fullCount, shortBytes } from "../data/wording";
import { model } from "../state/drawn";
import { modelOf, variablesOf } from "../state/library";
import { update, view } from "../state/view";
import { Message, Switch, Totals, Waiting } from "./parts";
import { SidePanel } from "./SidePanel";
import { save } from "./save";
import { Treemap } from "./Treemap";
import { VariableTable } from "./VariableTable";

export function VariablesView() {
  const resource = variablesOf(view.graph.value);
  const variables = resource.need()?.variables;
  if (!variables) return <Waiting on={resource} />;
  if (!model.value) return <Waiting on={modelOf(view.graph.value)} />;
  if (!variables.length) return <Message title="This graph has no variables" />;
  return <Variables variables={variables} layers={model.value.layers} />;
}

function Variables({ variables, layers }: { variables: VariableEntry[]; layers: LayerEntry[] }) {
  const [filter, byScope, withSlots] = [view.filter.value, !view.flat.value, view.slots.value];
  const [current, setCurrent] = useState<Branch | null>(null);
  const byName = useMemo(
    () => [...variables.entries()].sort(([, a], [, b]) => compareNames(a.name, b.name)),
    [variables],
  );
  const shown = useMemo(() => {
    const matches = matcher(filter);
    return byName.filter(
      ([, { name, shape, dtype, role, device }]) =>
        (withSlots || role !== "slot") && matches(name, shape, dtype, role, device),
    );
  }, [byName, filter, withSlots]);
  const tree = useMemo(() => treeOf(shown.map(([index, { path }]) => [index, path])), [shown]);
  const table = useMemo(
    () => (byScope ? tree : treeOf(shown.map(([index, { name }]) => [index, [name]]))),
    [tree, shown, byScope],
  );
  const totals = useMemo(() => {
    const total = (
      figure: (variable: VariableEntry) => number | null,
      text: (sum: number) => string,
    ) => {
      const { known, unknown } = knownSum(shown.map(([, variable]) => figure(variable)));
      return unknown ? known > 0 && `at least ${text(known)}` : text(known);
    };
    return [
      counted(shown.length, "variable"),
      total(parametersOf, (sum) => counted(sum, "parameter")) || "parameters unknown",
      total(({ bytes }) => bytes, shortBytes),
    ];
  }, [shown]);
  const slotCount = variables.filter(({ role }) => role === "slot").length;
  const csv = () => {
    const order = orderOf(view.sort.value, cellsOf(table, variables, layers));
    const sorted = rowsOf(table, undefined, order).flatMap(
      ({ index }) => variables[index ?? -1] ?? [],
    );
    return new Blob([variablesCsv(sorted, layers)], { type: "text/csv" });
  };
  return (
    <>
      <main class="table variables">
        <div class="bar">
          <input
            type="search"
            aria-label="Filter variables"
            placeholder="Filter by name, shape, role"
            value={filter}
            onInput={(event) => update({ filter: event.currentTarget.value })}
          />
          <Switch
            on={byScope}
            title="Group by variable scope"
            onChange={(on) => update({ flat: !on })}
          >
            By scope
          </Switch>
          {slotCount > 0 && (
            <Switch
              on={withSlots}
              title="List the optimizer's slots too"
              onChange={(slots) => update({ slots })}
            >{`Slots (${fullCount(slotCount)})`}</Switch>
          )}
          <Totals of={totals} />
          <button type="button" onClick={() => save("-variables.csv", csv)}>
            Save CSV
          </button>
        </div>
        <VariableTable
          root={table}
          variables={variables}
          layers={layers}
          currentKey={current?.key}
        />
        {!shown.length && <Message title="No variable matches" />}
      </main>
      <SidePanel side="right" kind="treemap" label="Where the parameters are">
        <Treemap
          root={tree}
          variables={variables}
          layers={layers}
          current={current}
          onChoose={setCurrent}
        />
      </SidePanel>
    </>
  );
}
