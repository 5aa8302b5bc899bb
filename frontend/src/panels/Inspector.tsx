import type { LayerEntry } from "../data/documents";
import { commonScope, counted, dotted, fullCount, lastSegment, scopeOf } from "../data/wording";
import { isOpen } from "../diagram/folding";
import { type Direction, neighboursOf } from "../diagram/neighbours";
import {
  type Appearance,
  appearanceOf,
  canOpen,
  contains,
  lineage,
  type Place,
} from "../diagram/place";
import type { Scene } from "../diagram/scene";
import { BoxCost } from "../results/Cost";
import { Histograms } from "../results/Histograms";
import { BoxTimings } from "../results/Timings";
import { opsAt, reveal, revealBoxes, setRaw, toggle, toggleUnfolded } from "../state/actions";
import { comparing, diagram, scene, selectedItem, subjects } from "../state/drawn";
import { variablesOf } from "../state/library";
import { update, view } from "../state/view";
import { OpDetails } from "./OpDetails";
import { breakable, Fact, Few, LinkRow, Section, Switch } from "./parts";

const KIND_NAMES = new Map([
  ["ops", "ops without weights"],
  ["aside", "set aside"],
  ["name-scope", "name scope"],
]);

/** All that is known of one side of a place. */
export function Inspector({ place, side }: { place: Place; side: number }) {
  const appearance = appearanceOf(place, side);
  const layer =
    appearance.layer === null ? undefined : diagram.value?.sides[side].layers[appearance.layer];
  const context =
    lastSegment(appearance.path) === appearance.title ? scopeOf(appearance.path) : appearance.path;
  return (
    <div class="inspector" key={`${place.key} ${side}`}>
      <h2>{breakable(appearance.title || appearance.kind)}</h2>
      {context !== appearance.title && <p class="muted path">{breakable(context)}</p>}
      <Actions place={place} />
      {appearance.op !== null ? (
        <OpDetails op={appearance.op} side={side} />
      ) : (
        <>
          <BoxFacts appearance={appearance} layer={layer} />
          {layer && <LayerDetails layer={layer} appearance={appearance} side={side} />}
          <BoxCost box={appearance.box} />
          <BoxTimings box={appearance.box} />
          {appearance.layer !== null && (
            <Histograms graph={subjects.value[side]} layer={appearance.layer} />
          )}
          <Neighbours place={place} side={side} />
          <InRawGraph place={place} side={side} />
        </>
      )}
    </div>
  );
}

function Actions({ place }: { place: Place }) {
  if (selectedItem.value?.place !== place) return null;
  const { folding } = scene.value as Scene;
  const opens = place.children.length ? "Open" : "Open its ops";
  return (
    <div class="buttons">
      {canOpen(place) && (
        <button type="button" onClick={() => toggle(place)}>
          {isOpen(place, folding) ? "Close" : opens}
        </button>
      )}
      {appearanceOf(place).kind === "repeat" && (
        <button type="button" onClick={() => toggleUnfolded(place)}>
          {folding.unfolded.has(place.key) ? "Fold" : "Unfold"}
        </button>
      )}
      <Switch
        on={view.trace.value}
        title="Show only what feeds it and what it feeds (T)"
        onChange={(trace) => update({ trace })}
      >
        Trace
      </Switch>
    </div>
  );
}

function BoxFacts({
  appearance,
  layer,
}: {
  appearance: Appearance;
  layer: LayerEntry | undefined;
}) {
  const isEnd = appearance.kind === "input" || appearance.kind === "output";
  return (
    <Section title={KIND_NAMES.get(appearance.kind) ?? appearance.kind}>
      <Fact name={layer ? "kind" : isEnd ? "value" : "holds"}>{appearance.subtitle}</Fact>
      <Fact name="class">{appearance.class_name}</Fact>
      <Fact name="source">{appearance.source && breakable(appearance.source)}</Fact>
      <Fact name="applied at">{layer && counted(layer.site_count, "site")}</Fact>
      <Fact name={appearance.kind === "repeat" ? "steps" : "trips"}>
        {appearance.count !== null && fullCount(appearance.count)}
      </Fact>
      <Fact name="parameters">
        {appearance.parameters !== 0 && fullCount(appearance.parameters)}
      </Fact>
      <Fact name="weights">{dotted(appearance.dtype, appearance.frozen && "frozen")}</Fact>
      <Fact name="state">{appearance.state.filter(Boolean).join(", ")}</Fact>
      <Fact name="ops">
        {!appearance.subtitle.endsWith(counted(appearance.op_count, "op")) &&
          fullCount(appearance.op_count)}
      </Fact>
      <Fact name="device">{appearance.device}</Fact>
    </Section>
  );
}

function LayerDetails({
  layer,
  appearance,
  side,
}: {
  layer: LayerEntry;
  appearance: Appearance;
  side: number;
}) {
  const variables = variablesOf(subjects.value[side]).need()?.variables;
  // One op may apply several layers, as a stack of learned values does.
  const here = diagram.value?.sides[side].layers.filter(({ boxes }) =>
    boxes.includes(appearance.box ?? -1),
  );
  const indices = new Set(here?.flatMap((one) => one.variables));
  const own = variables ? [...indices].map((index) => variables[index]) : [];
  const start = commonScope(own.map(({ name }) => name)).length;
  const where = (box: number) => {
    const place = diagram.value?.placeOfBox(side, box);
    const frames = place ? lineage(place).slice(1, -1) : [];
    return frames
      .map((frame) => appearanceOf(frame, side).title)
      .filter(Boolean)
      .slice(-2)
      .join(" › ");
  };
  return (
    <>
      {own.length > 0 && (
        <Section title="Variables">
          <Few of={own}>
            {({ name, dtype, shape, role }) => (
              <Fact key={name} name={name.slice(start)}>
                {dotted(`${dtype} ${shape}`, role !== "trainable" && role)}
              </Fact>
            )}
          </Few>
        </Section>
      )}
      {appearance.tiedTo.length > 0 && (
        <Section title="Weights tied to">
          <Few
            of={appearance.tiedTo.flatMap(
              (other) => diagram.value?.sides[side].layers[other] ?? [],
            )}
          >
            {({ name, boxes }) => (
              <LinkRow key={name} name={name} onClick={() => revealBoxes(boxes, side)} />
            )}
          </Few>
        </Section>
      )}
      {layer.boxes.length > 1 && (
        <Section title="Sites that share these weights">
          <Few of={layer.boxes} first={5}>
            {(box, index) => (
              <LinkRow
                key={box}
                name={dotted(`${index + 1}`, where(box) || appearance.title)}
                note={box === appearance.box ? "this one" : ""}
                onClick={() => revealBoxes([box], side)}
              />
            )}
          </Few>
        </Section>
      )}
    </>
  );
}

function Neighbours({ place, side }: { place: Place; side: number }) {
  const list = (title: string, direction: Direction) => {
    const found = scene.value ? neighboursOf(scene.value, place, side, direction) : [];
    return found.length ? (
      <Section title={title}>
        <Few of={found}>
          {({ place: other, shapes, inferred, back }) => (
            <LinkRow
              key={other.key}
              name={dotted(appearanceOf(other, side).title, stepBetween(place, other))}
              note={dotted(shapes.join(", "), inferred && "inferred", back && "across trips")}
              onClick={() => reveal([other])}
            />
          )}
        </Few>
      </Section>
    ) : null;
  };
  return (
    <>
      {list("Inputs", "inputs")}
      {list("Outputs", "outputs")}
    </>
  );
}

/** Steps that share their layers share their names too, so only a number tells them apart. */
function stepBetween(place: Place, other: Place): string {
  const step = lineage(other).find(
    (frame) => appearanceOf(frame).kind === "step" && !contains(frame, place),
  );
  const index = step && step !== other ? (step.parent?.children.indexOf(step) ?? -1) : -1;
  return index < 0 ? "" : `step ${index + 1}`;
}

function InRawGraph({ place, side }: { place: Place; side: number }) {
  const tree = diagram.value;
  const ops = tree?.ops?.[side];
  const names = tree && ops && !tree.raw ? opsAt(tree, place, side).map(ops.name) : [];
  if (!names.length) return null;
  const scope =
    names.length === 1 ? names[0] : commonScope(names).slice(0, -1) || "several name scopes";
  return (
    <Section title="In the raw graph">
      {comparing.value ? (
        <p class="path">{scope}</p>
      ) : (
        <LinkRow name={scope} onClick={() => setRaw(true)} />
      )}
    </Section>
  );
}
