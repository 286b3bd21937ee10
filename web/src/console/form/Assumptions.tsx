/** What a run on 2020 Census counts takes for granted, and the one thing that a file may not tell. */

import type { types } from "dpvar-client";
import { Choices } from "../controls";
import { levelWord, levelWords } from "../labels";
import type { Parent } from "../parts";
import { Message } from "../problems";
import { number, PRESETS } from "../words";
import { notesOn } from "./reading";

/** The answer of someone who has only a part, or does not know. */
export const PART = "part of each";

interface Props extends Parent {
  found: types.Inspection;
  preset: string;
  /** A level, `PART`, or nothing yet. */
  whole: string;
  onWhole: (whole: string) => void;
}

/** The levels of which the files do not say whether they hold each geography in full. */
export const openLevels = ({ levels }: types.Inspection) => levels.filter(({ whole }) => whole === null);

export function Assumptions({ found, preset, whole, onWhole, children }: Props) {
  const leaves = levelWords(found.levels.at(-1)?.name ?? "row");
  const named = ({ name, nodes }: types.InspectedLevel) =>
    nodes === 1 ? `the ${levelWord(name)}` : `each of the ${number(nodes)} ${levelWords(name)}`;
  const open = openLevels(found);
  const partial = found.levels.findLast((level) => level.whole === false);
  return (
    <>
      <div class="assumed">
        <h3>What dpvar will assume</h3>
        <ul>
          <li>
            These are published counts of the <strong>2020 Census</strong>, to which the Bureau added noise to
            protect privacy. The tables of 2010 look the same, and have no such noise. {children}
          </li>
          <li>
            dpvar repeats that noise, with the Bureau's own settings for the{" "}
            {PRESETS[preset as types.Preset["name"]] ?? preset}, to see how far it moves each figure.
            Undercounts and other census errors are not included.
          </li>
          {partial && (
            <li>
              The files hold only a part of {partial.nodes === 1 ? "the" : "at least one"}{" "}
              {levelWord(partial.name)}. A figure for it is the sum of what you have, and is marked
              “incomplete”.
            </li>
          )}
          {notesOn(found).map((text) => (
            <li>
              <Message text={text} />
            </li>
          ))}
        </ul>
      </div>
      {open.length > 0 && (
        <Choices
          label={
            open.length === 1
              ? `Are these all the ${leaves} of ${named(open[0]!)}?`
              : `Do you have all the ${leaves} of a larger area?`
          }
          hint="The file does not say which is its “Highest complete level”. It matters because a whole area has a much smaller error than a sum of parts."
          field="top_level"
          value={whole}
          onChange={onWhole}
          options={[
            ...open.map((level) => [level.name, `Yes, of ${named(level)}`, "None is missing."] as const),
            [PART, "No, or I am not sure", "Larger areas get a wider margin, and are marked “incomplete”."],
          ]}
        />
      )}
    </>
  );
}
