/** The pieces that every page is made of. */

import type { types } from "dpvar-client";
import type { ComponentChildren } from "preact";
import { hasKey, save, SERVER } from "./api";
import { useAction } from "./loading";
import { Failure } from "./problems";

export interface Parent {
  children?: ComponentChildren;
}

export function Busy({ children }: Parent) {
  return (
    <p class="busy" role="status">
      {children}
    </p>
  );
}

export function Status({ job }: { job: types.Job }) {
  return <span class={`status ${job.status}`}>{job.status}</span>;
}

export function Facts({ facts }: { facts: [name: string, value: ComponentChildren][] }) {
  return (
    <dl class="facts">
      {facts.map(([name, value]) => (
        <div>
          <dt>{name}</dt>
          <dd>{value}</dd>
        </div>
      ))}
    </dl>
  );
}

export function Button({
  kind = "button",
  ...rest
}: Parent & { kind?: string; onClick: () => void; disabled?: boolean; "aria-label"?: string }) {
  return <button type="button" class={kind} {...rest} />;
}

/** For a table that may be wider than the screen. */
export function Scroll({ label, children }: Parent & { label: string }) {
  return (
    <div class="scroll" role="group" aria-label={label} tabIndex={0}>
      {children}
    </div>
  );
}

interface Download extends Parent {
  /** Where a plain link finds the file, if one can. */
  path?: string;
  name: string;
  fetch: () => Promise<Blob>;
  primary?: boolean;
}

/** A plain link streams to disk, but cannot carry a key. With one, the file is fetched and then saved. */
export function FileLink({ path, name, fetch, primary, children }: Download) {
  const action = useAction();
  const kind = primary ? "button primary" : "button";
  if (path && !hasKey()) {
    return (
      <a class={kind} href={SERVER + path} download={name}>
        {children}
      </a>
    );
  }
  return (
    <>
      <Button
        kind={kind}
        disabled={action.busy}
        onClick={() => action.run(async () => save(await fetch(), name))}
      >
        {children}
      </Button>
      <Failure error={action.error} title="The download failed" />
    </>
  );
}
