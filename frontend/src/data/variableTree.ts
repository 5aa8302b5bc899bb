/** Variables arranged by scope, for the side panel, the table, the treemap and the comparison. */

import { largest, remember, sum } from "./collections";
import type { VariableEntry } from "./documents";
import { commonPrefixLength } from "./wording";

/** So few say nothing while closed, and are opened however much they hold. */
const FEW_TOP_SCOPES = 3;

/** On each side of a name. A scope may have thousands of children. */
const SIBLINGS_COMPARED = 10;

/** A scope, or with an index a leaf. */
export interface Branch {
  key: string;
  name: string;
  path: string;
  depth: number;
  parent: Branch | null;
  children: Branch[];
  index: number | null;
}

/** `paths` holds each leaf's index and path. A scope that holds only one scope is joined with it. */
export function treeOf(paths: [index: number, path: string[]][]): Branch {
  const root: Branch = {
    key: "",
    name: "",
    path: "",
    depth: -1,
    parent: null,
    children: [],
    index: null,
  };
  const scopes = new Map<string, Branch>();
  const add = (parent: Branch, name: string, index: number | null) => {
    const path = parent === root ? name : `${parent.path}/${name}`;
    const key = index === null ? `${parent.key}${name}/` : `#${index}`;
    const branch = { key, name, path, depth: 0, parent, children: [], index };
    parent.children.push(branch);
    return branch;
  };
  for (const [index, path] of paths) {
    const scope = path
      .slice(0, -1)
      .reduce(
        (outer, name) => remember(scopes, `${outer.key}${name}/`, () => add(outer, name, null)),
        root,
      );
    add(scope, path.at(-1) ?? "", index);
  }
  const pending = [root];
  for (const branch of pending) {
    while (branch !== root && branch.children.length === 1 && branch.children[0].index === null) {
      const [only] = branch.children;
      Object.assign(branch, {
        key: only.key,
        name: `${branch.name}/${only.name}`,
        path: only.path,
        children: only.children,
      });
    }
    for (const child of branch.children)
      pending.push(Object.assign(child, { parent: branch, depth: branch.depth + 1 }));
  }
  return root;
}

/** The branches under the root from top to bottom, leaving out what lies in closed scopes. */
export function rowsOf(
  root: Branch,
  isOpen: (scope: Branch) => boolean = () => true,
  order?: (a: Branch, b: Branch) => number,
): Branch[] {
  const rows = [];
  const pending = [root];
  for (let branch = pending.pop(); branch; branch = pending.pop()) {
    if (branch !== root) rows.push(branch);
    if (branch !== root && (!branch.children.length || !isOpen(branch))) continue;
    const children = order ? branch.children.toSorted(order) : branch.children;
    for (const child of children.toReversed()) pending.push(child);
  }
  return rows;
}

/** Each branch's total of a figure; null where a part of it is unknown. */
export function totalsOf(
  root: Branch,
  figure: (index: number) => number | null,
): Map<Branch, number | null> {
  const totals = new Map<Branch, number | null>();
  for (const branch of [root, ...rowsOf(root)].reverse()) {
    const parts =
      branch.index === null
        ? branch.children.map((child) => totals.get(child) ?? null)
        : [figure(branch.index)];
    totals.set(
      branch,
      parts.reduce((a, b) => (a === null || b === null ? null : a + b), 0),
    );
  }
  return totals;
}

/** The sum of the parts that are known, and how many are not. */
export function knownSum(parts: (number | null)[]): { known: number; unknown: number } {
  const known = parts.filter((part) => part !== null);
  return { known: sum(known), unknown: parts.length - known.length };
}

/** Whether it is the end of a name, rather than its start, that tells it from its siblings. */
export function differsAtEnd(branch: Branch): boolean {
  const siblings = branch.parent?.children ?? [];
  const at = siblings.indexOf(branch);
  const near = siblings
    .slice(Math.max(0, at - SIBLINGS_COMPARED), at + SIBLINGS_COMPARED + 1)
    .filter((other) => other !== branch);
  const shared = (read: (name: string) => string) =>
    largest(
      near.map(({ name }) => commonPrefixLength(read(name), read(branch.name))),
      0,
    );
  return shared((name) => name) > shared((name) => [...name].reverse().join(""));
}

export function leavesOf(branch: Branch): number[] {
  return [branch, ...rowsOf(branch)].flatMap(({ index }) => index ?? []);
}

/** Slots and state are not parameters. */
export function parametersOf({ role, size }: VariableEntry): number | null {
  return role === "trainable" || role === "frozen" ? size : 0;
}

/** The depth down to which scopes can be open with no more than `most` rows showing. */
export function depthThatFits(root: Branch, most: number): number {
  let [depth, level, count] = [0, root.children, root.children.length];
  for (; level.length; depth++) {
    level = level.flatMap(({ children }) => children);
    count += level.length;
    if (count > most && (depth > 0 || root.children.length > FEW_TOP_SCOPES)) break;
  }
  return depth;
}
