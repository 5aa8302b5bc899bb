import { useMemo, useState } from "preact/hooks";
import type { LayerEntry, VariableEntry } from "../data/documents";
import { matcher } from "../data/search";
import { variablesCsv } from "../data/variableColumns";
import { type Branch, parametersOf, totalsOf, treeOf } from "../data/variableTree";
import { compareNames, counted, dotted, fullCount, shortBytes } from "../data/wording";
import { model } from "../state/drawn";
import { modelOf, variablesOf } from "../state/library";
import { update, view } from "../state/view";
import { Message, Switch, Waiting } from "./parts";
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
    const total = (figure: (variable: VariableEntry) => number | null) =>
      totalsOf(tree, (index) => figure(variables[index])).get(tree) ?? null;
    const bytes = total((variable) => variable.bytes);
    return dotted(
      counted(shown.length, "variable"),
      `${fullCount(total(parametersOf))} parameters`,
      bytes !== null && shortBytes(bytes),
    );
  }, [tree, shown, variables]);
  const slotCount = variables.filter(({ role }) => role === "slot").length;
  const csv = () =>
    new Blob(
      [
        variablesCsv(
          shown.map(([, variable]) => variable),
          layers,
        ),
      ],
      { type: "text/csv" },
    );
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
          <span class="muted totals">{totals}</span>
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
      <Treemap
        root={tree}
        variables={variables}
        layers={layers}
        current={current}
        onChoose={setCurrent}
      />
    </>
  );
}
