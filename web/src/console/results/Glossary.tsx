/** What the results' words mean, for someone who has never met privacy noise. */

import type { types } from "dpvar-client";
import { percent } from "../words";

const METHODS = new Map(
  Object.entries({
    census:
      "This interval follows the Census Bureau's own rule: a multiple of the typical error on each side, which is about two at 90% confidence.",
    calibrated:
      "This interval holds every true count that could well have been published as this one, judged from areas of like size.",
    closed_form:
      "The replicates barely moved this figure, so its interval was widened to what the noise allows.",
    threshold: "This interval allows for counts that the publisher withheld.",
    bounds: "This interval allows for the way that the noise pushes such a figure up or down.",
    gamma: "This interval allows for chance in the number of events, as well as for the privacy noise.",
    bias_range: "This interval allows for a push up or down of as much as twice what the replicates show.",
    normal: "This interval assumes that errors follow a bell curve.",
    percentile: "This interval spans the middle replicates. It can miss the truth more often than it should.",
  }),
);

export const methodOf = (interval: string): string =>
  METHODS.get(interval) ?? `This interval was made by the “${interval}” method.`;

export function Glossary({ spec }: { spec: Partial<types.JobSpec> }) {
  const { high = 0.12, medium = 0.4 } = spec.grading ?? {};
  const confidence = percent(spec.confidence ?? 0.9);
  const terms = [
    [
      "Privacy noise",
      "The publisher changed each count by a small random amount, so that no person can be identified. These results say how large that change is likely to be.",
    ],
    [
      "Replicates",
      "dpvar adds the same kind of noise to the published table, many times. Each result is a replicate. How far they stray from the published figure shows how far that figure strayed from the truth.",
    ],
    [
      "Margin of error and interval",
      `The interval is the range that holds the true figure with ${confidence} confidence. The margin is its reach on each side of the published figure, and has two numbers where the sides differ. A share's margin is in percentage points (pts).`,
    ],
    [
      "Typical error (RMSE)",
      "The root mean squared error: how far a replicate typically lands from the published figure. It takes in both the standard error and the bias.",
    ],
    [
      "Standard error and bias",
      "The standard error is how much the replicates differ from one another. The bias is how far the noise pushes the figure on average, as when counts near zero are pushed up.",
    ],
    [
      "Reliability",
      `High where the standard error that the margin implies is at most ${percent(high)} of the figure, medium up to ${percent(medium)}, and low beyond that. For a figure of low reliability, use a larger area or a broader group.`,
    ],
    [
      "Adding up",
      "Do not add margins of error together. Ask for the larger area or group, and dpvar works out its own margin.",
    ],
  ];
  return (
    <section class="card">
      <h2>How to read these numbers</h2>
      <dl class="glossary">
        {terms.map(([term, meaning]) => (
          <div>
            <dt>{term}</dt>
            <dd>{meaning}</dd>
          </div>
        ))}
      </dl>
    </section>
  );
}
