/** Choosing a run and its graph, or the two sides of a comparison. */

import { groupBy } from "../data/collections";
import { abridged, idOf, scopeIn, withScope } from "../data/graphs";
import { counted, dotted } from "../data/wording";
import { comparison } from "../state/drawn";
import {
  graphs,
  isListed,
  listedAs,
  modelOf,
  nameOf,
  offeredPairs,
  offers,
} from "../state/library";
import { pairWith } from "../state/modes";
import { go, view } from "../state/view";

interface PickerProps {
  label: string;
  value: string;
  /** Values and their texts. */
  options: string[][];
  onChange(value: string): void;
}

/** The list is the browser's own. What is shown while it is closed is ours, to keep a long name's end. */
function Picker({ label, value, options, onChange }: PickerProps) {
  const chosen = options.find(([option]) => option === value)?.[1] ?? "choose…";
  return (
    <label class="picker" title={chosen}>
      <span class="muted">{label}</span>
      <span class="chosen keeps-end" aria-hidden="true">
        <bdi>
          {abridged(
            chosen,
            options.map(([, text]) => text),
          )}
        </bdi>
      </span>
      <select
        aria-label={label}
        value={value}
        onChange={(event) => onChange(event.currentTarget.value)}
      >
        {!options.some(([option]) => option === value) && <option value={value}>choose…</option>}
        {options.map(([option, text]) => (
          <option key={option} value={option}>
            {text}
          </option>
        ))}
      </select>
    </label>
  );
}

export function GraphPicker() {
  const graph = view.graph.value;
  const runs = groupBy(graphs.value, ({ run }) => run);
  const run = graphs.value.find(({ id }) => id === listedAs(graph))?.run ?? "";
  const siblings = runs.get(run) ?? [];
  const open = (id: string) => go({ graph: id });
  const openRun = (name: string) => {
    const own = runs.get(name) ?? [];
    open((own.find(({ preferred }) => preferred) ?? own[0]).id);
  };
  return (
    <>
      <Picker
        label="run"
        value={run}
        options={[...runs.keys()].map((name) => [name, name])}
        onChange={openRun}
      />
      {siblings.length > 1 && (
        <Picker
          label="graph"
          value={listedAs(graph)}
          options={siblings.map(({ id, label }) => [id, dotted(label, scopeIn(id))])}
          onChange={open}
        />
      )}
      {scopeIn(graph) && (
        <button
          type="button"
          title="Show the whole graph"
          disabled={!offers(`model/${idOf(graph)}`)}
          onClick={() => open(idOf(graph))}
        >
          scope {scopeIn(graph)} ×
        </button>
      )}
    </>
  );
}

export function swapSides(): void {
  const [graph, other] = [view.other.value, view.graph.value];
  if (offers(`compare/${graph}/${other}`)) go({ graph, other });
}

export function PairPicker() {
  const [graph, other] = [view.graph.value, view.other.value];
  const pairs = offeredPairs();
  const named = (list: string[]) => [...new Set(list)].map((choice) => [choice, nameOf(choice)]);
  const all = named(graphs.value.map(({ id }) => id));
  return (
    <>
      <Picker
        label="A"
        value={pairs ? graph : idOf(graph)}
        options={pairs ? named(pairs.map(([a]) => a)) : all}
        onChange={(a) => go(pairs ? pairWith(a, other) : { graph: a })}
      />
      {!pairs && <ScopePicker side="A" graph={graph} onChange={(a) => go({ graph: a })} />}
      <button
        type="button"
        class="plain"
        aria-label="Swap A and B"
        title="Swap A and B (S)"
        disabled={!offers(`compare/${other}/${graph}`)}
        onClick={swapSides}
      >
        ⇄
      </button>
      <Picker
        label="B"
        value={pairs ? other : idOf(other)}
        options={pairs ? named(pairs.filter(([a]) => a === graph).map(([, b]) => b)) : all}
        onChange={(b) => go({ other: b })}
      />
      {!pairs && <ScopePicker side="B" graph={other} onChange={(b) => go({ other: b })} />}
    </>
  );
}

/** Takes any name scope, and suggests those that hold a copy of a model. */
function ScopePicker({
  side,
  graph,
  onChange,
}: {
  side: string;
  graph: string;
  onChange(graph: string): void;
}) {
  const copies = (comparison.value && isListed(graph) && modelOf(idOf(graph)).need()?.copies) || [];
  return (
    <>
      <input
        key={graph}
        class="scope"
        list={`copies-${side}`}
        aria-label={`Name scope of ${side}`}
        title="Compare only the model under this name scope"
        placeholder={
          copies.length ? `scope (${counted(copies.length, "copy", "copies")})` : "scope"
        }
        defaultValue={scopeIn(graph)}
        onChange={(event) => onChange(withScope(graph, event.currentTarget.value.trim()))}
      />
      <datalist id={`copies-${side}`}>
        {copies.map((scope) => (
          <option key={scope} value={scope} />
        ))}
      </datalist>
    </>
  );
}
