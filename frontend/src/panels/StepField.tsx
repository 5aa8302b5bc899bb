import { useState } from "preact/hooks";
import { fullCount } from "../data/wording";
import { isFolded } from "../diagram/folding";
import { appearanceOf, lineage } from "../diagram/place";
import type { Scene } from "../diagram/scene";
import { turnTo } from "../state/actions";
import { selectedItem } from "../state/drawn";

/** Takes the step of the repeat around the selection, or else of the first repeat on screen. */
export function StepField({ scene }: { scene: Scene }) {
  // A step counts only once it is entered, and a redraw before then must not undo the typing.
  const [typed, setTyped] = useState<string | null>(null);
  const around = selectedItem.value ? lineage(selectedItem.value).reverse() : [];
  const repeat = [...around, ...scene.items].find(
    ({ place, page }) => page && page.total > 1 && isFolded(place, scene.folding),
  );
  if (!repeat?.page) return null;
  const { start, total } = repeat.page;
  return (
    <label
      class="step muted"
      title={`The step of ${appearanceOf(repeat.place).title} that is drawn`}
    >
      step
      <input
        type="number"
        aria-label="Step"
        min={1}
        max={total}
        value={typed ?? start + 1}
        style={{ width: `${String(total).length + 2}ch` }}
        onFocus={({ currentTarget }) => currentTarget.select()}
        onInput={({ currentTarget }) => setTyped(currentTarget.value)}
        onBlur={() => setTyped(null)}
        onChange={({ currentTarget }) => {
          const step = currentTarget.valueAsNumber;
          if (Number.isInteger(step) && step >= 1 && step <= total) turnTo(repeat, step - 1);
          setTyped(null);
        }}
      />
      of {fullCount(total)}
    </label>
  );
}
