/** Groups ops by name scope, one level at a time: in a layer, a set-aside part or the raw graph. */

import { groupBy } from "../data/collections";
import type { Status } from "../data/documents";
import { commonScope, counted, dotted, lastSegment } from "../data/wording";
import type { Ops } from "./ops";
import { type Face, type Member, newFace, newPlace, type Place } from "./place";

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
  const keepsScopes = grouping.strict || members.length > MOST_UNGROUPED;
  return [...groups.values()].flatMap((group) => {
    const scope = commonScope(group.map(({ name }) => name)).slice(0, -1);
    const call = grouping.ops.map((ops) => ops.callAt(scope)).find(Boolean);
    if (group.length === 1 || !(keepsScopes || call)) {
      return group.map((member) => opPlace(parent, member, keepsScopes ? start : null, grouping));
    }
    const faces = grouping.ops.map((ops, side) => {
      const own = group.flatMap((member) => member.ops[side] ?? []);
      return own.length ? scopeFace(scope, start, call, own, ops) : null;
    });
    const changed = group.some((member) => grouping.statusOf(member) !== "same");
    const status = changed ? "holds-change" : "same";
    return newPlace({
      key: `${parent.key}/${scope.slice(start)}`,
      parent,
      faces,
      status,
      members: group,
    });
  });
}

function scopeFace(
  path: string,
  start: number,
  call: string | undefined,
  own: number[],
  ops: Ops,
): Face {
  const device = ops.device(own[0]);
  return newFace({
    kind: "name-scope",
    title: path.slice(start),
    subtitle: dotted(call && `calls ${call}`, counted(own.length, "op")),
    path,
    op_count: own.length,
    device: own.every((op) => ops.device(op) === device) ? device : "",
  });
}

function opPlace(parent: Place, member: Member, start: number | null, grouping: Grouping): Place {
  const faces = member.ops.map((op, side) => {
    if (op === null) return null;
    const ops = grouping.ops[side];
    const path = ops.name(op);
    const title = start !== null && path === member.name ? path.slice(start) : lastSegment(path);
    return newFace({
      kind: "op",
      title,
      subtitle: ops.type(op),
      path,
      op,
      op_count: 1,
      device: ops.device(op),
    });
  });
  const key = `${member.ops[0] === null ? "op-b" : "op"}:${member.name}`;
  return newPlace({ key, parent, faces, status: grouping.statusOf(member), members: [member] });
}
