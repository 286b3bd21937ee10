/** Labelled controls. Each can explain itself, and shows what the server found wrong with it. */

import { type ComponentChildren, createContext } from "preact";
import { useContext, useId } from "preact/hooks";
import { Message, refusal } from "./problems";
import { percent } from "./words";

export interface Fault {
  /** The `field` of the control that it is about, if any. */
  field: string;
  /** That control's place on the page, in words. */
  label: string;
  message: string;
}

export const Faults = createContext<Fault[]>([]);

export type Option = [value: string, text: string];

interface Control<T> {
  label: string;
  value: T;
  onChange: (value: T) => void;
  field?: string;
  hint?: ComponentChildren;
}

/** A control's hint and faults, and the attributes that tie it to them. */
export function useNotes({ field, hint }: Pick<Control<unknown>, "field" | "hint">) {
  const id = useId();
  const faults = useContext(Faults).filter((fault) => fault.field === field);
  const notes = (hint || faults.length > 0) && (
    <div id={`${id}-notes`} class="notes">
      {faults.map(({ message }) => (
        <p class="fault">
          <Message text={message} />
        </p>
      ))}
      {hint && <p>{hint}</p>}
    </div>
  );
  const tied = { id, "data-field": field, "aria-describedby": notes ? `${id}-notes` : undefined };
  return { notes, tied, invalid: faults.length > 0 || undefined };
}

/** A choice that the file no longer offers stays in sight: dropping it would quietly change the question. */
function withStale(options: Option[], values: string[]): Option[] {
  const stale = values.filter((value) => value && !options.some(([option]) => option === value));
  return [
    ...options,
    ...stale.map((value): Option => [value, `${value.replace(/^\w+:/, "")} (not in this file)`]),
  ];
}

const NUMBER = String.raw`\s*[+\-]?(\d+\.?\d*|\.\d+)([eE][+\-]?\d+)?\s*`;
const HOW_TO_WRITE = "Write a number with no commas, such as 0.5 or 5000.";

export const isNumber = (text: string): boolean => new RegExp(`^${NUMBER}$`).test(text);

/** A number is typed as text, since a browser's own field for numbers drops a comma: 0,5 would become 5. */
export function Input(
  props: Control<string> & { type?: "number" | "search"; required?: boolean; placeholder?: string },
) {
  const { label, value, onChange, type = "text", required, placeholder } = props;
  const numeric = type === "number";
  const unreadable = numeric && value !== "" && !isNumber(value);
  const hint = unreadable ? <span class="fault">{HOW_TO_WRITE}</span> : props.hint;
  const { notes, tied, invalid } = useNotes({ ...props, hint });
  return (
    <div class="field">
      <label for={tied.id}>{label}</label>
      <input
        {...{ ...tied, value, required, placeholder }}
        {...(numeric && { pattern: NUMBER, title: HOW_TO_WRITE })}
        type={(numeric ? "text" : type) as "text"}
        aria-invalid={unreadable || invalid}
        onInput={(event) => onChange(event.currentTarget.value)}
      />
      {notes}
    </div>
  );
}

export function Select(props: Control<string> & { options: Option[]; required?: boolean }) {
  const { label, value, onChange, options, required } = props;
  const { notes, tied, invalid } = useNotes(props);
  return (
    <div class="field">
      <label for={tied.id}>{label}</label>
      <select
        {...{ ...tied, value, required }}
        aria-invalid={invalid}
        onChange={(event) => onChange(event.currentTarget.value)}
      >
        {withStale(options, [value]).map(([option, text]) => (
          <option key={option} value={option}>
            {text}
          </option>
        ))}
      </select>
      {notes}
    </div>
  );
}

const CONFIDENCES: Option[] = [
  ["0.9", "90%, the Bureau's"],
  ["0.95", "95%"],
  ["0.99", "99%"],
];

export function Confidence({ value, onChange }: Pick<Control<string>, "value" | "onChange">) {
  const own: Option[] = CONFIDENCES.some(([level]) => level === value)
    ? []
    : [[value, percent(Number(value))]];
  return <Select label="Confidence" options={[...CONFIDENCES, ...own]} {...{ value, onChange }} />;
}

export function Check({ label, value, onChange }: Control<boolean>) {
  return (
    <label class="check">
      <input type="checkbox" checked={value} onChange={(event) => onChange(event.currentTarget.checked)} />
      {label}
    </label>
  );
}

/** Any number of `options`: in their own order, or in the order that they were ticked. */
export function Chips(props: Control<string[]> & { options: Option[]; inOrderTicked?: boolean }) {
  const { label, value, onChange } = props;
  const { notes, tied } = useNotes(props);
  const options = withStale(props.options, value);

  function toggle(changed: string, on: boolean): void {
    const ticked = on ? [...value, changed] : value.filter((option) => option !== changed);
    onChange(
      props.inOrderTicked
        ? ticked
        : options.map(([option]) => option).filter((option) => ticked.includes(option)),
    );
  }

  return (
    <fieldset class="chips" {...tied}>
      <legend>{label}</legend>
      <div class="options">
        {options.map(([option, text]) => (
          <Check
            key={option}
            label={text}
            value={value.includes(option)}
            onChange={(on) => toggle(option, on)}
          />
        ))}
      </div>
      {notes}
    </fieldset>
  );
}

/** One of a few, each with a line of explanation. None is chosen at first. */
export function Choices(
  props: Control<string> & { options: (readonly [value: string, title: string, about: string])[] },
) {
  const { notes, tied } = useNotes(props);
  return (
    <fieldset class="choices" {...tied}>
      <legend>{props.label}</legend>
      <div class="options">
        {props.options.map(([option, title, about]) => (
          <label key={option}>
            <input
              type="radio"
              name={tied.id}
              required
              checked={props.value === option}
              onChange={() => props.onChange(option)}
            />
            <strong>{title}</strong>
            <span>{about}</span>
          </label>
        ))}
      </div>
      {notes}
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

export function JsonField(props: Control<string>) {
  const { notes, tied, invalid } = useNotes(props);
  return (
    <div class="field">
      <label for={tied.id}>{props.label}</label>
      <textarea
        {...tied}
        rows={10}
        spellcheck={false}
        value={props.value}
        aria-invalid={invalid}
        onInput={(event) => props.onChange(event.currentTarget.value)}
      />
      {notes}
    </div>
  );
}

export function parsed<T>(place: string, text: string): T {
  let value: unknown;
  try {
    value = JSON.parse(text);
  } catch (error) {
    throw refusal(place, `This is not valid JSON. ${(error as Error).message}.`);
  }
  if (value?.constructor !== Object) throw refusal(place, "This must be one JSON object, between { and }.");
  return value as T;
}
