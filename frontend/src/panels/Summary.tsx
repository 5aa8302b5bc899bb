import { groupBy } from "../data/collections";
import type { LayerEntry, ModelDocument } from "../data/documents";
import { tiesOf } from "../data/ties";
import { commonScope, counted, shortCount } from "../data/wording";
import { ModelCost } from "../results/Cost";
import { ModelTimings } from "../results/Timings";
import { revealBoxes } from "../state/actions";
import { nameOf } from "../state/library";
import { view } from "../state/view";
import { Fact, Few, LinkRow, Section } from "./parts";

/** Takes the inspector's place while nothing is selected. */
export function Summary({ model }: { model: ModelDocument }) {
  const sized = model.layers.filter(({ parameters }) => parameters);
  const largest = sized.sort((a, b) => (b.parameters ?? 0) - (a.parameters ?? 0));
  const ties = tiesOf(model.layers);
  const shared = model.layers.filter(({ site_count }, layer) => site_count > 1 || ties.has(layer));
  // PyTorch puts dots between scopes.
  const start = commonScope(model.layers.map(({ name }) => name.replaceAll(".", "/"))).length;
  const kinds = [...groupBy(model.layers, ({ kind }) => kind)].sort(
    (a, b) => b[1].length - a[1].length,
  );
  const list = (
    layers: LayerEntry[],
    noteOf: (layer: LayerEntry) => string,
    sitesShown?: number,
  ) => (
    <Few of={layers} first={5}>
      {(layer) => (
        <LinkRow
          key={layer.name}
          name={layer.name.slice(start)}
          title={layer.name}
          note={noteOf(layer)}
          onClick={() => revealBoxes(layer.boxes.slice(0, sitesShown))}
        />
      )}
    </Few>
  );
  return (
    <div class="inspector">
      <h2>{nameOf(view.graph.value)}</h2>
      <p class="muted">Click a box to inspect it. Double-click to open it.</p>
      <Section title="Model">
        <Fact name="format">{model.format}</Fact>
        <Fact name="size">{model.parameters_text}</Fact>
        {kinds.map(([kind, { length }]) => (
          <Fact key={kind} name={kind}>
            {counted(length, "layer")}
          </Fact>
        ))}
      </Section>
      <ModelCost model={model} />
      <ModelTimings model={model} />
      {largest.length > 0 && (
        <Section title="Largest layers">
          {list(largest, ({ parameters }) => shortCount(parameters), 1)}
        </Section>
      )}
      {model.layers.length > 0 && (
        <Section title="Shared weights">
          {!shared.length && <p class="muted">None: each layer is applied at one site.</p>}
          {list(shared, ({ site_count }) =>
            site_count > 1 ? counted(site_count, "site") : "tied",
          )}
        </Section>
      )}
    </div>
  );
}
