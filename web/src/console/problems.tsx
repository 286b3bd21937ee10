/** The server's messages, in the console's words. */

import { ApiError, type types } from "dpvar-client";
import { isFlag, wording } from "../flags";
import { counted } from "./words";

/** What the console calls the fields that messages name. */
const FIELDS = new Map(
  Object.entries({
    level: "“For each”",
    within: "“Only in”",
    by: "“Split by”",
    geographies: "a geography list",
    epsilon: "epsilon",
    rho: "rho",
    replicates: "“Replicates”",
    "reading.decimal": "“Decimal mark”",
    "reading.encoding": "“Text encoding”",
    "reading.product": "“Census product”, under “Change how the file is read”,",
    "reading.sheet": "“Worksheet”",
    "reading.layout": "“Each row is”",
  }),
);
const API_PATH = /^(queries|comparisons|plan|other_plan|spec|mechanism|release)\b[\w.[\]]*/;

/** The server puts the API's names in backticks, and may lead with the path of a field. */
export function Message({ text }: { text: string }) {
  const plain = text
    .replace(new RegExp(`${API_PATH.source}: `), "")
    .replace(/set `top_level` to "[^"]+"/, "say so when you upload the file")
    .replace(/set `duplicates` to "add"/, "change “Two rows for one count”")
    .replace(" Choose with `levels`.", "");
  const named = (name: string) =>
    FIELDS.get(name) ?? (isFlag(name) ? `“${wording(name).label}”` : <code>{name}</code>);
  return <>{plain.split(/`([^`]+)`/).map((piece, i) => (i % 2 ? named(piece) : piece))}</>;
}

export function problemsOf(error: Error): types.InputProblem[] {
  const { problems = [] } = error as Partial<ApiError>;
  return problems.length ? problems : [{ place: "", message: error.message }];
}

/** A refusal of the console's own, in the form of the server's. */
export function refusal(place: string, message: string): ApiError {
  return new ApiError(message, 422, undefined, [{ place, message }]);
}

export function Failure({ error, title }: { error?: Error; title: string }) {
  if (!error) return null;
  return (
    <div class="notice failure" role="alert">
      <strong>{title}</strong>
      {problemsOf(error).map(({ place, message }) => (
        <p>
          {place === "draft" ? (
            "The columns were guessed. If that is the cause, say how to read them below."
          ) : (
            <Message
              text={!place || API_PATH.exec(place)?.[0] === place ? message : `${place}: ${message}`}
            />
          )}
        </p>
      ))}
    </div>
  );
}

export function Warnings({ warnings, about }: { warnings: string[]; about: string }) {
  if (!warnings.length) return null;
  return (
    <details class="notice warning" open>
      <summary>
        {counted(warnings.length, "note")} {about}
      </summary>
      <ul>
        {warnings.map((text) => (
          <li>
            <Message text={text} />
          </li>
        ))}
      </ul>
    </details>
  );
}
