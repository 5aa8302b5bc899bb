import type { ModelDocument } from "../data/documents";
import { drawing, model, selectedPlace } from "../state/drawn";
import { modelOf, variablesOf } from "../state/library";
import { view } from "../state/view";
import { Findings } from "./Findings";
import { Inspector } from "./Inspector";
import { Waiting } from "./parts";
import { ScopeTree } from "./ScopeTree";
import { SidePanel } from "./SidePanel";
import { Stage } from "./Stage";
import { Summary } from "./Summary";

export function ModelView() {
  const graph = view.graph.value;
  if (!model.value || !drawing.value) return <Waiting on={modelOf(graph)} />;
  return (
    <>
      <SidePanel side="left" label="Variable scopes and findings">
        <h3>Variable scopes</h3>
        <Scopes key={graph} model={model.value} />
        <Findings model={model.value} />
      </SidePanel>
      <Stage drawing={drawing.value} />
      <Details model={model.value} />
    </>
  );
}

function Scopes({ model }: { model: ModelDocument }) {
  const resource = variablesOf(view.graph.value);
  const variables = resource.need()?.variables;
  return variables ? (
    <ScopeTree model={model} variables={variables} />
  ) : (
    <p class="muted">{resource.error.value || "Loading…"}</p>
  );
}

function Details({ model }: { model: ModelDocument }) {
  return (
    <SidePanel side="right" label="Inspector">
      {selectedPlace.value ? (
        <Inspector place={selectedPlace.value} side={0} />
      ) : (
        <Summary model={model} />
      )}
    </SidePanel>
  );
}
