/** Every graph of the logdir, grouped by the model that it holds. */

import { signal } from "@preact/signals";
import { kindColour } from "../canvas/colours";
import type { ModelGroup } from "../data/documents";
import { matchesGroup } from "../data/modelFilter";
import { counted, dotted, fullCount } from "../data/wording";
import { nameOf, offeredPairs, overview } from "../state/library";
import { go } from "../state/view";
import { Problems } from "./Findings";
import { Few, Waiting } from "./parts";

const GROUPS_AT_FIRST = 60;
const LAYERS_LISTED = 6;
const GRAPHS_AT_FIRST = 6;

// These outlive the view, so that one can compare and come back.
const typedFilter = signal("");
const chosenBase = signal("");

export function RunsView() {
  const filter = typedFilter.value;
  const document = overview.loaded.value;
  if (!document) return <Waiting on={overview} />;
  const { groups, problems, done, total } = document;
  const base = chosenBase.value || groups[0]?.graphs[0];
  const shown = [...groups.keys()].filter((index) =>
    matchesGroup(filter, groups[index], groups[index].graphs.map(nameOf)),
  );
  return (
    <main class="runs">
      <div class="bar">
        <h2>
          {counted(groups.length, "model")} in {counted(total, "graph")}
        </h2>
        <input
          type="search"
          aria-label="Filter models"
          placeholder="Filter by layer kind, name or size: lstm, conv 64, >1M"
          value={filter}
          onInput={(event) => {
            typedFilter.value = event.currentTarget.value;
          }}
        />
        {filter && <span class="muted">{fullCount(shown.length)} shown</span>}
        {done < total && (
          <label class="muted">
            <progress value={done} max={total} /> {fullCount(done)} of {fullCount(total)} read
          </label>
        )}
      </div>
      <div class="groups">
        {overview.error.value && <p class="note warning">{overview.error.value}</p>}
        <Few of={shown} first={GROUPS_AT_FIRST}>
          {(index) => (
            <Group
              key={groups[index].fingerprint}
              group={groups[index]}
              number={index + 1}
              base={base}
              onBase={(graph) => {
                chosenBase.value = graph;
              }}
            />
          )}
        </Few>
        <Problems problems={problems} />
      </div>
    </main>
  );
}

interface GroupProps {
  group: ModelGroup;
  number: number;
  /** Side A of any comparison. */
  base: string;
  onBase(graph: string): void;
}

/** "name: form" without the name's scopes. */
const brief = (layer: string) => layer.replace(/^[^:]*\//, "");

function Group({ group, number, base, onBase }: GroupProps) {
  const { layer_count, parameters, layer_kinds, difference, fingerprint } = group;
  return (
    <section class="group">
      <div>
        <h2>
          Model {number}{" "}
          <span class="muted">
            {dotted(
              counted(layer_count, "layer"),
              `${fullCount(parameters)} parameters`,
              counted(group.graphs.length, "graph"),
            )}
          </span>
        </h2>
        <p>
          {number === 1 ? (
            <span class="muted">The others are described against this one.</span>
          ) : (
            difference
          )}
        </p>
        <p class="muted">
          {group.layers.slice(0, LAYERS_LISTED).map(brief).join(", ")}
          {group.layers.length > LAYERS_LISTED && " …"}
        </p>
        <ul class="legend">
          {layer_kinds.map((kind) => (
            <li key={kind}>
              <i style={{ background: kindColour(kind) }} />
              {kind}
            </li>
          ))}
          <li title="Fingerprint">
            <code>{fingerprint}</code>
          </li>
        </ul>
      </div>
      <div>
        <Few of={group.graphs} first={GRAPHS_AT_FIRST}>
          {(graph) => <Member key={graph} graph={graph} base={base} onBase={onBase} />}
        </Few>
      </div>
    </section>
  );
}

function Member({ graph, base, onBase }: { graph: string } & Pick<GroupProps, "base" | "onBase">) {
  // An exported file holds some pairs only, so there the baseline may give way to another graph.
  const partners = offeredPairs()?.flatMap(([a, b]) => (b === graph ? a : [])) ?? [base];
  const partner = partners.includes(base) ? base : partners[0];
  return (
    <div class="member">
      <button
        type="button"
        class="link"
        title="Open its model"
        onClick={() => go({ mode: "model", graph })}
      >
        {nameOf(graph)}
      </button>
      <label title="Compare the others with this one">
        <input
          type="radio"
          name="baseline"
          checked={graph === base}
          onChange={() => onBase(graph)}
        />
        baseline
      </label>
      {partner && graph !== base && (
        <button
          type="button"
          title={`Compare with ${nameOf(partner)}`}
          onClick={() => go({ mode: "compare", graph: partner, other: graph })}
        >
          Compare
        </button>
      )}
    </div>
  );
}
