/** FLOPs and activation memory: of the selected box, or of the whole model. */

import type { CostDocument, Figure, Figures } from "../data/costDocument";
import type { ModelDocument } from "../data/documents";
import { dotted } from "../data/wording";
import { Fact, Few, LinkRow, Section } from "../panels/parts";
import { revealBoxes } from "../state/actions";
import { shortFigure, shownCost } from "./counted";

const TITLE = "One forward pass";

function shareOf(part: Figure, whole: Figure): string {
  if (!whole.exact || !part.at_least) return "";
  const percent = (100 * part.at_least) / whole.at_least;
  return percent < 0.5 ? "under 1%" : `${Math.round(percent)}%`;
}

function Facts({ figures, cost }: { figures: Figures; cost: CostDocument }) {
  const text = (field: keyof Figures) =>
    dotted(
      figures[field].text,
      figures !== cost.total && shareOf(figures[field], cost.total[field]),
    );
  const isCounted = figures.flops.at_least + figures.activations.at_least > 0;
  return (
    <>
      <Fact name="FLOPs">{text("flops")}</Fact>
      <Fact name="activations">{text("activations")}</Fact>
      {isCounted && <p class="muted">At {cost.inputs}.</p>}
    </>
  );
}

export function BoxCost({ box }: { box: number | null }) {
  const cost = shownCost();
  const figures = box === null ? undefined : cost?.boxes[box];
  if (!cost || !figures) return null;
  return (
    <Section title={TITLE}>
      <Facts figures={figures} cost={cost} />
    </Section>
  );
}

export function ModelCost({ model: { boxes } }: { model: ModelDocument }) {
  const cost = shownCost();
  if (!cost || !Object.keys(cost.boxes).length) return null;
  const frames = new Set(boxes.map(({ parent }) => parent));
  // The later steps of a repeat would fill the list with one layer.
  const costliest = Object.entries(cost.boxes)
    .map(([id, { flops }]) => ({ id: Number(id), flops }))
    .filter(({ id, flops }) => flops.at_least > 0 && !frames.has(id) && boxes[id].twin === null)
    .sort((a, b) => b.flops.at_least - a.flops.at_least);
  return (
    <Section title={TITLE}>
      <Facts figures={cost.total} cost={cost} />
      <Few of={costliest} first={3}>
        {({ id, flops }) => (
          <LinkRow
            key={id}
            name={boxes[id].title}
            title={boxes[id].path}
            note={dotted(shortFigure(flops), shareOf(flops, cost.total.flops))}
            onClick={() => revealBoxes([id])}
          />
        )}
      </Few>
      {cost.shortfalls.map((message) => (
        <p key={message} class="note">
          {message}
        </p>
      ))}
    </Section>
  );
}
