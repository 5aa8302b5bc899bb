/** Every graph of the logdir, grouped by the model that it holds. */

import { kindColour } from "../canvas/colours";
import type { ModelGroup } from "../data/documents";
import { graphsNamed, matchesGroup } from "../data/modelFilter";
import { counted, dotted, fullCount } from "../data/wording";
import { isListed, nameOf, offeredPairs, overview } from "../state/library";
import { go, update, view } from "../state/view";
import { Problems } from "./Findings";
import { breakable, Few, Swatches, Waiting } from "./parts";

const GROUPS_AT_FIRST = 60;
const LAYERS_LISTED = 6;
const GRAPHS_AT_FIRST = 6;

export function RunsView() {
  const filter = view.models.value;
  const document = overview.loaded.value;
  if (!document) return <Waiting on={overview} />;
  const { groups, problems, done, total } = document;
  const base = isListed(view.baseline.value) ? view.baseline.value : groups[0]?.graphs[0];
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
          onInput={(event) => update({ models: event.currentTarget.value })}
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
            />
          )}
        </Few>
        {filter && !shown.length && <p class="muted">No model matches.</p>}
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
}

/** "name: form" without the name's scopes. */
const brief = (layer: string) => layer.replace(/^[^:]*\//, "");

function Group({ group, number, base }: GroupProps) {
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
          <Swatches of={layer_kinds.map((name) => ({ name, colour: kindColour(name) }))} />
          <li title="Fingerprint">
            <code>{fingerprint}</code>
          </li>
        </ul>
      </div>
      <div>
        <Few of={graphsNamed(view.models.value, group.graphs, nameOf)} first={GRAPHS_AT_FIRST}>
          {(graph) => <GraphRow key={graph} graph={graph} base={base} />}
        </Few>
      </div>
    </section>
  );
}

function GraphRow({ graph, base }: { graph: string; base: string }) {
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
        {breakable(nameOf(graph))}
      </button>
      <label title="Compare the others with this one">
        <input
          type="radio"
          name="baseline"
          checked={graph === base}
          onChange={() => update({ baseline: graph })}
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
