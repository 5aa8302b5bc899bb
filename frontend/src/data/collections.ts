export function append<K, V>(lists: Map<K, V[]>, key: K, value: V): void {
  const list = lists.get(key);
  if (list) list.push(value);
  else lists.set(key, [value]);
}

export function groupBy<K, V>(values: Iterable<V>, keyOf: (value: V) => K): Map<K, V[]> {
  const groups = new Map<K, V[]>();
  for (const value of values) append(groups, keyOf(value), value);
  return groups;
}

export function remember<K, V>(memory: Map<K, V>, key: K, make: () => V): V {
  if (!memory.has(key)) memory.set(key, make());
  return memory.get(key) as V;
}

/** As `remember`, but forgets the least recently used value once there are more than `limit`. */
export function rememberRecent<K, V>(memory: Map<K, V>, limit: number, key: K, make: () => V): V {
  const value = remember(memory, key, make);
  memory.delete(key);
  memory.set(key, value);
  if (memory.size > limit) memory.delete(memory.keys().next().value as K);
  return value;
}

/** The starts, and all that is reached from them by following `next`, nearest first. */
export function reach<T>(starts: Iterable<T>, next: (value: T) => Iterable<T> | undefined): Set<T> {
  const reached = new Set(starts);
  for (const value of reached) for (const found of next(value) ?? []) reached.add(found);
  return reached;
}

/** Unlike `Math.max(...values)`, takes lists of any length. */
export function largest(values: number[], least = -Infinity): number {
  return values.reduce((a, b) => Math.max(a, b), least);
}

export function smallest(values: number[], most = Infinity): number {
  return values.reduce((a, b) => Math.min(a, b), most);
}

export function sum(values: number[]): number {
  return values.reduce((a, b) => a + b, 0);
}

export function clamp(value: number, low: number, high: number): number {
  return Math.max(low, Math.min(high, value));
}
