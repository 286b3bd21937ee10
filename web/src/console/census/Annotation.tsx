/** A file of census counts, checked against the Bureau's and given back with margins. */

import type { types } from "dpvar-client";
import { address } from "../address";
import { briefClient, client } from "../api";
import { useAction, useLoaded } from "../loading";
import { Busy, Button, FileLink, Scroll } from "../parts";
import { Failure, Warnings } from "../problems";
import { counted, number } from "../words";
import { FETCHING_OFF } from "./LookUp";

export function Annotate({ files, census }: { files: File[]; census: types.Census }) {
  const action = useAction();
  if (!census.enabled) return <p class="quiet">{FETCHING_OFF}</p>;
  const send = async (file: File) =>
    (location.hash = address(["jobs", (await briefClient.annotate(file)).id]));
  return (
    <div class="notice offer stack tight">
      <div class="spread">
        <div>
          <strong>Only want this table back, with margins?</strong>
          <p>
            If its counts are from the 2020 Census, dpvar checks each against the Bureau's, and puts its
            margin of error beside it.
          </p>
        </div>
        {files.map((file) => (
          <Button disabled={action.busy} onClick={() => action.run(() => send(file))}>
            Check it and add margins{files.length > 1 && `: ${file.name}`}
          </Button>
        ))}
      </div>
      <Failure error={action.error} title="The file was not checked" />
    </div>
  );
}

export function Annotation({ job }: { job: types.Job }) {
  const { value, error } = useLoaded((signal) => client.getAnnotation(job.id, { signal }), []);
  if (!value)
    return error ? <Failure error={error} title="The result could not be shown" /> : <Busy>Loading…</Busy>;
  const { checked, columns, differing, differing_count, file_name, warnings, footnote } = value;
  return (
    <section class="card" aria-label="Your file, with margins">
      <div class="spread">
        <div>
          <p class="headline">{counted(checked, "count is", "counts are")} the Bureau's</p>
          <p class="quiet">
            Each has its margin of error beside it. {!differing_count && "None differs from the Bureau's."}
          </p>
        </div>
        <FileLink
          primary
          path={`/v1/jobs/${job.id}/annotation/file`}
          name={file_name}
          fetch={() => briefClient.downloadAnnotated(job.id)}
        >
          Download it with margins
        </FileLink>
      </div>
      {differing_count > 0 && (
        <div class="notice failure">
          <strong>
            {counted(differing_count, "count differs", "counts differ")} from the Bureau's, and got no margin
          </strong>
          <Scroll label="The counts that differ">
            <ul>
              {differing.map((line) => (
                <li>{line}</li>
              ))}
              {differing_count > differing.length && (
                <li>and {number(differing_count - differing.length)} more</li>
              )}
            </ul>
          </Scroll>
        </div>
      )}
      <Warnings warnings={warnings} about="to read before using these numbers" />
      <Scroll label="Its columns">
        <table class="rows taken">
          <caption>What each column was taken to be</caption>
          <thead>
            <tr>
              {["Your column", "The Bureau's variable", "Counts"].map((heading) => (
                <th scope="col">{heading}</th>
              ))}
            </tr>
          </thead>
          <tbody>
            {columns.map(({ name, variable, label }) => (
              <tr>
                <th scope="row">{name}</th>
                <td>{variable}</td>
                <td>{label}</td>
              </tr>
            ))}
          </tbody>
        </table>
      </Scroll>
      <p class="footnote">{footnote}</p>
    </section>
  );
}
