import { Curves } from "../results/Curves";
import { select } from "../state/actions";
import { comparison, drawing, selectedPlace, subjects } from "../state/drawn";
import { comparisonOf } from "../state/library";
import { inspectedSide, update, view } from "../state/view";
import { ChangeList } from "./ChangeList";
import { Inspector } from "./Inspector";
import { SideName, Switch, Waiting } from "./parts";
import { SidePanel } from "./SidePanel";
import { Stage } from "./Stage";
import { VariableDiff } from "./VariableDiff";

export function CompareView() {
  const compared = comparison.value;
  if (!compared || !drawing.value)
    return <Waiting on={comparisonOf(view.graph.value, view.other.value)} />;
  const headings = subjects.value.map((_, side) => (
    <h2 key={side} class="pane-heading">
      <SideName side={side} />
    </h2>
  ));
  return (
    <>
      <SidePanel side="left" kind="wide" label="Changes">
        <div class="joined halves">
          <Switch
            on={!view.trees.value}
            title="The two drawings"
            onChange={() => update({ trees: false })}
          >
            Drawings
          </Switch>
          <Switch
            on={view.trees.value}
            title="The two variable trees (V)"
            onChange={() => update({ trees: true })}
          >
            Variable trees
          </Switch>
        </div>
        <ChangeList comparison={compared} />
        {!selectedPlace.value && <Curves />}
        {!view.trees.value && <Selection />}
      </SidePanel>
      {view.trees.value ? (
        <VariableDiff pairs={compared.variables} />
      ) : (
        <Stage drawing={drawing.value} headings={headings} />
      )}
    </>
  );
}

function Selection() {
  const place = selectedPlace.value;
  if (!place) return null;
  const side = place.appearances[inspectedSide.value]
    ? inspectedSide.value
    : 1 - inspectedSide.value;
  return (
    <section class="selection" aria-label="Inspector">
      <span class="joined sides">
        {place.appearances.map(
          (appearance, index) =>
            appearance && (
              <Switch
                key={index}
                on={index === side}
                title={`Inspect side ${"AB"[index]}`}
                onChange={() => {
                  inspectedSide.value = index;
                }}
              >
                {"AB"[index]}
              </Switch>
            ),
        )}
        <button type="button" aria-label="Close the inspector" onClick={() => select(null)}>
          ×
        </button>
      </span>
      <Inspector place={place} side={side} />
    </section>
  );
}
