/** Keeps the view and the host's address in step, and gives the browser's Back its stops. */

import { batch, effect } from "@preact/signals";
import type { Host } from "../hosts/host";
import { aim, revealed } from "./actions";
import { decodeView, encodeView, FIRST_VIEW, type View } from "./address";
import { firstScreen } from "./drawn";
import { currentView, update } from "./view";

/** Browsers limit how often the address may be replaced. */
const ADDRESS_DELAY_MS = 100;

/** What makes a view another one. Panning, typing, turning a step and a click on a box do not. */
function stopOf(shown: View): string {
  const { mode, graph, other, raw, part, trees, change } = shown;
  const { open, unfolded } = shown.folding.base === "window" ? firstScreen.peek() : shown.folding;
  return JSON.stringify([mode, graph, other, raw, part, trees, change, [...open], [...unfolded]]);
}

/** A view without its graphs is about to be filled in, so Back would come straight from it again. */
const isComplete = ({ mode, graph, other }: View) => graph && (mode !== "compare" || other);

export function followAddress(host: Host): void {
  let address = "";
  let written = FIRST_VIEW;
  let jump = revealed.peek();
  const read = () => {
    address = host.readAddress();
    written = decodeView(address);
    arriveAt(written);
  };
  read();
  const hasMoved = () => {
    const next = host.readAddress();
    return Boolean(next) && encodeView(decodeView(next)) !== encodeView(decodeView(address));
  };
  host.onAddress(() => hasMoved() && read());
  effect(() => {
    const shown = currentView();
    if (!isComplete(shown)) return;
    const jumped = revealed.value !== jump && shown.selected !== written.selected;
    const isNew = Boolean(isComplete(written)) && (jumped || stopOf(shown) !== stopOf(written));
    const write = () => {
      // Back or Forward changes the address before its event comes, and must not be overwritten.
      if (hasMoved()) return read();
      host.writeAddress(encodeView(shown), isNew);
      [address, written, jump] = [host.readAddress(), shown, revealed.peek()];
    };
    const timer = setTimeout(write, isNew ? 0 : ADDRESS_DELAY_MS);
    return () => clearTimeout(timer);
  });
}

/** A link's viewpoint comes from another window, so its selection may need bringing into sight. */
function arriveAt(linked: View): void {
  const { selected, at } = linked;
  batch(() => {
    update(linked);
    aim.value = !selected ? null : at ? { keepInSight: selected } : { centre: [selected] };
  });
}
