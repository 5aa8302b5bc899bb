/** The keys that work anywhere. The help sheet lists this same table. */

import { camera, focusCanvas } from "../canvas/Canvas";
import { appearanceOf, lineage } from "../diagram/place";
import {
  resetFolding,
  select,
  setRaw,
  showPart,
  stepChange,
  toggleUnfolded,
  turnPage,
} from "../state/actions";
import { MODES, PANEL_SIDES } from "../state/address";
import { comparing, drawing, selectedItem } from "../state/drawn";
import { offeredModes, setMode } from "../state/modes";
import { helpShown, notice, query, togglePanel, update, view } from "../state/view";
import { swapSides } from "./Pickers";
import { SEARCH_ID } from "./Search";
import { ZOOM_STEP } from "./Stage";

interface Shortcut {
  keys: string[];
  does: string;
  /** `index` says which of the keys was pressed. */
  run(index: number): void;
}

const around = () =>
  selectedItem.value ? lineage(selectedItem.value).reverse() : (drawing.value?.scene.items ?? []);
const flip = (field: "trace" | "plumbing" | "trees") => update({ [field]: !view[field].value });

export const SHORTCUTS: Shortcut[] = [
  {
    keys: ["1", "2", "3", "4"],
    does: "Model, Variables, Compare, Runs",
    run: (index) => offeredModes().includes(MODES[index]) && setMode(MODES[index]),
  },
  { keys: ["/"], does: "Search", run: () => document.getElementById(SEARCH_ID)?.focus() },
  {
    keys: ["d"],
    does: "Put the focus on the drawing",
    run: focusCanvas,
  },
  {
    keys: ["f"],
    does: "Fit the drawing",
    run: () => drawing.value && camera.fit(drawing.value.boxes[0]),
  },
  {
    keys: ["-", "+"],
    does: "Zoom out, zoom in",
    run: (index) => camera.zoomBy(index ? ZOOM_STEP : 1 / ZOOM_STEP),
  },
  { keys: ["0"], does: "Back to the first screen", run: resetFolding },
  {
    keys: ["[", "]"],
    does: "Previous, next step of a repeat, or page of a frame",
    run(index) {
      const frame = around().find(({ page }) => page);
      if (frame) turnPage(frame, index ? 1 : -1);
    },
  },
  {
    keys: ["u"],
    does: "Unfold or fold a repeat",
    run() {
      const repeat = around().find(({ place }) => appearanceOf(place).kind === "repeat");
      if (repeat) toggleUnfolded(repeat.place);
    },
  },
  {
    keys: ["t"],
    does: "Trace what feeds the selection and what it feeds",
    run: () => flip("trace"),
  },
  {
    keys: ["r"],
    does: "Raw graph, or the model again",
    run: () => view.mode.value === "model" && setRaw(!view.raw.value),
  },
  { keys: ["c"], does: "Draw constants and plumbing ops too", run: () => flip("plumbing") },
  { keys: ["n", "p"], does: "Next, previous change", run: (index) => stepChange(index ? -1 : 1) },
  { keys: ["s"], does: "Swap A and B", run: () => comparing.value && swapSides() },
  {
    keys: ["v"],
    does: "Compare the variable trees, or the drawings again",
    run: () => comparing.value && flip("trees"),
  },
  {
    keys: [",", "."],
    does: "Hide or show the left panel, the right panel",
    run: (index) => togglePanel(PANEL_SIDES[index]),
  },
  {
    keys: ["Escape"],
    does: "Clear the search, then the selection; leave a set-aside part",
    run: stepBack,
  },
  {
    keys: ["?"],
    does: "This sheet",
    run: () => {
      helpShown.value = true;
    },
  },
];

function stepBack(): void {
  if (notice.value) notice.value = "";
  else if (query.value) query.value = "";
  else if (selectedItem.value) select(null);
  else if (view.part.value) showPart("");
}

export function onShortcut(event: KeyboardEvent): void {
  const target = event.target as Element;
  const isTyping = target.closest("input, textarea, dialog, .menu:has(.popup)");
  // AltGr, which some layouts need for brackets, shows as Ctrl and Alt together.
  if (isTyping || event.metaKey || (event.ctrlKey && !event.altKey)) return;
  // A closed list keeps the focus after it is used, and would take any letter for a choice.
  if (target.matches("select") && /^\S$/.test(event.key) && !event.altKey) event.preventDefault();
  const key =
    event.key === "=" ? "+" : event.key.length === 1 ? event.key.toLowerCase() : event.key;
  const shortcut = SHORTCUTS.find(({ keys }) => keys.includes(key));
  if (!shortcut || (event.altKey && /\w/.test(key))) return;
  event.preventDefault();
  shortcut.run(shortcut.keys.indexOf(key));
}
