import { comparisonCaption } from "../canvas/captions";
import { painter } from "../canvas/colours";
import { type Image, imageOf, pngOf, svgOf } from "../canvas/image";
import type { Drawing } from "../layout/drawing";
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
  return imageOf(drawn, painter(view.colour.value, drawn), { above, headings });
}

function page(): Promise<Blob> {
  const shown = currentView();
  // The file holds only the graphs on screen, and is framed afresh for its reader's window.
  const other = comparing.value ? shown.other : "";
  const start = { ...shown, other, baseline: "", models: "", at: null };
  return host.exportPage(subjects.value, encodeView(start));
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
    choice("HTML", "The whole viewer, as one file to send", page),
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
