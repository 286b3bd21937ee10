/** A row's flags, in words for the public. */

import type { types } from "dpvar-client";

type Flag = types.Row["flags"][number];
type Wording = [label: string, meaning: string];

const FLAGS: Record<Flag, Wording> = {
  invariant: ["exact", "Published without privacy noise."],
  structural_zero: ["always zero", "Zero by definition, so it has no noise."],
  never_varied: ["did not vary", "It was the same in every replicate, but it is not certain."],
  small_count: ["small count", "The count is small, so its interval is less dependable."],
  small_denominator: ["small base", "It is based on few people, so its interval is less dependable."],
  zero_denominator: ["no base", "Its denominator is not positive, so there is no value."],
  undefined_replicates: ["partly undefined", "Replicates with no positive denominator were left out."],
  apportioned: ["apportioned", "It holds part of a geography. The error of that split is not included."],
  incomplete_geography: ["incomplete", "It covers only a part of this geography."],
  suppressed: ["withheld", "The count was withheld by the publisher."],
  partly_suppressed: ["partly withheld", "Some of the counts in it were withheld by the publisher."],
  approximate: ["approximate", "Its error is an approximation."],
  no_counts: ["preview", "This previews the accuracy, and has no count."],
  remeasured: ["remeasured", "Its error is an average over similar rows, from fresh measurements."],
  not_remeasured: ["not remeasured", "No fresh measurement covers it, so its error is unknown."],
  negative_mse: ["error unknown", "The fresh measurements were too noisy to show its error."],
  modelled: ["modelled", "Its error rests on a model of detail that the table does not show."],
  open_category: ["open-ended", "It may lie in the top category, which has no upper end."],
  bias_dominates: [
    "biased",
    "The noise pushes it one way more than it scatters it, so its interval is rough.",
  ],
};

export const isFlag = (name: string): boolean => Object.hasOwn(FLAGS, name);

/** A newer server's flag is shown by its name, and never hidden. */
export function wording(flag: string): { label: string; meaning: string } {
  const [label, meaning] = FLAGS[flag as Flag] ?? [flag.replaceAll("_", " "), ""];
  return { label, meaning };
}
