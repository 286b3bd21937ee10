/** Choosing files, and what the server recognised in them. */

import type { types } from "dpvar-client";
import { useState } from "preact/hooks";
import { save } from "../api";
import type { Loaded } from "../loading";
import { Busy, Facts, Failure, JsonField, Warnings } from "../parts";
import { pretty } from "../snippets";
import { counted, number } from "../words";
import { SAMPLE_SPEC, sampleFiles } from "./sample";

export interface Upload {
  counts: File[];
  geographies?: File;
  /** What the user knows of the release's spec, as JSON. */
  spec?: string;
  sample?: boolean;
}

interface Props {
  upload?: Upload;
  onChange: (upload: Upload) => void;
  inspection: Loaded<types.Inspection | undefined>;
}

const CATEGORIES_SHOWN = 8;
// The next step asks for that in the form's own words.
const ASKS_FOR_A_MECHANISM = /^(The draft has no `mechanism`|If these counts are from the 2020 census)/;

export function DataStep({ upload, onChange, inspection }: Props) {
  const [over, setOver] = useState(false);
  const found = inspection.busy ? undefined : inspection.value;
  const choose = (counts: File[]) => counts.length && onChange({ counts });

  function drop(event: DragEvent): void {
    setOver(false);
    choose([...(event.dataTransfer?.files ?? [])]);
  }

  return (
    <>
      <div
        class={`drop ${over ? "over" : ""} ${upload ? "filled" : ""}`}
        onDragOver={() => setOver(true)}
        onDragLeave={() => setOver(false)}
        onDrop={drop}
      >
        <div>
          <strong>
            {upload
              ? upload.counts.map((file) => file.name).join(", ")
              : "Drop a file of published counts here"}
          </strong>
          <p class="quiet">
            {!upload
              ? "CSV, Excel, Parquet, JSON or a Census Bureau download, zipped or not"
              : upload.geographies
                ? `with the geography list ${upload.geographies.name}`
                : "Drop another file to replace it"}
          </p>
        </div>
        <div class="row">
          <Picker label={upload ? "Change" : "Choose files"} primary={!upload} multiple onPick={choose} />
          {upload && !upload.sample && (
            <Picker
              label="Add a geography list"
              onPick={([geographies]) => onChange({ ...upload, geographies })}
            />
          )}
          {upload?.sample && (
            <button
              type="button"
              class="button"
              onClick={() => [...upload.counts, upload.geographies!].forEach((file) => save(file, file.name))}
            >
              Save these files
            </button>
          )}
          {!upload && (
            <button
              type="button"
              class="button"
              onClick={() => onChange({ ...sampleFiles(), spec: pretty(SAMPLE_SPEC), sample: true })}
            >
              Try synthetic data
            </button>
          )}
        </div>
      </div>
      {upload && inspection.busy && <Busy>Reading the file…</Busy>}
      <Failure error={inspection.error} title="The file could not be read" />
      {found && <Recognised inspection={found} />}
      {upload && !inspection.busy && (
        <SpecEditor
          draft={found ? pretty(found.spec) : (upload.spec ?? '{"reading": {}}')}
          onApply={(spec) => onChange({ ...upload, spec })}
        />
      )}
    </>
  );
}

function Picker({
  label,
  multiple,
  primary,
  onPick,
}: {
  label: string;
  multiple?: boolean;
  primary?: boolean;
  onPick: (files: File[]) => void;
}) {
  function pick({ currentTarget: input }: { currentTarget: HTMLInputElement }): void {
    if (input.files?.length) onPick([...input.files]);
    // Or choosing the same file again, once it is mended, would not count as a change.
    input.value = "";
  }
  return (
    <label class={primary ? "button primary" : "button"}>
      {label}
      <input class="unseen" type="file" multiple={multiple} onChange={pick} />
    </label>
  );
}

function Recognised({
  inspection: { files, layout, total, levels, attributes, warnings },
}: {
  inspection: types.Inspection;
}) {
  return (
    <>
      <Facts
        facts={[
          ["Total count", number(total, 10)],
          ["Recognised as", layout],
          [
            "Read",
            `${counted(files[0]?.rows ?? 0, "row")} of ${files[0]?.format}${files.length > 1 ? `, and ${counted(files.length - 1, "more table")}` : ""}`,
          ],
        ]}
      />
      <div class="tallies">
        {levels.length > 0 && (
          <Tally title="Geographies" entries={levels.map((level) => [level.name, level.nodes])} />
        )}
        {attributes.map(({ name, totals }) => (
          <Tally title={name} entries={Object.entries(totals)} whole={total} />
        ))}
      </div>
      <Warnings
        warnings={warnings.filter((text) => !ASKS_FOR_A_MECHANISM.test(text))}
        about="on reading the file"
      />
    </>
  );
}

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

function SpecEditor({ draft, onApply }: { draft: string; onApply: (spec: string) => void }) {
  const [text, setText] = useState(draft);
  return (
    <details class="more">
      <summary>Change how the file is read</summary>
      <JsonField label="Levels, attributes and reading options, as JSON" value={text} onChange={setText} />
      <button type="button" class="button" onClick={() => onApply(text)}>
        Read again
      </button>
    </details>
  );
}
