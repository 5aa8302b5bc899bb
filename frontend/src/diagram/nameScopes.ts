/** Groups ops by name scope, one level at a time: in a layer, a set-aside part or the raw graph. */

import { groupBy } from "../data/collections";
import type { Status } from "../data/documents";
import {
  commonScope,
  compareNames,
  counted,
  dotted,
  fullCount,
  lastSegment,
} from "../data/wording";
import type { Ops } from "./ops";
import { type Appearance, type Member, newAppearance, newPlace, opsOn, type Place } from "./place";
import { gatherSeries, type Sibling } from "./series";

/** This many ops read better side by side than in scopes. */
const MOST_UNGROUPED = 24;

export interface Grouping {
  ops: Ops[];
  /** Keeps every name scope, however few ops there are. */
  strict: boolean;
  statusOf(member: Member): Status;
}

export function groupByNameScope(parent: Place, members: Member[], grouping: Grouping): Place[] {
  const start = commonScope(members.map(({ name }) => name)).length;
  const groups = groupBy(members, (member) => {
    const end = member.name.indexOf("/", start);
    return end < 0 ? member : member.name.slice(0, end);
  });
  const siblings = [...groups].map(([key, own]) => ({
    name: (typeof key === "string" ? key : key.name).slice(start),
    members: own,
  }));
  const keepsScopes = grouping.strict || members.length > MOST_UNGROUPED;
  const placesOf = ({ members: own }: Sibling) => {
    const path = commonScope(own.map(({ name }) => name)).slice(0, -1);
    const call = grouping.ops.map((ops) => ops.callAt(path)).find(Boolean);
    if (own.length === 1 || !(keepsScopes || call))
      return own.map((member) => opPlace(parent, member, keepsScopes ? start : null, grouping));
    const words = { title: path.slice(start), subtitle: call ? `calls ${call}` : "", path };
    return groupPlace(parent, own, { kind: "name-scope", ...words }, grouping);
  };
  if (members.length <= MOST_UNGROUPED) return siblings.flatMap(placesOf);
  return gatherSeries(siblings, grouping.ops).flatMap((series) =>
    series.length === 1 ? placesOf(series[0]) : seriesPlace(parent, series, grouping),
  );
}

function seriesPlace(parent: Place, series: Sibling[], grouping: Grouping): Place {
  const names = series.map(({ name }) => name).sort(compareNames);
  const title = `${names[0]} … ${names.at(-1)}`;
  const members = series.flatMap((sibling) => sibling.members);
  const scopes = members.length > series.length ? `${fullCount(series.length)} ` : "";
  const subtitle = `${scopes}side by side`;
  return groupPlace(parent, members, { kind: "series", title, subtitle, path: "" }, grouping);
}

function groupPlace(
  parent: Place,
  members: Member[],
  words: Pick<Appearance, "kind" | "title" | "subtitle" | "path">,
  grouping: Grouping,
): Place {
  const appearances = grouping.ops.map((ops, side) => {
    const own = opsOn(members, side);
    if (!own.length) return null;
    const device = ops.device(own[0]);
    return newAppearance({
      ...words,
      subtitle: dotted(words.subtitle, counted(own.length, "op")),
      op_count: own.length,
      device: own.every((op) => ops.device(op) === device) ? device : "",
    });
  });
  const changed = members.some((member) => grouping.statusOf(member) !== "same");
  const status = changed ? "holds-change" : "same";
  return newPlace({ key: `${parent.key}/${words.title}`, parent, appearances, status, members });
}

function opPlace(parent: Place, member: Member, start: number | null, grouping: Grouping): Place {
  const appearances = member.ops.map((op, side) => {
    if (op === null) return null;
    const ops = grouping.ops[side];
    const path = ops.name(op);
    const title = start !== null && path === member.name ? path.slice(start) : lastSegment(path);
    // The op that holds a variable may be called only "resource".
    const variable = ops.variable(op);
    return newAppearance({
      kind: "op",
      title: variable && !grouping.strict ? lastSegment(variable) : title,
      subtitle: variable ? dotted("variable", ops.shape(op)) : ops.type(op),
      path,
      op,
      op_count: 1,
      device: ops.device(op),
    });
  });
  const key = `${member.ops[0] === null ? "op-b" : "op"}:${member.name}`;
  return newPlace({
    key,
    parent,
    appearances,
    status: grouping.statusOf(member),
    members: [member],
  });
}
