/** The pieces that every page is made of. */

import { ApiError, type types } from "dpvar-client";
import type { ComponentChildren } from "preact";
import { useId } from "preact/hooks";
import { hasKey, save, SERVER } from "./api";
import { useAction } from "./loading";
import { counted } from "./words";

interface Parent {
  children?: ComponentChildren;
}

/** The server's messages put names in backticks. */
export function Message({ text }: { text: string }) {
  return <>{text.split(/`([^`]+)`/).map((piece, i) => (i % 2 ? <code>{piece}</code> : piece))}</>;
}

export function Failure({ error, title }: { error?: Error; title: string }) {
  if (!error) return null;
  const problems = error instanceof ApiError ? error.problems : [];
  const lines = problems.length
    ? problems.map(({ place, message }) => `${place}: ${message}`)
    : [error.message];
  return (
    <div class="notice failure" role="alert">
      <strong>{title}</strong>
      {lines.map((line) => (
        <p>
          <Message text={line} />
        </p>
      ))}
    </div>
  );
}

export function Warnings({ warnings, about }: { warnings: string[]; about: string }) {
  if (!warnings.length) return null;
  return (
    <details class="notice warning" open>
      <summary>
        {counted(warnings.length, "note")} {about}
      </summary>
      <ul>
        {warnings.map((text) => (
          <li>
            <Message text={text} />
          </li>
        ))}
      </ul>
    </details>
  );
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

interface Control<T> {
  label: string;
  value: T;
  onChange: (value: T) => void;
}

export function Input({
  label,
  value,
  onChange,
  ...rest
}: Control<string> & { numeric?: boolean; required?: boolean; placeholder?: string }) {
  const { numeric, ...attributes } = rest;
  const onInput = (event: Event) => onChange((event.target as HTMLInputElement).value);
  return (
    <label class="field">
      <span>{label}</span>
      {numeric ? (
        <input type="number" step="any" value={value} onInput={onInput} {...attributes} />
      ) : (
        <input type="text" value={value} onInput={onInput} {...attributes} />
      )}
    </label>
  );
}

export function Select({
  label,
  value,
  onChange,
  options,
  required,
}: Control<string> & { options: [value: string, text: string][]; required?: boolean }) {
  const id = useId();
  return (
    <div class="field">
      <label for={id}>{label}</label>
      <select
        id={id}
        required={required}
        value={value}
        onChange={(event) => onChange(event.currentTarget.value)}
      >
        {options.map(([option, text]) => (
          <option value={option}>{text}</option>
        ))}
      </select>
    </div>
  );
}

export function Check({ label, value, onChange }: Control<boolean>) {
  return (
    <label class="check">
      <input type="checkbox" checked={value} onChange={(event) => onChange(event.currentTarget.checked)} />
      {label}
    </label>
  );
}

/** Any number of `options`, kept in their order. */
export function Chips({ label, value, onChange, options }: Control<string[]> & { options: string[] }) {
  const toggle = (changed: string, on: boolean) =>
    onChange(options.filter((option) => (option === changed ? on : value.includes(option))));
  return (
    <fieldset class="chips">
      <legend>{label}</legend>
      <div>
        {options.map((option) => (
          <Check label={option} value={value.includes(option)} onChange={(on) => toggle(option, on)} />
        ))}
      </div>
    </fieldset>
  );
}

export function Switch<T extends string>({
  label,
  value,
  onChange,
  options,
}: Control<T> & { options: [value: T, text: string][] }) {
  return (
    <div class="switch" role="group" aria-label={label}>
      {options.map(([option, text]) => (
        <button type="button" aria-pressed={option === value} onClick={() => onChange(option)}>
          {text}
        </button>
      ))}
    </div>
  );
}

export function JsonField({ label, value, onChange }: Control<string>) {
  const id = useId();
  return (
    <div class="field">
      <label for={id}>{label}</label>
      <textarea
        id={id}
        rows={12}
        spellcheck={false}
        value={value}
        onInput={(event) => onChange(event.currentTarget.value)}
      />
    </div>
  );
}

export function parsed<T>(what: string, text: string): T {
  try {
    return JSON.parse(text) as T;
  } catch (error) {
    throw new Error(`${what}: this is not valid JSON. ${(error as Error).message}.`);
  }
}

/** A plain link streams to disk, but cannot carry a key. With one, the file is fetched and then saved. */
export function FileLink({
  path,
  name,
  fetch,
  primary,
  children,
}: Parent & { path: string; name: string; fetch: () => Promise<Blob>; primary?: boolean }) {
  const action = useAction();
  const kind = primary ? "button primary" : "button";
  if (!hasKey()) {
    return (
      <a class={kind} href={SERVER + path}>
        {children}
      </a>
    );
  }
  return (
    <>
      <button
        type="button"
        class={kind}
        disabled={action.busy}
        onClick={() => action.run(async () => save(await fetch(), name))}
      >
        {children}
      </button>
      <Failure error={action.error} title="The download failed" />
    </>
  );
}
