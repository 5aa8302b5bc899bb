import type { LayerEntry } from "../data/documents";
import { commonScope, counted, dotted, fullCount, lastSegment, scopeOf } from "../data/wording";
import { isOpen } from "../diagram/folding";
import { type Direction, neighboursOf } from "../diagram/neighbours";
import { canOpen, contains, type Face, faceOf, lineage, type Place } from "../diagram/place";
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
  const face = faceOf(place, side);
  const layer = face.layer === null ? undefined : diagram.value?.sides[side].layers[face.layer];
  const context = lastSegment(face.path) === face.title ? scopeOf(face.path) : face.path;
  return (
    <div class="inspector" key={`${place.key} ${side}`}>
      <h2>{breakable(face.title || face.kind)}</h2>
      {context !== face.title && <p class="muted path">{breakable(context)}</p>}
      <Actions place={place} />
      {face.op !== null ? (
        <OpDetails op={face.op} side={side} />
      ) : (
        <>
          <BoxFacts face={face} layer={layer} />
          {layer && <LayerDetails layer={layer} face={face} side={side} />}
          <BoxCost box={face.box} />
          <BoxTimings box={face.box} />
          {face.layer !== null && <Histograms graph={subjects.value[side]} layer={face.layer} />}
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
      {faceOf(place).kind === "repeat" && (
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

function BoxFacts({ face, layer }: { face: Face; layer: LayerEntry | undefined }) {
  const isEnd = face.kind === "input" || face.kind === "output";
  return (
    <Section title={KIND_NAMES.get(face.kind) ?? face.kind}>
      <Fact name={layer ? "kind" : isEnd ? "value" : "holds"}>{face.subtitle}</Fact>
      <Fact name="class">{face.class_name}</Fact>
      <Fact name="source">{face.source && breakable(face.source)}</Fact>
      <Fact name="applied at">{layer && counted(layer.site_count, "site")}</Fact>
      <Fact name={face.kind === "repeat" ? "steps" : "trips"}>
        {face.count !== null && fullCount(face.count)}
      </Fact>
      <Fact name="parameters">{face.parameters !== 0 && fullCount(face.parameters)}</Fact>
      <Fact name="weights">{dotted(face.dtype, face.frozen && "frozen")}</Fact>
      <Fact name="state">{face.state.filter(Boolean).join(", ")}</Fact>
      <Fact name="ops">
        {!face.subtitle.endsWith(counted(face.op_count, "op")) && fullCount(face.op_count)}
      </Fact>
      <Fact name="device">{face.device}</Fact>
    </Section>
  );
}

function LayerDetails({ layer, face, side }: { layer: LayerEntry; face: Face; side: number }) {
  const variables = variablesOf(subjects.value[side]).need()?.variables;
  // One op may apply several layers, as a stack of learned values does.
  const here = diagram.value?.sides[side].layers.filter(({ boxes }) =>
    boxes.includes(face.box ?? -1),
  );
  const indices = new Set(here?.flatMap((one) => one.variables));
  const own = variables ? [...indices].map((index) => variables[index]) : [];
  const start = commonScope(own.map(({ name }) => name)).length;
  const where = (box: number) => {
    const place = diagram.value?.placeOfBox(side, box);
    const frames = place ? lineage(place).slice(1, -1) : [];
    return frames
      .map((frame) => faceOf(frame, side).title)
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
      {face.tiedTo.length > 0 && (
        <Section title="Weights tied to">
          <Few of={face.tiedTo.flatMap((other) => diagram.value?.sides[side].layers[other] ?? [])}>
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
                name={dotted(`${index + 1}`, where(box) || face.title)}
                note={box === face.box ? "this one" : ""}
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
              name={dotted(faceOf(other, side).title, stepBetween(place, other))}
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
    (frame) => faceOf(frame).kind === "step" && !contains(frame, place),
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
