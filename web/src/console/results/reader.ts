/** The page's end of `worker.ts`. */

import type { Tasks } from "./worker";

export class Reader {
  readonly #worker = new Worker("console/rows.js");
  readonly #waiting = new Map<number, { resolve: (output: never) => void; reject: (error: Error) => void }>();
  #sent = 0;
  #broken?: Error;
  #last: Promise<unknown> = Promise.resolve();

  constructor(onRead: (rows: number) => void) {
    this.#worker.onmessage = ({ data }) => {
      if ("read" in data) return onRead(data.read);
      const waiting = this.#waiting.get(data.id);
      this.#waiting.delete(data.id);
      if (data.error) waiting?.reject(new Error(data.error));
      else waiting?.resolve(data.output as never);
    };
    this.#worker.onerror = () => {
      this.#broken = new Error("The browser could not read the rows. Reload the page, or download them.");
      for (const { reject } of this.#waiting.values()) reject(this.#broken);
    };
  }

  /** One task at a time, and none that was aborted while it waited: typing must not queue up searches. */
  ask<Task extends keyof Tasks>(
    task: Task,
    input: Parameters<Tasks[Task]>[0],
    signal?: AbortSignal,
  ): Promise<Awaited<ReturnType<Tasks[Task]>>> {
    const answer = this.#last.then(() => {
      signal?.throwIfAborted();
      if (this.#broken) throw this.#broken;
      const id = this.#sent++;
      this.#worker.postMessage({ id, task, input });
      return new Promise<never>((resolve, reject) => this.#waiting.set(id, { resolve, reject }));
    });
    this.#last = answer.catch(() => {});
    return answer;
  }

  close(): void {
    this.#worker.terminate();
  }
}
