/** FLOPs and activation memory: of the selected box, or of the whole model. */

import type { CostDocument, Figure, Figures } from "../data/costDocument";
import type { ModelDocument } from "../data/documents";
import { commonScope, dotted } from "../data/wording";
import { breakable, Fact, Few, LinkRow, Section } from "../panels/parts";
import { revealBoxes } from "../state/actions";
import { costliest, shortFigure, shortFlops, shownCost } from "./counted";

const TITLE = "One forward pass";

function shareOf(part: number, whole: Figure): string {
  if (!whole.exact || !part) return "";
  const percent = (100 * part) / whole.at_least;
  return percent < 0.5 ? "under 1%" : `${Math.round(percent)}%`;
}

function Facts({ figures, cost }: { figures: Figures; cost: CostDocument }) {
  const text = (field: keyof Figures) =>
    dotted(
      figures[field].text,
      figures !== cost.total && shareOf(figures[field].at_least, cost.total[field]),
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

export function ModelCost({ model: { boxes, layers } }: { model: ModelDocument }) {
  const cost = shownCost();
  if (!cost || !Object.keys(cost.boxes).length) return null;
  // PyTorch puts dots between scopes.
  const start = commonScope(layers.map(({ name }) => name.replaceAll(".", "/"))).length;
  const nameOf = (id: number) => {
    const { layer, path, title } = boxes[id];
    return layer === null ? path || title : layers[layer].name.slice(start);
  };
  return (
    <Section title={TITLE}>
      <Facts figures={cost.total} cost={cost} />
      <Few of={costliest(cost, boxes)} first={3}>
        {({ id, count, at_least, exact }) => (
          <LinkRow
            key={id}
            name={count > 1 ? `${nameOf(id)} × ${count}` : nameOf(id)}
            title={boxes[id].path}
            note={dotted(
              shortFigure({ amount: shortFlops(at_least), exact }),
              shareOf(at_least, cost.total.flops),
            )}
            onClick={() => revealBoxes([id])}
          />
        )}
      </Few>
      {cost.shortfalls.map((message) => (
        <p key={message} class="note">
          {breakable(message)}
        </p>
      ))}
    </Section>
  );
}
