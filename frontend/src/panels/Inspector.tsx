import type { LayerEntry } from "../data/documents";
import { commonScope, counted, dotted, fullCount, lastSegment, scopeOf } from "../data/wording";
import { isOpen } from "../diagram/folding";
import { canOpen, type Face, faceOf, lineage, type Place } from "../diagram/place";
import type { Scene } from "../diagram/scene";
import { opsAt, reveal, revealBoxes, setRaw, toggle, toggleUnfolded } from "../state/actions";
import { comparing, diagram, drawing, scene, selectedItem, subjects } from "../state/drawn";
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
          <Neighbours side={side} />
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
      <Fact name="applied at">{layer && counted(layer.site_count, "site")}</Fact>
      <Fact name={face.kind === "repeat" ? "steps" : "trips"}>
        {face.count !== null && fullCount(face.count)}
      </Fact>
      <Fact name="parameters">{face.parameters !== 0 && fullCount(face.parameters)}</Fact>
      <Fact name="ops">
        {!face.subtitle.endsWith(counted(face.op_count, "op")) && fullCount(face.op_count)}
      </Fact>
      <Fact name="device">{face.device}</Fact>
    </Section>
  );
}

function LayerDetails({ layer, face, side }: { layer: LayerEntry; face: Face; side: number }) {
  const variables = variablesOf(subjects.value[side]).need()?.variables;
  const own = variables ? layer.variables.map((index) => variables[index]) : [];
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

function Neighbours({ side }: { side: number }) {
  const item = selectedItem.value;
  const links =
    drawing.value?.edges.map(({ link }) => link).filter((link) => link.strokes[side]) ?? [];
  const list = (title: string, near: "source" | "target", far: "source" | "target") => {
    const crossing = links.filter(
      (link) => item && lineage(link[near]).includes(item) && !lineage(link[far]).includes(item),
    );
    const distinct = [...new Map(crossing.map((link) => [link[far], link])).values()].filter(
      (link) => link[far].place.faces[side],
    );
    return distinct.length ? (
      <Section title={title}>
        <Few of={distinct}>
          {({ [far]: { place }, strokes }) => (
            <LinkRow
              key={place.key}
              name={faceOf(place, side).title}
              note={dotted(strokes[side]?.shape, strokes[side]?.inferred && "inferred")}
              onClick={() => reveal([place])}
            />
          )}
        </Few>
      </Section>
    ) : null;
  };
  return (
    <>
      {list("Inputs", "target", "source")}
      {list("Outputs", "source", "target")}
    </>
  );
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
