import { comparisonCaption } from "../canvas/captions";
import { type Image, imageOf, pngOf, svgOf } from "../canvas/image";
import type { Drawing } from "../layout/drawing";
import { shownPainter } from "../results/painting";
import { trainingOf } from "../results/state";
import { encodeView } from "../state/address";
import { comparing, comparison, drawing, subjects } from "../state/drawn";
import { host, nameOf } from "../state/library";
import { currentView, view } from "../state/view";
import { Menu, type MenuItem } from "./Menu";
import { save } from "./save";

function image(drawn: Drawing): Image {
  const headings = comparing.value
    ? subjects.value.map((graph, side) => `${"AB"[side]} · ${nameOf(graph)}`)
    : [];
  const above = comparison.value ? comparisonCaption(comparison.value) : [];
  return imageOf(drawn, shownPainter(drawn), { above, headings });
}

function page(withTraining = false): Promise<Blob> {
  const shown = currentView();
  // The file holds only the graphs on screen, and is framed afresh for its reader's window.
  const other = comparing.value ? shown.other : "";
  const start = { ...shown, other, baseline: "", models: "", at: null };
  return host.exportPage(
    subjects.value,
    encodeView(start),
    withTraining ? { training: "1" } : undefined,
  );
}

function choices(): MenuItem[] {
  const showsDrawing = comparing.value ? !view.trees.value : view.mode.value === "model";
  const drawn = showsDrawing && drawing.value;
  const choice = (name: string, note: string, make: () => Blob | Promise<Blob>) => ({
    name,
    note,
    run: () => save(`.${name.toLowerCase()}`, make),
  });
  return [
    choice("HTML", "The whole viewer, as one file to send", () => page()),
    ...(subjects.value.map(trainingOf).some((each) => each?.histograms[0] ?? each?.profiles[0])
      ? [
          {
            name: "With training",
            note: "The HTML file, with histograms and profiles",
            run: () => save(".html", () => page(true)),
          },
        ]
      : []),
    ...(drawn
      ? [
          choice("SVG", "This drawing, with real text", () => svgOf(image(drawn))),
          choice("PNG", "This drawing, as pixels", () => pngOf(image(drawn))),
        ]
      : []),
  ];
}

export function ExportMenu() {
  return <Menu title="Export" items={choices} />;
}
