/** The drawing, with the bars above and below it. */

import type { ComponentChildren } from "preact";
import { Canvas, camera } from "../canvas/Canvas";
import { legendOf } from "../canvas/colours";
import { lineStylesOf } from "../canvas/legend";
import { fullCount } from "../data/wording";
import { isSameFolding } from "../diagram/folding";
import { appearanceOf, lineage, type Place } from "../diagram/place";
import type { Drawing } from "../layout/drawing";
import { pageText } from "../layout/labels";
import { offeredColourings, shownColouring, shownPainter } from "../results/painting";
import { resetFolding, reveal, select, setRaw, showPart, turnPage } from "../state/actions";
import type { Colouring } from "../state/address";
import { comparing, firstScreen, selectedPlace, subjects, trace } from "../state/drawn";
import { marks } from "../state/found";
import { opsOf } from "../state/library";
import { update, view } from "../state/view";
import { Message, Swatches, Switch, Waiting } from "./parts";
import { StepField } from "./StepField";

export const ZOOM_STEP = 1.3;
const MOST_CRUMBS = 5;

export function Stage({ drawing, headings }: { drawing: Drawing; headings?: ComponentChildren[] }) {
  const { scene } = drawing;
  const pending = subjects.value.map(opsOf).find((ops) => !ops.loaded.value);
  return (
    <main class="stage">
      <div class="bar">
        <Breadcrumbs drawing={drawing} />
        <Tools drawing={drawing} />
      </div>
      {scene.waitsForOps && pending && (
        <div class="floating">
          <Waiting on={pending} />
        </div>
      )}
      {scene.items.length > 1 || scene.waitsForOps ? (
        <Canvas drawing={drawing} headings={headings} />
      ) : (
        <Message title="Nothing to draw here">
          <p class="muted">Open a part that is set aside below, or the raw graph.</p>
        </Message>
      )}
      <div class="bar foot">
        <Asides parts={scene.diagram.asides} />
        <Legend drawing={drawing} />
      </div>
    </main>
  );
}

function Breadcrumbs({ drawing: { scene } }: { drawing: Drawing }) {
  const { root } = scene;
  const line = lineage(selectedPlace.value ?? root.place).filter(
    (place) =>
      appearanceOf(place).title && (appearanceOf(place).kind !== "section" || scene.itemAt(place)),
  );
  const crumbs = line.length > MOST_CRUMBS ? [line[0], ...line.slice(1 - MOST_CRUMBS)] : line;
  const visit = (place: Place) =>
    place.parent ? reveal([place]) : view.part.value ? showPart("") : select(null);
  return (
    <nav class="crumbs" aria-label="Breadcrumbs">
      {crumbs.map((place) => (
        <button
          key={place.key}
          type="button"
          class="link"
          title={appearanceOf(place).path}
          onClick={() => visit(place)}
        >
          {!place.parent && view.part.value ? "← " : ""}
          {appearanceOf(place).title}
        </button>
      ))}
      {root.page && (
        <span class="pages">
          <button type="button" aria-label="Previous page" onClick={() => turnPage(root, -1)}>
            ‹
          </button>
          {pageText(root.page)}
          <button type="button" aria-label="Next page" onClick={() => turnPage(root, 1)}>
            ›
          </button>
        </span>
      )}
    </nav>
  );
}

function Tools({ drawing }: { drawing: Drawing }) {
  const showsOps = drawing.scene.items.some(({ place }) => place.members);
  return (
    <div class="tools">
      <StepField scene={drawing.scene} />
      {(showsOps || view.plumbing.value) && !view.raw.value && (
        <Switch
          on={view.plumbing.value}
          title="Draw constants and plumbing ops too (C)"
          onChange={(plumbing) => update({ plumbing })}
        >
          Plumbing
        </Switch>
      )}
      {!isSameFolding(drawing.scene.folding, firstScreen.value) && (
        <button type="button" title="Back to the first screen (0)" onClick={resetFolding}>
          Reset
        </button>
      )}
      {!comparing.value && (
        <Switch on={view.raw.value} title="Every op, by name scope (R)" onChange={setRaw}>
          Raw graph
        </Switch>
      )}
      <select
        aria-label="Colour by"
        value={shownColouring.value}
        onChange={(event) => update({ colour: event.currentTarget.value as Colouring })}
      >
        {offeredColourings().map((colouring) => (
          <option key={colouring} value={colouring}>
            Colour: {colouring}
          </option>
        ))}
      </select>
      <span class="joined">
        <button type="button" aria-label="Zoom out" onClick={() => camera.zoomBy(1 / ZOOM_STEP)}>
          −
        </button>
        <button
          type="button"
          title="Show the whole drawing (F)"
          onClick={() => camera.fit(drawing.boxes[0])}
        >
          Fit
        </button>
        <button type="button" aria-label="Zoom in" onClick={() => camera.zoomBy(ZOOM_STEP)}>
          +
        </button>
      </span>
    </div>
  );
}

function Asides({ parts }: { parts: Place[] }) {
  const countOf = ({ appearances }: Place) =>
    [...new Set(appearances.map((appearance) => fullCount(appearance?.op_count ?? 0)))].join(" → ");
  return (
    <div class="asides">
      {parts.length > 0 && <span class="muted">Set aside:</span>}
      {parts.map((part) => {
        const shown = view.part.value === part.key;
        const matched = marks.value.some((isMarked) => isMarked(part));
        return (
          <button
            key={part.key}
            type="button"
            class={`part ${matched ? "matched" : ""}`}
            aria-pressed={shown}
            title={`${countOf(part)} ops`}
            onClick={() => showPart(shown ? "" : part.key)}
          >
            {part.status !== "same" && <b title="Differs">~ </b>}
            {appearanceOf(part).title}{" "}
            {!comparing.value && <span class="muted">{countOf(part)}</span>}
          </button>
        );
      })}
    </div>
  );
}

function Legend({ drawing }: { drawing: Drawing }) {
  const swatches = legendOf(drawing, shownPainter(drawing));
  const traced = [
    { kind: "upstream", name: "feeds it" },
    { kind: "downstream", name: "it feeds" },
  ];
  const lines = [...lineStylesOf(drawing), ...(trace.value ? traced : [])];
  return (
    <ul class="legend over-drawing" aria-label="Legend">
      <Swatches of={swatches} />
      {!swatches.length && view.colour.value === "device" && <li>no devices recorded here</li>}
      {lines.map(({ kind, name }) => (
        <li key={kind}>
          <i class={`stroke ${kind}`} />
          {name}
        </li>
      ))}
    </ul>
  );
}
