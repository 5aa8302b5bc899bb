/** Measured time and memory: of the selected box, or of the whole model. */

import type { ModelDocument } from "../data/documents";
import type { Cost, ProfileEntry } from "../data/resultDocuments";
import { dotted, shortBytes } from "../data/wording";
import { Fact, Few, LinkRow, Section } from "../panels/parts";
import { revealBoxes } from "../state/actions";
import { update, view } from "../state/view";
import { PHASES, shownProfile, timeText, totalOf } from "./measures";
import { trainingOf } from "./state";

/** Below this share, time that has no box cannot change which layer is the slowest by much. */
const NOTABLE_SHARE = 0.15;

const share = (micros: number, { total }: ProfileEntry) =>
  `${Math.round((100 * micros) / (total.micros || 1))}%`;
const costText = ({ micros, allocated_bytes: bytes }: Cost) =>
  micros + bytes > 0 && dotted(timeText(micros), bytes > 0 && shortBytes(bytes));

export function BoxTimings({ box }: { box: number | null }) {
  const profile = shownProfile();
  const cost = profile?.boxes.find((each) => each.box === box);
  if (!profile || !cost) return null;
  return (
    <Section title={titleOf(profile)}>
      <ProfileMenu shown={profile} />
      {PHASES.map((phase) => (
        <Fact key={phase} name={phase}>
          {costText(cost[phase])}
        </Fact>
      ))}
      <Fact name="share of all ops’ time">{share(totalOf(cost, "micros"), profile)}</Fact>
      <Unplaced profile={profile} />
    </Section>
  );
}

export function ModelTimings({ model: { boxes } }: { model: ModelDocument }) {
  const profile = shownProfile();
  if (!profile) return null;
  // A frame is listed with what is left after its boxes: a loop's own work, say.
  const own = new Map(profile.boxes.map((cost) => [cost.box, totalOf(cost, "micros")]));
  for (const cost of profile.boxes) {
    const { parent } = boxes[cost.box];
    if (parent !== null) own.set(parent, (own.get(parent) ?? 0) - totalOf(cost, "micros"));
  }
  const frames = new Set(boxes.map(({ parent }) => parent));
  const slowest = [...own].filter(([, micros]) => micros >= 1).sort((a, b) => b[1] - a[1]);
  return (
    <Section title={titleOf(profile)}>
      <ProfileMenu shown={profile} />
      <Fact name="all ops">{costText(profile.total)}</Fact>
      <Few of={slowest} first={5}>
        {([box, micros]) => (
          <LinkRow
            key={box}
            name={boxes[box].title + (frames.has(box) ? " itself" : "")}
            note={dotted(timeText(micros), share(micros, profile))}
            onClick={() => revealBoxes([box])}
          />
        )}
      </Few>
      <Fact name="between layers">{costText(profile.between)}</Fact>
      <Fact name="not in this graph">{costText(profile.unplaced)}</Fact>
      <p class="muted">
        Ops’ durations, summed over {profile.step === null ? "all profiled steps" : "the step"}. The
        time on the clock differs.
      </p>
    </Section>
  );
}

const titleOf = ({ total }: ProfileEntry) =>
  total.allocated_bytes ? "Measured time and allocation" : "Measured time";

function Unplaced({ profile }: { profile: ProfileEntry }) {
  const { unplaced, total } = profile;
  return unplaced.micros > NOTABLE_SHARE * total.micros ? (
    <p class="note">
      {share(unplaced.micros, profile)} of the time ran under names that this graph lacks. Some may
      be this box’s.
    </p>
  ) : null;
}

function ProfileMenu({ shown }: { shown: ProfileEntry }) {
  const profiles = trainingOf(view.graph.value)?.profiles ?? [];
  return (
    <select
      class="profiles"
      aria-label="Profile"
      disabled={profiles.length < 2}
      onChange={({ currentTarget }) => update({ profile: currentTarget.value })}
    >
      {profiles.map((each) => (
        <option key={each.name} value={each.name} selected={each === shown}>
          {each.step === null ? each.name : `step ${each.step} (${each.name})`}
        </option>
      ))}
    </select>
  );
}
