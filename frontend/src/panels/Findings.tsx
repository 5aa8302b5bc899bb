import type { FindingEntry, ModelDocument, Problem } from "../data/documents";
import { withScope } from "../data/graphs";
import { counted } from "../data/wording";
import { trainingFindings } from "../results/findings";
import { revealBoxes } from "../state/actions";
import { catalog, offeredPairs } from "../state/library";
import { go, view } from "../state/view";
import { breakable, Few, LinkRow, Section } from "./parts";

export function Notes({ texts, kind = "" }: { texts: string[]; kind?: string }) {
  return (
    <Few of={texts} first={4}>
      {(text) => (
        <p key={text} class={`note ${kind}`}>
          {text}
        </p>
      )}
    </Few>
  );
}

export function Problems({ problems }: { problems: Problem[] }) {
  const texts = problems.map(({ source, message }) =>
    message.includes(source) ? message : `${source}: ${message}`,
  );
  return texts.length ? (
    <Section title={`${counted(texts.length, "problem")} in the logdir`}>
      <Notes texts={texts} kind="warning" />
    </Section>
  ) : null;
}

function Finding({ finding: { message, boxes } }: { finding: FindingEntry }) {
  if (!boxes.length) return <p class="note finding">{breakable(message)}</p>;
  return (
    <button type="button" class="note finding" onClick={() => revealBoxes(boxes)}>
      {breakable(message)} <span class="link">Show</span>
    </button>
  );
}

/** An exported file cannot make a comparison that it does not hold. */
function Copies({ pairs }: { pairs: string[][] }) {
  const graph = view.graph.value;
  const compare = ([original, copy]: string[]) =>
    go({ mode: "compare", graph: withScope(graph, original), other: withScope(graph, copy) });
  return pairs.length && !offeredPairs() ? (
    <Section title="Compare with a copy">
      <Few of={pairs}>
        {(pair) => <LinkRow key={pair[1]} name={pair[1]} onClick={() => compare(pair)} />}
      </Few>
    </Section>
  ) : null;
}

/** What analysis found, what the file cannot tell, and what was skipped or repaired. */
export function Findings({ model }: { model: ModelDocument }) {
  const training = trainingFindings(model);
  const findings = [...training.entries, ...model.findings];
  const warnings = [...model.warnings, ...training.warnings];
  const { problems = [], notes = [] } = catalog.loaded.value ?? {};
  return (
    <div class="findings">
      <Section title="Findings">
        <Few of={findings} first={4}>
          {(finding, index) => <Finding key={index} finding={finding} />}
        </Few>
        {!findings.length && (
          <p class="muted">No duplicated weights, and no idle trainable ones.</p>
        )}
        <Notes texts={[...model.caveats, ...notes]} />
      </Section>
      <Copies pairs={model.copy_pairs} />
      {warnings.length > 0 && (
        <Section title="Warnings">
          <Notes texts={warnings} kind="warning" />
        </Section>
      )}
      <Problems problems={problems} />
    </div>
  );
}
