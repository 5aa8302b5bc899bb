import { useState } from "preact/hooks";
import { comparisonCaption } from "../canvas/captions";
import { painter } from "../canvas/colours";
import { type Image, imageOf, pngOf, svgOf } from "../canvas/image";
import type { Drawing } from "../layout/drawing";
import { encodeView } from "../state/address";
import { comparing, comparison, drawing, subjects } from "../state/drawn";
import { host, nameOf } from "../state/library";
import { currentView, view } from "../state/view";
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
  const start = { ...shown, other: comparing.value ? shown.other : "", baseline: "", at: null };
  return host.exportPage(subjects.value, encodeView(start));
}

export function ExportMenu() {
  const [open, setOpen] = useState(false);
  const drawn = open ? drawing.value : null;
  const choice = (name: string, note: string, ending: string, make: () => Blob | Promise<Blob>) => (
    <button
      type="button"
      onClick={() => {
        setOpen(false);
        save(ending, make);
      }}
    >
      <span class="strong">{name}</span>
      <span class="muted">{note}</span>
    </button>
  );
  return (
    // biome-ignore lint/a11y/noStaticElementInteractions: these only close the menu
    <div
      class="menu"
      onFocusOut={(event) =>
        event.currentTarget.contains(event.relatedTarget as Node) || setOpen(false)
      }
      onKeyDown={({ key }) => key === "Escape" && setOpen(false)}
      onMouseDown={(event) => open && event.preventDefault()}
    >
      <button type="button" aria-expanded={open} onClick={() => setOpen(!open)}>
        Export ▾
      </button>
      {open && (
        <div class="popup">
          {choice("HTML", "The whole viewer, as one file to send", ".html", page)}
          {drawn &&
            choice("SVG", "This drawing, with real text", ".svg", () => svgOf(image(drawn)))}
          {drawn && choice("PNG", "This drawing, as pixels", ".png", () => pngOf(image(drawn)))}
        </div>
      )}
    </div>
  );
}
