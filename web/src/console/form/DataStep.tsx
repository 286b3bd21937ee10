/** Choosing files, and what the server recognised in them. */

import { InputError, type types } from "dpvar-client";
import { save } from "../api";
import { Annotate } from "../census/Annotation";
import { isAssignment, isDrawnPlan } from "../districts/plan";
import { Drop, Picker } from "../Drop";
import { attributeLabel, capital, categoryLabel, countsHousing, inspectedTable, levelWords } from "../labels";
import type { Loaded } from "../loading";
import { Busy, Button } from "../parts";
import { Failure, Warnings } from "../problems";
import { counted, number } from "../words";
import { dropped, notesOn, type Read, type Upload } from "./reading";
import { ReadingOptions } from "./ReadingOptions";
import { sampleUpload } from "./sample";

interface Props {
  upload?: Upload;
  onChange: (upload?: Upload) => void;
  reading: Loaded<Read | undefined>;
  /** The last files that could be read. */
  last?: Read;
  census?: types.Census;
  /** A district plan that was dropped here. */
  strayPlan?: File;
  onStrayPlan: (file?: File) => void;
}

const CATEGORIES_SHOWN = 6;
const MOST_OFFERED = 6;

export function DataStep(props: Props) {
  const { upload, onChange, last, strayPlan, onStrayPlan } = props;
  // A corrected file keeps the geography list and the options that went with the one before.
  const take = (counts: File[]) =>
    onChange(upload && !upload.sample ? dropped(upload, counts, last) : { counts, options: {} });

  async function choose(files: File[]): Promise<void> {
    const arePlans = await Promise.all(
      files.map(async (file) => (await isAssignment(file)) || isDrawnPlan(file)),
    );
    const plan = files[arePlans.indexOf(true)];
    if (plan) onStrayPlan(plan);
    if (files.some((file) => file !== plan)) take(files.filter((file) => file !== plan));
  }

  return (
    <>
      <Files {...props} choose={choose} />
      {strayPlan && (
        <p class="notice" role="status">
          “{strayPlan.name}” is a district plan.{" "}
          {upload
            ? "It is now the plan under “Your questions”."
            : "It is kept for your questions. Now drop the counts of its blocks."}{" "}
          <Button kind="plain" onClick={() => (onStrayPlan(), take([strayPlan]))}>
            No, read it as counts
          </Button>
        </p>
      )}
      {upload && <Reading {...props} upload={upload} />}
    </>
  );
}

function Files({ upload, onChange, onStrayPlan, last, choose }: Props & { choose: (files: File[]) => void }) {
  if (!upload) {
    return (
      <Drop
        large
        multiple
        title="Drop your counts here"
        about="A Census Bureau download, or a table of your own: files, a zip or a folder. Get it back with margins, or ask for shares, medians, rates and districts."
        choose="Choose files"
        onFiles={choose}
      >
        <Button onClick={() => onChange(sampleUpload())}>Try synthetic data</Button>
      </Drop>
    );
  }
  const { counts, geographies } = upload;
  const names = counts.slice(0, 4).map(({ name }) => name);
  const add = (files: File[]) =>
    onChange({
      ...upload,
      counts: [...counts.filter(({ name }) => !files.some((file) => file.name === name)), ...files],
      earlier: undefined,
      change: undefined,
    });
  return (
    <Drop
      multiple
      title={
        names.join(", ") + (counts.length > names.length ? `, and ${counts.length - names.length} more` : "")
      }
      about={
        geographies
          ? `with the geography list ${geographies.name}`
          : `Drop ${last?.found.census ? "more tables to add them, or " : ""}a corrected file to replace it. Your questions are kept.`
      }
      choose="Change"
      onFiles={choose}
    >
      {!upload.sample && <Picker label="Add more tables" multiple onPick={add} />}
      {upload.sample ? (
        <Button onClick={() => [...counts, geographies!].forEach((file) => save(file, file.name))}>
          Save these files
        </Button>
      ) : geographies ? (
        <Button onClick={() => onChange({ ...upload, geographies: undefined })}>
          Remove the geography list
        </Button>
      ) : (
        <Picker
          label="Add a geography list"
          onPick={([file]) => onChange({ ...upload, geographies: file })}
        />
      )}
      <Button onClick={() => (onChange(), onStrayPlan())}>Start again</Button>
    </Drop>
  );
}

function Reading({ upload, onChange, reading, last, census }: Props & { upload: Upload }) {
  const current = reading.error ? undefined : reading.value;
  const { change, counts } = upload;
  // The parts of the Bureau's own summary file are no tables by themselves.
  const tables = counts.filter(({ name }) => !/\.(pl|dhc)$/i.test(name));
  const refused = reading.error instanceof InputError;
  // The form reads one level of one table. A file that it refuses may still be checked against the Bureau's.
  const mayBeCensus = (current ? current.preset || current.refusal : refused) && !upload.notCensus;
  return (
    <>
      {change && (
        <p class="notice" role="status">
          {change.added ? "Added to" : "This has replaced"} {change.names.join(", ")}.{" "}
          <Button
            kind="plain"
            onClick={() => onChange({ ...upload, counts: change.otherwise, change: undefined })}
          >
            {change.added ? "Use only what I just dropped" : "Keep both"}
          </Button>
        </p>
      )}
      {census && mayBeCensus && !reading.busy && tables.length > 0 && tables.length <= MOST_OFFERED && (
        <Annotate key={counts} files={tables} census={census} />
      )}
      {reading.busy && <Busy>Reading the file…</Busy>}
      <Failure
        error={reading.error}
        title={refused ? "The file could not be read" : "The server could not look at the file"}
      />
      {current && (
        <div class="stack" aria-busy={reading.busy}>
          <Recognised {...current} />
          <Failure error={current.refusal} title="This is not a 2020 Census table whose noise dpvar knows" />
          {!current.preset && <Warnings warnings={notesOn(current.found)} about="on reading the file" />}
        </div>
      )}
      {(last || refused) && (
        <ReadingOptions
          options={upload.options}
          onChange={(options) => onChange({ ...upload, options, earlier: undefined })}
          last={last}
          failed={refused}
          busy={reading.busy}
        />
      )}
    </>
  );
}

function Recognised({ found, preset }: Read) {
  const { layout, total, levels, evidence, census } = found;
  const table = inspectedTable(found, preset);
  const leaves = levels.at(-1);
  const noun = !preset || table.partial ? "counted" : countsHousing(table) ? "housing units" : "people";
  return (
    <>
      <div class="recognised">
        <p class="headline">
          {number(total, 10)} {noun}
          {leaves && ` in ${counted(leaves.nodes, levelWords(leaves.name, 1), levelWords(leaves.name))}`}
        </p>
        <p>{census ? `Recognised as Census Bureau data: ${layout}.` : `Read as a table with ${layout}.`}</p>
        {evidence.length > 0 && (
          <details class="more">
            <summary>How dpvar can tell</summary>
            <ul class="quiet">
              {evidence.map((line) => (
                <li>{line}</li>
              ))}
            </ul>
          </details>
        )}
      </div>
      <div class="tallies">
        {levels.length > 0 && (
          <Tally
            title="Geographies"
            entries={levels.map(({ name, nodes }) => [capital(levelWords(name)), nodes])}
          />
        )}
        {table.attributes.map(({ name, categories }, i) => (
          <Tally
            title={attributeLabel(name)}
            entries={categories.map((category) => [
              categoryLabel(table, name, category),
              totalOf(found, i, category),
            ])}
            whole={total}
          />
        ))}
      </div>
    </>
  );
}

const totalOf = (found: types.Inspection, attribute: number, category: string): number =>
  found.attributes[attribute]!.totals[category] ?? 0;

function Tally({ title, entries, whole }: { title: string; entries: [string, number][]; whole?: number }) {
  return (
    <table class="tally">
      <caption>{title}</caption>
      <tbody>
        {entries.slice(0, CATEGORIES_SHOWN).map(([name, count]) => (
          <tr style={{ "--share": `${whole ? Math.max(0, (100 * count) / whole) : 0}%` }}>
            <th scope="row">{name}</th>
            <td>{number(count, 6)}</td>
          </tr>
        ))}
        {entries.length > CATEGORIES_SHOWN && (
          <tr>
            <td class="quiet" colSpan={2}>
              and {number(entries.length - CATEGORIES_SHOWN)} more
            </td>
          </tr>
        )}
      </tbody>
    </table>
  );
}
