/** Opening a file from the user's own machine, by button or by drop. Only the tab can. */

import { signal } from "@preact/signals";
import { useEffect, useRef, useState } from "preact/hooks";
import { keyOf, OPENED_LIMIT } from "../hosts/openedFiles";
import { catalog, graphs, host, isListed, nameOf } from "../state/library";
import { go, notice, view } from "../state/view";

const opening = signal(false);

/** Two files are compared with each other. One is compared with `base`, or else shown. */
async function openFiles(files: File[], base?: string): Promise<void> {
  if (!host.files || !files.length || opening.value) return;
  if (files.length > 2) {
    notice.value = "Open one file to view it, or two to compare them.";
    return;
  }
  opening.value = true;
  const opened: string[] = [];
  let failure = "";
  for (const file of files) {
    notice.value = `Opening ${file.name}…`;
    try {
      opened.push(await host.files.open(file));
    } catch (error) {
      failure = (error as Error).message;
    }
  }
  if (opened.length) {
    await catalog.refresh();
    const [graph, other] = base && files.length === 1 ? [base, ...opened] : opened;
    go(other ? { mode: "compare", graph, other } : { mode: "model", graph });
  }
  notice.value = failure;
  opening.value = false;
}

async function closeFile(graph: string): Promise<void> {
  const closed = host.files?.close(graph);
  const onScreen = view.mode.value === "compare" ? [view.graph.value, view.other.value] : [];
  const stays = (id: string) => keyOf(id) !== keyOf(graph);
  const others = graphs.value.filter(({ preferred }) => preferred).map(({ id }) => id);
  const next = [...onScreen, ...others].find(stays) ?? "";
  if (next) go({ mode: "model", graph: next, other: "" });
  await closed?.catch(() => {}); // A server that is gone holds nothing.
  await catalog.refresh();
  if (!next) go({ mode: "model", graph: "", other: "" });
}

export function OpenFileButton() {
  const input = useRef<HTMLInputElement>(null);
  if (!host.files) return null;
  const mode = view.mode.value;
  const base = mode === "compare" ? view.graph.value : undefined;
  const shown = mode === "runs" ? [] : base ? [view.other.value, base] : [view.graph.value];
  const closable = shown.find((graph) => isListed(graph) && host.files?.holds(graph));
  return (
    <span class="joined open-file">
      <button
        type="button"
        disabled={opening.value}
        title={`${base ? "Compare A with" : "View"} a file of up to ${OPENED_LIMIT}, or drop one here`}
        onClick={() => input.current?.click()}
      >
        Open file…
      </button>
      {closable && (
        <button
          type="button"
          aria-label="Close file"
          title={`Close ${nameOf(closable)}`}
          onClick={() => closeFile(closable)}
        >
          ×
        </button>
      )}
      <input
        ref={input}
        type="file"
        multiple
        hidden
        onChange={({ currentTarget }) => {
          openFiles([...(currentTarget.files ?? [])], base);
          currentTarget.value = ""; // Or the same file, once edited, could not be chosen again.
        }}
      />
    </span>
  );
}

/** Covers the tab while files are dragged over it. */
export function DropZones() {
  const [fileCount, setFileCount] = useState(0);
  const [over, setOver] = useState(-1);
  useEffect(() => {
    const show = ({ dataTransfer }: DragEvent) => {
      if (!host.files || !dataTransfer?.types.includes("Files")) return;
      // Safari tells nothing of the files until they are dropped.
      setFileCount([...dataTransfer.items].filter(({ kind }) => kind === "file").length || 1);
    };
    addEventListener("dragenter", show);
    return () => removeEventListener("dragenter", show);
  }, []);
  if (!fileCount) return null;
  const hide = () => {
    setFileCount(0);
    setOver(-1);
  };
  const current = view.graph.value;
  const zones: { text: string; base?: string }[] = [
    { text: fileCount === 1 ? "View this file" : "Compare two files" },
  ];
  if (fileCount === 1 && isListed(current)) {
    zones.push({ text: `Compare it with ${nameOf(current)}`, base: current });
  }
  return (
    <div class="drop-zones">
      {zones.map(({ text, base }, index) => (
        <section
          key={text}
          aria-label={text}
          class={index === over ? "over" : ""}
          onDragOver={(event) => {
            event.preventDefault();
            setOver(index);
          }}
          onDragLeave={({ relatedTarget }) => {
            if (!(relatedTarget as Element | null)?.closest?.(".drop-zones")) hide();
          }}
          // A drag that was cancelled at once ends without an event.
          onPointerMove={hide}
          onDrop={(event) => {
            event.preventDefault();
            hide();
            openFiles([...(event.dataTransfer?.files ?? [])], base);
          }}
        >
          <h2>{text}</h2>
          <p class="muted">Up to {OPENED_LIMIT}. Nothing is written to the logdir.</p>
        </section>
      ))}
    </div>
  );
}
