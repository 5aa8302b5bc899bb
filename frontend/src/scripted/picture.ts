/** Makes one picture in a bare JavaScript engine, with the viewer's own layout and shapes. */

import "./globals";
import { parseHTML } from "linkedom";
import { comparisonCaption } from "../canvas/captions";
import { painter } from "../canvas/colours";
import { type Captions, imageOf } from "../canvas/image";
import type { CompareDocument, ModelDocument } from "../data/documents";
import { placesOfChange } from "../diagram/changes";
import { compareDiagram, type Diagram, modelDiagram } from "../diagram/diagram";
import { type Folding, withRevealed } from "../diagram/folding";
import { Scene } from "../diagram/scene";
import { layOut } from "../layout/drawing";
import { fitFirstScreen } from "../layout/firstScreen";
import { cascade } from "./cascade";

/** The drawing's style sheet, which the build puts in. */
declare const STYLES: string;

/** As much as a page of a paper holds. A picture is larger only if its model cannot be drawn in less. */
const PANE = { width: 800, height: 1000 };
/** Opening the way to every box of a rewrite would draw the whole model at its finest. */
const MOST_REVEALED = { changes: 12, places: 2 };

type Request = { model: ModelDocument } | { comparison: CompareDocument; names: string[] };

/** Takes a request as JSON, and gives an `Image` as JSON. */
export function draw(json: string): string {
  const request: Request = JSON.parse(json);
  const { document } = parseHTML("<!doctype html><html><body></body></html>");
  Object.assign(globalThis, { document, getComputedStyle: cascade(STYLES) });
  if ("model" in request) {
    const diagram = modelDiagram(request.model, null, false);
    return pictureOf(diagram, fitFirstScreen(diagram, PANE), { above: [], headings: [] });
  }
  const { comparison, names } = request;
  const diagram = compareDiagram(comparison, null, false);
  return pictureOf(
    diagram,
    withChangesRevealed(fitFirstScreen(diagram, PANE), diagram, comparison),
    {
      above: comparisonCaption(comparison),
      headings: names.map((name, side) => `${"AB"[side]} · ${name}`),
    },
  );
}

/** Nobody can open a box in a picture, so each change to the model is drawn where it is. */
function withChangesRevealed(
  first: Folding,
  diagram: Diagram,
  { changes }: CompareDocument,
): Folding {
  return changes
    .filter(({ part }) => part === "model")
    .slice(0, MOST_REVEALED.changes)
    .flatMap((change) => placesOfChange(diagram, change).slice(0, MOST_REVEALED.places))
    .reduceRight((folding, place) => withRevealed(folding, diagram, place), first);
}

function pictureOf(diagram: Diagram, folding: Folding, captions: Captions): string {
  const drawing = layOut(new Scene(diagram, diagram.root, folding));
  return JSON.stringify(imageOf(drawing, painter("kind", drawing), captions));
}
