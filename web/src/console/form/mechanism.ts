/** The mechanism as the form holds it, and as the API takes it. */

import type { types } from "dpvar-client";
import { parsed } from "../controls";
import { pretty } from "../snippets";

interface Processing {
  nonnegative: boolean;
  integer: boolean;
}

/** Each quantity has a field of its own, so that no number changes its meaning when another choice does. */
export interface MechanismForm {
  /** A preset's name, `independent`, `topdown` or `json`; empty until one is chosen. */
  kind: string;
  noise: string;
  epsilon: string;
  rho: string;
  /** `bounded`, `unbounded`, `several` for a sensitivity, or `scale` for the noise's own size. */
  reach: string;
  l1: string;
  l2: string;
  b: string;
  sigma: string;
  independent: Processing;
  topdown: Processing;
  threshold: string;
  /** A `by` that was never touched is all of the attributes. */
  measurements: { by?: string[]; share: string }[];
  invariant: string;
  topLevel: string;
  json: string;
  /** What `json` was before it was edited. */
  jsonFrom: string;
}

/** Nothing that sets the amount of noise has a default: a guess would give wrong numbers with no error. */
export const BLANK_MECHANISM: MechanismForm = {
  ...{ kind: "", noise: "", epsilon: "", rho: "", reach: "", l1: "", l2: "", b: "", sigma: "" },
  ...{ threshold: "", invariant: "", topLevel: "", json: "", jsonFrom: "" },
  independent: { nonnegative: false, integer: false },
  topdown: { nonnegative: true, integer: true },
  measurements: [{ share: "1" }],
};

export const SAMPLE_MECHANISM: MechanismForm = {
  ...BLANK_MECHANISM,
  ...{ kind: "topdown", noise: "geometric", epsilon: "2", reach: "bounded", invariant: "district" },
  measurements: [
    { by: ["age", "tenure"], share: "0.6" },
    { by: ["age"], share: "0.4" },
  ],
};

/** Stands for a `topLevel` that was given for another file. */
export const ASK_AGAIN = "/";

export const isGaussian = (form: MechanismForm): boolean => form.noise.endsWith("gaussian");

export const is2020 = (kind: string): boolean => kind.startsWith("census-2020");

export const numberIn = (text: string): number | undefined => (text.trim() ? Number(text) : undefined);

/** The JSON starts from what the form says, and keeps its edits for as long as the form says the same. */
export function asJson(form: MechanismForm, attributes: string[]): MechanismForm {
  const jsonFrom = pretty(form.kind ? mechanismSpec(form, attributes) : { type: "matrix" });
  return { ...form, kind: "json", jsonFrom, json: jsonFrom === form.jsonFrom ? form.json : jsonFrom };
}

export function mechanismSpec(form: MechanismForm, attributes: string[]): types.ReleaseSpec["mechanism"] {
  const { kind } = form;
  if (kind === "json") return parsed("mechanism", form.json);
  if (kind === "census-1940") return { type: "preset", name: kind, epsilon: numberIn(form.epsilon) };
  if (kind === "independent")
    return { type: kind, ...noiseSpec(form), ...form[kind], threshold: numberIn(form.threshold) };
  if (kind !== "topdown") return { type: "preset", name: kind as types.Preset["name"] };
  const measurements = form.measurements.map(({ by = attributes, share }) => ({
    name: by.join("_") || "total",
    by,
    share: Number.isFinite(Number(share)) ? numberIn(share) : share.trim(),
  }));
  const invariants = form.invariant ? [{ level: form.invariant }] : undefined;
  return { type: kind, ...noiseSpec(form), ...form[kind], measurements, invariants };
}

function noiseSpec(form: MechanismForm) {
  const noise = form.noise as types.TopDownSpec["noise"];
  const [budget, norm, scale] = isGaussian(form)
    ? (["rho", "l2", "sigma"] as const)
    : (["epsilon", "l1", "b"] as const);
  if (form.reach === "scale") return { noise, scale: numberIn(form[scale]) };
  const spent = { noise, [budget]: numberIn(form[budget]) };
  if (form.reach === "several") return { ...spent, sensitivity: { [norm]: numberIn(form[norm]) } };
  return { ...spent, neighbors: (form.reach || undefined) as types.TopDownSpec["neighbors"] };
}
