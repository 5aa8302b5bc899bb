/** Lays out documents in three ways, and counts how tangled and how large the drawings are. */

import type { CompareDocument, ModelDocument } from "../src/data/documents";
import { compareDiagram, modelDiagram } from "../src/diagram/diagram";
import { CLOSED, type Folding } from "../src/diagram/folding";
import { appearanceOf } from "../src/diagram/place";
import { Scene } from "../src/diagram/scene";
import { layOut } from "../src/layout/drawing";
import { fitFirstScreen, LEAST_READABLE_ZOOM, MARGIN } from "../src/layout/firstScreen";
import { tangles } from "./tangles";

/** The tab's pane for a model, and for each side of a comparison. */
const PANES = {
  "1440×900": [910, 570, 708],
  "1280×720": [810, 490, 528],
};
const MOST_BOXES = 400;

export function measure(document: ModelDocument | CompareDocument) {
  const isPair = "verdict" in document;
  const diagram = isPair
    ? compareDiagram(document, null, false)
    : modelDiagram(document, null, false);
  const counted = (folding: Folding, pane = { width: Infinity, height: Infinity }) => {
    const scene = new Scene(diagram, diagram.root, folding);
    if (scene.items.length > MOST_BOXES) return null;
    const { edges, width, height } = layOut(scene);
    const zoom = Math.min((pane.width - MARGIN) / width, (pane.height - MARGIN) / height);
    const whole = Number(zoom >= LEAST_READABLE_ZOOM && zoom < Infinity);
    return {
      drawings: 1,
      whole,
      edges: edges.length,
      ...tangles(edges.map(({ points }) => points)),
    };
  };
  const frames = diagram.places.filter(
    (place) => place.children.length && appearanceOf(place).kind !== "section",
  );
  const fitted = Object.entries(PANES).map(([name, [single, paired, height]]) => {
    const pane = { width: isPair ? paired : single, height };
    return [`first screen at ${name}`, counted(fitFirstScreen(diagram, pane), pane)];
  });
  return {
    ...Object.fromEntries(fitted),
    "first screen of version 1": counted({ ...CLOSED, base: "version1" }),
    "every frame open": counted({ ...CLOSED, open: new Map(frames.map(({ key }) => [key, true])) }),
  };
}
