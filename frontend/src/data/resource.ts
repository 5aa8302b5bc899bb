import { batch, signal } from "@preact/signals";
import type { ProgressDocument } from "./documents";

type Reader = (onProgress: (progress: ProgressDocument) => void) => Promise<unknown>;

/** A document that loads when it is first needed. */
export class Resource<T> {
  readonly loaded = signal<T | null>(null);
  readonly progress = signal<ProgressDocument | null>(null);
  readonly error = signal("");
  private request: Promise<T | null> | undefined;

  constructor(private readonly read: Reader) {}

  /** Starts loading, and gives the document once it is there. */
  need(): T | null {
    this.load();
    return this.loaded.value;
  }

  /** Resolves to null if loading fails. */
  load(): Promise<T | null> {
    return this.request ?? this.refresh();
  }

  /** Loads it again. What it held stays until the answer comes. */
  refresh(): Promise<T | null> {
    const settle = (document: T | null, error: string) => {
      if (this.request !== request) return document;
      batch(() => {
        if (document) this.loaded.value = document;
        this.error.value = error;
      });
      return document;
    };
    const request: Promise<T | null> = this.read((progress) => {
      this.progress.value = progress;
    }).then(
      (document) => settle(document as T, ""),
      (failure: Error) => settle(null, failure.message),
    );
    this.request = request;
    return request;
  }
}
