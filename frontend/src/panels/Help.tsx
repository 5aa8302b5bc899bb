import { useLayoutEffect, useRef } from "preact/hooks";
import { helpShown } from "../state/view";
import { SHORTCUTS } from "./shortcuts";

const IN_THE_DRAWING = [
  { keys: ["←", "↑", "↓", "→"], does: "Select the next box that way; with Shift, pan" },
  { keys: ["PageDown", "PageUp"], does: "Select each box in turn" },
  { keys: ["Enter"], does: "Open or close the selected box" },
  { keys: ["Backspace"], does: "Select the frame around it" },
];

function KeyTable({ title, rows }: { title: string; rows: { keys: string[]; does: string }[] }) {
  return (
    <>
      <h3>{title}</h3>
      <dl>
        {rows.map(({ keys, does }) => [
          <dt key={keys[0]}>
            {keys.map((key) => (
              <kbd key={key}>{key.length === 1 ? key.toUpperCase() : key}</kbd>
            ))}
          </dt>,
          <dd key={does}>{does}</dd>,
        ])}
      </dl>
    </>
  );
}

export function Help() {
  const dialog = useRef<HTMLDialogElement>(null);
  useLayoutEffect(() => dialog.current?.showModal(), []);
  return (
    <dialog
      ref={dialog}
      class="help"
      aria-label="Help"
      onClose={() => {
        helpShown.value = false;
      }}
    >
      <button type="button" onClick={() => dialog.current?.close()}>
        Close
      </button>
      <h2>Mouse and keys</h2>
      <p class="muted">
        Drag to pan, and scroll to zoom (with Shift, to pan). Click a box to inspect it, and
        double-click to open or close it.
      </p>
      <KeyTable title="In the drawing" rows={IN_THE_DRAWING} />
      <KeyTable title="Anywhere" rows={SHORTCUTS} />
    </dialog>
  );
}
