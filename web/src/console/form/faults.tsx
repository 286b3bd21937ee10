/** From the places that the server names to the form's own fields. */

import { useEffect, useRef } from "preact/hooks";
import type { Fault } from "../controls";
import { attributeLabel } from "../labels";
import { Button } from "../parts";
import { Message, problemsOf } from "../problems";
import type { MechanismForm } from "./mechanism";
import type { Asking } from "./submit";

/** All that the user has filled in. Each part is replaced, and never changed in place. */
export interface Form extends Asking {
  upload?: object;
  mechanism?: MechanismForm;
  whole?: string;
}

type Fields = [pattern: RegExp, field: string, label: string][];

const QUESTION: Fields = [
  [/^(within|geographies)/, "within", "Only in"],
  [/^(level|areas)/, "place", "For each"],
  [/^(groups|any_of)/, "who", "Who"],
  [/^share_of/, "base", "Out of"],
  [/^quantile/, "estimate", "Estimate"],
  [/^rate.numerator.column/, "rate.column", "Column of events"],
  [/^rate/, "rate", "Your events"],
  [/^by/, "by", "Split by"],
  [/^name/, "name", "Name"],
];
const MECHANISM: Fields = [
  [/^(epsilon|rho|scale)/, "budget", "The budget or scale"],
  [/^sensitivity/, "sensitivity", "Sensitivity"],
  [/^neighbors/, "reach", "Sensitivity"],
  [/^noise/, "noise", "Noise"],
  [/^threshold/, "threshold", "Withheld below"],
  [/^invariants/, "invariants", "Exact totals down to"],
];
const OTHERS: Fields = [
  [/^top_level/, "top_level", "Highest complete level"],
  [/^(replicates|keep_replicates)/, "replicates", "Replicates"],
  [/^method/, "method", "Method"],
  [/^interval/, "interval", "Intervals"],
  [/^seed/, "seed", "Seed"],
  [/^(plan|assignment)/, "plan", "The district plan"],
  [/^queries$/, "", "The questions"],
  [/^(levels|attributes|reading|spec)/, "", "How the file is read"],
];

/** Where a fault is, and the part of the form whose change may have mended it. */
function locate(given: string, form: Form): Omit<Fault, "message"> & { part: (form: Form) => unknown[] } {
  const place = given.replace(/^(spec|release)\./, "");
  const among = (fields: Fields, path: string) => fields.find(([pattern]) => pattern.test(path));
  const [, index, inner = ""] = /^queries\[(\d+)\]\.?(.*)/s.exec(place) ?? [];
  if (index !== undefined) {
    const [name, at] = [`Question ${Number(index) + 1}`, `queries[${index}]`];
    const part = ({ questions, upload, plan }: Form) => [questions[Number(index)], upload, plan];
    if (form.questions[Number(index)]?.json !== undefined)
      return { field: `${at}.json`, label: inner ? `${name}, at ${inner}` : name, part };
    const [, attribute] = /^where\.([^[]+)/.exec(inner) ?? [];
    if (attribute)
      return {
        field: `${at}.categories.${attribute}`,
        label: `${name}, “${attributeLabel(attribute)}”`,
        part,
      };
    const [, field, label] = among(QUESTION, inner) ?? [];
    // The file's first row is its headings.
    const [, row] = /^rate.numerator.rows\[(\d+)/.exec(inner) ?? [];
    const where = row ? `, row ${Number(row) + 2}` : "";
    return { field: `${at}.${field}`, label: label ? `${name}, “${label}”${where}` : name, part };
  }
  const [, path] = /^mechanism\b\.?(.*)/s.exec(place) ?? [];
  if (path !== undefined) {
    const part = ({ mechanism, upload }: Form) => [mechanism, upload];
    if (form.mechanism?.kind === "json")
      return { field: "mechanism.json", label: `The mechanism${path && `, at ${path}`}`, part };
    const [, i, which] = /^measurements\[(\d+)\]\.?(by)?/.exec(path) ?? [];
    if (i)
      return {
        field: `mechanism.measurements[${i}].${which ?? "share"}`,
        label: `Measurement ${Number(i) + 1}`,
        part,
      };
    const [, field, label = "The noise"] = among(MECHANISM, path) ?? [];
    return { field: field ? `mechanism.${field}` : "mechanism", label, part };
  }
  // Any other place is in a file, such as a row, and is in words already.
  const [, field = "", label = place] = among(OTHERS, place) ?? [];
  return { field, label, part: ({ questions, ...rest }) => [...questions, ...Object.values(rest)] };
}

/** The faults of the form that was `sent`, less those whose part of it has changed since. */
export function faultsOf(error: Error | undefined, sent: Form | undefined, now: Form): Fault[] {
  if (!error || !sent) return [];
  return problemsOf(error).flatMap(({ place, message }) => {
    const { part, ...where } = locate(place, sent);
    const [before, after] = [part(sent), part(now)];
    return before.length === after.length && before.every((value, i) => value === after[i])
      ? [{ ...where, message }]
      : [];
  });
}

function show(field: string): boolean {
  const found = [...document.querySelectorAll<HTMLElement>(`[data-field="${CSS.escape(field)}"]`)].find(
    (one) => !one.closest("[hidden]"),
  );
  found?.closest("details")?.setAttribute("open", "");
  (found?.querySelector("input") ?? found)?.focus();
  return Boolean(found);
}

export function FaultList({ faults, error }: { faults: Fault[]; error?: Error }) {
  const box = useRef<HTMLDivElement>(null);
  useEffect(() => {
    if (faults.length && !faults.some(({ field }) => show(field))) box.current?.focus();
  }, [error]);
  if (!faults.length) return null;
  return (
    <div ref={box} class="notice failure" role="alert" tabIndex={-1}>
      <strong>The job was not started</strong>
      {faults.map(({ field, label, message }) => (
        <p>
          {label && field ? (
            <Button kind="plain" onClick={() => show(field)}>
              {label}
            </Button>
          ) : (
            label
          )}
          {label && ": "}
          <Message text={message} />
        </p>
      ))}
    </div>
  );
}
