/** The mechanism as the form holds it, and as the API takes it. */

import type { types } from "dpvar-client";
import { parsed } from "../parts";

export interface MechanismForm {
  /** A preset's name, `independent`, `topdown` or `json`; empty until one is chosen. */
  kind: string;
  noise: string;
  budget: string;
  neighbors: string;
  nonnegative: boolean;
  integer: boolean;
  threshold: string;
  measurements: { by: string[]; share: string }[];
  invariant: string;
  topLevel: string;
  json: string;
}

/** Nothing that sets the amount of noise has a default: a guess would give wrong numbers with no error. */
export function blankMechanism(attributes: string[]): MechanismForm {
  const empty = {
    kind: "",
    noise: "",
    budget: "",
    neighbors: "",
    threshold: "",
    invariant: "",
    topLevel: "",
    json: "",
  };
  return { ...empty, nonnegative: false, integer: false, measurements: [{ by: attributes, share: "1" }] };
}

export const SAMPLE_MECHANISM: MechanismForm = {
  ...blankMechanism([]),
  ...{ kind: "topdown", noise: "geometric", budget: "2", neighbors: "bounded", invariant: "district" },
  ...{ nonnegative: true, integer: true },
  measurements: [
    { by: ["age", "tenure"], share: "0.6" },
    { by: ["age"], share: "0.4" },
  ],
};

export const takesRho = (form: MechanismForm): boolean => form.noise.endsWith("gaussian");

export const numberIn = (text: string): number | undefined => (text.trim() ? Number(text) : undefined);

export function mechanismSpec(form: MechanismForm): types.ReleaseSpec["mechanism"] {
  const { kind, nonnegative, integer } = form;
  if (kind === "json") return parsed("mechanism", form.json);
  if (kind === "census-1940") return { type: "preset", name: kind, epsilon: numberIn(form.budget) };
  if (kind.startsWith("census-2020")) return { type: "preset", name: kind as types.Preset["name"] };
  const noise = {
    noise: form.noise as types.TopDownSpec["noise"],
    [takesRho(form) ? "rho" : "epsilon"]: numberIn(form.budget),
    neighbors: (form.neighbors || undefined) as types.TopDownSpec["neighbors"],
    nonnegative,
    integer,
  };
  if (kind === "independent") return { type: kind, ...noise, threshold: numberIn(form.threshold) };
  const measurements = form.measurements.map(({ by, share }) => ({
    name: by.join("_") || "total",
    by,
    share: Number.isFinite(Number(share)) ? numberIn(share) : share.trim(),
  }));
  return {
    type: "topdown",
    ...noise,
    measurements,
    invariants: form.invariant ? [{ level: form.invariant }] : undefined,
  };
}
