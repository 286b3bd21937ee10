/** Hooks for work that takes time and can fail. */

import { useEffect, useState } from "preact/hooks";

export interface Loaded<T> {
  value?: T;
  error?: Error;
  /** While this is set, `value` is that of earlier inputs. */
  busy: boolean;
}

/** Loads again whenever `inputs` change, and drops what an earlier load brings late. */
export function useLoaded<T>(load: (signal: AbortSignal) => Promise<T>, inputs: unknown[]): Loaded<T> {
  const [done, setDone] = useState<{ value?: T; error?: Error; inputs?: unknown[] }>({});
  useEffect(() => {
    const controller = new AbortController();
    const settle = (outcome: { value?: T; error?: Error }) =>
      controller.signal.aborted || setDone({ ...outcome, inputs });
    load(controller.signal).then(
      (value) => settle({ value }),
      (error: Error) => settle({ error }),
    );
    return () => controller.abort();
  }, inputs);
  const busy = !done.inputs?.every((input, i) => Object.is(input, inputs[i]));
  return { value: done.value, error: busy ? undefined : done.error, busy };
}

/** For what a button does. */
export function useAction(): { run: (action: () => Promise<unknown>) => void; busy: boolean; error?: Error } {
  const [state, setState] = useState<{ busy: boolean; error?: Error }>({ busy: false });
  function run(action: () => Promise<unknown>): void {
    setState({ busy: true });
    action().then(
      () => setState({ busy: false }),
      (error: Error) => setState({ busy: false, error }),
    );
  }
  return { ...state, run };
}

/** `value`, once it has stayed the same for a moment. For what is typed, and costs a request. */
export function useSettled<T>(value: T): T {
  const [settled, setSettled] = useState(value);
  useEffect(() => {
    const timer = setTimeout(() => setSettled(value), 400);
    return () => clearTimeout(timer);
  }, [value]);
  return settled;
}

/** A server that is well answers within a few seconds. */
const SILENT_MILLISECONDS = 15_000;

/** Whether `heard`, the server's last word, has stayed the same for too long while more is `expected`. */
export function useSilence(heard: unknown, expected: boolean): boolean {
  const [silent, setSilent] = useState(false);
  useEffect(() => {
    setSilent(false);
    const timer = expected ? setTimeout(() => setSilent(true), SILENT_MILLISECONDS) : undefined;
    return () => clearTimeout(timer);
  }, [heard, expected]);
  return silent;
}
