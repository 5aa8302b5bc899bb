import { useEffect, useErrorBoundary } from "preact/hooks";
import { counted } from "../data/wording";
import { RunsView } from "../results/RunsView";
import { FIRST_POSITION } from "../state/address";
import { model, subjects } from "../state/drawn";
import { catalog, graphs, isListed } from "../state/library";
import { offeredModes, setMode } from "../state/modes";
import { helpShown, notice, update, view } from "../state/view";
import { CompareView } from "./CompareView";
import { Empty } from "./Empty";
import { ExportMenu } from "./ExportMenu";
import { Help } from "./Help";
import { ModelView } from "./ModelView";
import { DropZones, OpenFileButton } from "./OpenFile";
import { GraphPicker, PairPicker } from "./Pickers";
import { Message, Switch, Totals, Waiting } from "./parts";
import { Search } from "./Search";
import { onShortcut } from "./shortcuts";
import { VariablesView } from "./VariablesView";

const VIEWS = { model: ModelView, variables: VariablesView, compare: CompareView, runs: RunsView };
const MODE_NAMES = { model: "Model", variables: "Variables", compare: "Compare", runs: "Runs" };

export function App() {
  useEffect(() => {
    addEventListener("keydown", onShortcut);
    return () => removeEventListener("keydown", onShortcut);
  }, []);
  const listing = catalog.loaded.value;
  return (
    <div class="app">
      {graphs.value.length > 0 && <TopBar />}
      <div class="body">
        {!listing ? (
          <Waiting on={catalog} />
        ) : listing.graphs.length ? (
          <Body key={`${view.mode.value} ${subjects.value}`} />
        ) : (
          <Empty catalog={listing} />
        )}
      </div>
      {notice.value && (
        <div class="notice" role="status">
          {notice.value}
          <button
            type="button"
            class="plain"
            aria-label="Dismiss"
            onClick={() => {
              notice.value = "";
            }}
          >
            ×
          </button>
        </div>
      )}
      <DropZones />
      {helpShown.value && <Help />}
    </div>
  );
}

function Body() {
  const [fault, retry] = useErrorBoundary((error) => console.error(error));
  if (fault) {
    return (
      <Message title="This view could not be drawn">
        <p role="alert">{String(fault)}</p>
        <button
          type="button"
          onClick={() => {
            update(FIRST_POSITION);
            retry();
          }}
        >
          Back to the first screen
        </button>
      </Message>
    );
  }
  if (view.mode.value !== "runs" && !subjects.value.every(isListed)) {
    if (catalog.loaded.value?.scanning) return <Waiting on={catalog} />;
    return (
      <Message title="That graph is not here">
        <p class="muted">It may have been moved or replaced. Choose another above.</p>
      </Message>
    );
  }
  const View = VIEWS[view.mode.value];
  return <View />;
}

function TopBar() {
  const mode = view.mode.value;
  return (
    <header class="top">
      <nav class="joined" aria-label="Views">
        {offeredModes().map((choice) => (
          <Switch key={choice} on={choice === mode} title="" onChange={() => setMode(choice)}>
            {MODE_NAMES[choice]}
          </Switch>
        ))}
      </nav>
      {mode === "compare" ? <PairPicker /> : mode !== "runs" && <GraphPicker />}
      <Totals of={mode === "runs" ? [] : totals()} />
      {mode !== "runs" && <Search />}
      <OpenFileButton />
      {mode !== "runs" && <ExportMenu />}
      <button
        type="button"
        aria-label="Help"
        title="Mouse and keys (?)"
        onClick={() => {
          helpShown.value = true;
        }}
      >
        ?
      </button>
    </header>
  );
}

function totals(): string[] {
  if (!model.value) return [];
  const { layers, parameters_text, op_count } = model.value;
  return [counted(layers.length, "layer"), parameters_text, counted(op_count, "op")];
}
