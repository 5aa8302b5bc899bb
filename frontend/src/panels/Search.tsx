import { useEffect, useMemo, useRef, useState } from "preact/hooks";
import { focusCanvas } from "../canvas/Canvas";
import { groupBy, sum } from "../data/collections";
import { bestHits, type Hit } from "../data/search";
import { counted, dotted } from "../data/wording";
import { revealBoxes, revealOp, revealVariables } from "../state/actions";
import { found } from "../state/found";
import { query } from "../state/view";

const HITS_OF_EACH_KIND = 40;

export const SEARCH_ID = "search";

interface SidedHit extends Hit {
  side: number;
}

function visit({ kind, index, side }: SidedHit): void {
  const variable = found.value[side].within.variables[index];
  if (kind === "box") revealBoxes([index], side);
  else if (kind === "op") revealOp(index, side);
  else revealVariables([variable], variable.name, side);
}

export function Search() {
  const [listed, setListed] = useState(false);
  const [cursor, setCursor] = useState(0);
  const sides = found.value;
  const groups = useMemo(() => {
    const hits = sides.flatMap(({ within, matches }, side) =>
      bestHits(query.peek(), matches, within, HITS_OF_EACH_KIND).map((hit) => ({ ...hit, side })),
    );
    return [
      ...groupBy(hits, ({ side, scope }) =>
        dotted(sides.length > 1 && "AB"[side], scope || "top level"),
      ),
    ];
  }, [sides]);
  const hits = groups.flatMap(([, own]) => own);
  const choose = (hit: SidedHit) => {
    setListed(false);
    setCursor(hits.indexOf(hit));
    visit(hit);
  };
  const onKeyDown = (event: KeyboardEvent) => {
    const step = Number(event.key === "ArrowDown") - Number(event.key === "ArrowUp");
    if (step && hits.length) {
      if (listed) setCursor((cursor + step + hits.length) % hits.length);
      setListed(true);
      event.preventDefault();
    } else if (event.key === "Enter" && hits.length) {
      // Enter again goes on to the next result.
      choose(hits[(cursor + Number(!listed)) % hits.length]);
    } else if (event.key === "Escape") {
      query.value = "";
      event.stopPropagation();
      focusCanvas();
    }
  };
  const expanded = listed && sides.length > 0;
  return (
    <div class="search">
      <input
        id={SEARCH_ID}
        role="combobox"
        aria-label="Search"
        aria-expanded={expanded}
        aria-controls="results"
        aria-activedescendant={expanded && hits.length ? "current-result" : undefined}
        autocomplete="off"
        spellcheck={false}
        placeholder="Search layers, ops, shapes   /"
        value={query.value}
        onInput={(event) => {
          query.value = event.currentTarget.value;
          setListed(true);
          setCursor(0);
        }}
        onClick={() => setListed(true)}
        onFocus={() => setListed(true)}
        onBlur={() => setListed(false)}
        onKeyDown={onKeyDown}
      />
      {expanded && <Results groups={groups} current={hits[cursor]} onChoose={choose} />}
    </div>
  );
}

function tally(listed: number): string {
  const total = (kind: "boxes" | "variables" | "ops") =>
    sum(found.value.map(({ matches }) => matches[kind].length));
  const counts = [total("boxes"), total("variables"), total("ops")];
  const text = dotted(
    counts[0] > 0 && counted(counts[0], "box", "boxes"),
    counts[1] > 0 && counted(counts[1], "variable"),
    counts[2] > 0 && counted(counts[2], "op"),
    sum(counts) > listed && "best listed",
    found.value.some(({ within }) => !within.ops) && "loading ops…",
  );
  return text || "Nothing matches.";
}

function Results({
  groups,
  current,
  onChoose,
}: {
  groups: [string, SidedHit[]][];
  current: SidedHit | undefined;
  onChoose(hit: SidedHit): void;
}) {
  const element = useRef<HTMLDivElement>(null);
  useEffect(() => {
    element.current?.querySelector("#current-result")?.scrollIntoView({ block: "nearest" });
  }, [current]);
  return (
    // The field keeps the focus, or the list would close before a click lands.
    <div
      id="results"
      class="popup results"
      role="listbox"
      aria-label="Results"
      tabIndex={-1}
      ref={element}
      onMouseDown={(event) => event.preventDefault()}
    >
      <p class="muted">
        {tally(sum(groups.flatMap(([, hits]) => hits.map(({ count }) => count))))}
      </p>
      {groups.map(([scope, hits]) => [
        <h4 key={scope} title={scope}>
          <bdi>{scope}</bdi>
        </h4>,
        ...hits.map((hit) => (
          <button
            key={`${hit.side} ${hit.kind} ${hit.index}`}
            id={hit === current ? "current-result" : undefined}
            type="button"
            role="option"
            tabIndex={-1}
            aria-selected={hit === current}
            onClick={() => onChoose(hit)}
          >
            <span class="tag">{hit.kind}</span>
            <span class="name">{hit.name}</span>
            {hit.count > 1 && (
              <span class="count" title="Once in each of these steps of a repeat">
                × {hit.count}
              </span>
            )}
            <span class="muted">{hit.detail}</span>
          </button>
        )),
      ])}
    </div>
  );
}
