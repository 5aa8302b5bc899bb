import { append, groupBy, reach } from "../data/collections";
import type { OpsDocument } from "../data/documents";

/** One graph's ops, with the look-ups that drawing them needs. */
export class Ops {
  private readonly minor: Set<number>;
  private readonly calls: Map<string, string>;
  private readonly byBox: Map<number, number[]>;
  private readers: Map<number, number[]> | undefined;

  constructor(
    readonly document: OpsDocument,
    readonly boxes: number[] = document.boxes,
  ) {
    this.minor = new Set(document.minor);
    this.calls = new Map(Object.entries(document.calls));
    this.byBox = groupBy(boxes.keys(), (op) => boxes[op]);
  }

  name = (op: number): string => this.document.names[op];
  type = (op: number): string => this.document.texts[this.document.types[op]];
  shape = (op: number): string => this.document.texts[this.document.shapes[op]];
  device = (op: number): string => this.document.texts[this.document.devices[op]];
  variable = (op: number): string | undefined => this.document.variables[op];
  isMinor = (op: number): boolean => this.minor.has(op);

  /** The function that was inlined under a name scope. */
  callAt(scope: string): string | undefined {
    return this.calls.get(scope);
  }

  inBox(box: number): number[] {
    return this.byBox.get(box) ?? [];
  }

  consumers(op: number): number[] {
    if (!this.readers) {
      this.readers = new Map();
      for (const [reader, inputs] of this.document.inputs.entries())
        for (const input of new Set(inputs)) append(this.readers, input, reader);
    }
    return this.readers.get(op) ?? [];
  }

  /** The ops that read any of these, looking through those that are `skipped`. */
  downstream(ops: Iterable<number>, skipped: (op: number) => boolean): Set<number> {
    const direct = [...ops].flatMap((op) => this.consumers(op));
    return reach(direct, (op) => (skipped(op) ? this.consumers(op) : undefined));
  }

  /** These ops, and all that they feed, or else all that feeds them. */
  reached(ops: number[], forwards: boolean): Set<number> {
    return reach(ops, (op) => (forwards ? this.consumers(op) : this.document.inputs[op]));
  }

  /** The ops that feed one, looking through those that are `skipped`. */
  sources(op: number, skipped: (op: number) => boolean): number[] {
    const { inputs } = this.document;
    if (!inputs[op].some(skipped)) return inputs[op];
    const reached = reach(inputs[op], (source) => (skipped(source) ? inputs[source] : undefined));
    return [...reached].filter((source) => !skipped(source));
  }
}
