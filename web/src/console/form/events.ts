/** The events of a rate, such as cases or deaths. A query carries them as rows, so their file is read here. */

import { parse } from "papaparse";

export interface Events {
  name: string;
  columns: string[];
  rows: Record<string, string>[];
}

export async function readEvents(file: File): Promise<Events> {
  const text = await file.text();
  if (/[\0\ufffd]/.test(text))
    throw new Error(`"${file.name}" is not text in UTF-8. In Excel, save it as “CSV UTF-8”.`);
  const { data, errors, meta } = parse<Record<string, string>>(text, {
    header: true,
    skipEmptyLines: "greedy",
    transform: (cell) => cell.trim(),
  });
  const [fault] = errors.filter(({ type }) => type !== "Delimiter");
  if (fault)
    throw new Error(`"${file.name}", row ${(fault.row ?? 0) + 2}: ${fault.message}. Correct that row.`);
  if (!data.length || meta.fields!.length < 2)
    throw new Error(`"${file.name}" needs a row of headings, a column of GEOIDs and a column of events.`);
  // Where commas do not part the columns, 1.234 is as likely to be over a thousand as under two.
  const unclear =
    meta.delimiter !== "," && data.flatMap(Object.values).find((cell) => /^[1-9]\d{0,2}\.\d{3}$/.test(cell));
  if (unclear)
    throw new Error(
      `"${file.name}" has ${unclear}, which could be read in two ways. Save it with no thousands separator.`,
    );
  return { name: file.name, columns: meta.fields!, rows: data };
}
