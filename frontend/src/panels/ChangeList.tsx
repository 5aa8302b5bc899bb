import { useEffect, useRef } from "preact/hooks";
import type { ChangeEntry, CompareDocument, DifferenceEntry } from "../data/documents";
import { notesOf, signOf, tallyOf, verdictOf } from "../data/verdict";
import { counted } from "../data/wording";
import { revealOp, showChange } from "../state/actions";
import { update, view } from "../state/view";
import { Notes } from "./Findings";
import { breakable, Few, Section } from "./parts";

const CHANGES_AT_FIRST = 50;

export function ChangeList({ comparison }: { comparison: CompareDocument }) {
  const { changes, renames } = comparison;
  const inModel = [...changes.keys()].filter((index) => changes[index].part === "model");
  const outside = [...changes.keys()].filter((index) => changes[index].part !== "model");
  const list = (title: string, indices: number[]) =>
    indices.length > 0 && (
      <Section title={title}>
        <Few
          of={indices}
          first={Math.max(CHANGES_AT_FIRST, indices.indexOf(view.change.value - 1) + 1)}
        >
          {(index) => <Change key={index} change={changes[index]} index={index} />}
        </Few>
      </Section>
    );
  return (
    <div class="changes">
      <h2>{verdictOf(comparison)}</h2>
      <p class="muted" title={comparison.flops_text}>
        {tallyOf(comparison)}
      </p>
      <Notes texts={notesOf(comparison)} />
      {list("Model (N / P to step)", inModel)}
      {list("Outside the model", outside)}
      {renames.length > 0 && (
        <Section title="Renamed">
          <details>
            <summary>{counted(renames.length, "layer")}</summary>
            <Few of={renames} first={CHANGES_AT_FIRST}>
              {([before, after]) => (
                <p key={before} class="path">
                  {before} → {after}
                </p>
              )}
            </Few>
          </details>
        </Section>
      )}
    </div>
  );
}

function Change({ change, index }: { change: ChangeEntry; index: number }) {
  const element = useRef<HTMLDivElement>(null);
  const current = view.change.value === index + 1;
  useEffect(() => {
    if (current) element.current?.firstElementChild?.scrollIntoView({ block: "nearest" });
  }, [current]);
  const inModel = change.part === "model";
  const tone = !inModel ? "outside" : signOf(change) === "~" ? "changed" : change.kind;
  return (
    <div ref={element} class={`change ${tone} ${current ? "current" : ""}`}>
      <button
        type="button"
        aria-expanded={current}
        onClick={() => (current ? update({ change: 0 }) : showChange(index))}
      >
        <span class={inModel ? "strong" : ""}>
          {inModel && `${signOf(change)} `}
          {breakable(change.message)}
        </span>
        {change.detail && <span class="muted">{change.detail}</span>}
      </button>
      <Few of={change.consequences} first={current ? 8 : 2}>
        {(text) => (
          <p key={text} class="muted">
            ↳ {text}
          </p>
        )}
      </Few>
      {current && (
        <Few of={change.differences} first={3}>
          {(difference, at) => <Difference key={at} difference={difference} />}
        </Few>
      )}
    </div>
  );
}

function Difference({
  difference: { op_a, op_b, name, field, before, after },
}: {
  difference: DifferenceEntry;
}) {
  const op = op_b ?? op_a;
  return (
    <button
      type="button"
      class="difference"
      disabled={op === null}
      onClick={() => op !== null && revealOp(op, op_b === null ? 0 : 1)}
    >
      <span class="link">{breakable(name)}</span>
      <span>
        {field}: {before ?? "none"} → {after ?? "none"}
      </span>
    </button>
  );
}
