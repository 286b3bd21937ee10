/** The server's messages, in the console's words. */

import { ApiError, type types } from "dpvar-client";
import { isFlag, wording } from "../flags";
import { capital } from "./labels";
import { counted } from "./words";

/** The labels of the form's fields, by the names that the server's messages have for them. */
const FIELDS = new Map(
  Object.entries({
    level: "For each",
    within: "Only in",
    by: "Split by",
    geographies: "Add a geography list",
    blocks: "Add the blocks' shapes",
    ideal_population: "Ideal population, if not the average",
    epsilon: "Budget, epsilon",
    rho: "Budget, rho",
    replicates: "Replicates",
    default: "A missing or blank number",
    "dpvar annotate": "Check it and add margins",
    top_level: "Highest complete level",
    levels: "Geography levels",
    duplicates: "Two rows for one count",
    "reading.columns": "Count column",
    "reading.decimal": "Decimal mark",
    "reading.encoding": "Text encoding",
    "reading.guesses": "Guesses to check",
    "reading.header": "Column headings",
    "reading.layout": "Each row is",
    "reading.product": "Census product",
    "reading.sheet": "Worksheet",
    "reading.tables": "Census tables",
  }),
);
/** These have no field of their own. */
const IN_THE_JSON = ["attributes", "categories", "mechanism", "reading"];
const API_PATH =
  /^(?:(?:queries|comparisons|plan|other_plan|spec|mechanism|release)\b[\w.[\]]*|name|within|state|assignment)/;

/** The server puts the API's names in backticks, and may lead with the path of a field. */
export function Message({ text }: { text: string }) {
  const named = (name: string) => {
    if (IN_THE_JSON.includes(name)) return [<code>{name}</code>, " in “All of this, as JSON”"];
    const label = FIELDS.get(name) ?? (isFlag(name) && wording(name).label);
    return label ? `“${label}”` : <code>{name}</code>;
  };
  const own = text.replace(new RegExp(`${API_PATH.source}: `), "");
  const pieces = (own === text ? own : capital(own)).split(/`([^`]+)`/);
  return <>{pieces.map((piece, i) => (i % 2 ? named(piece) : piece))}</>;
}

/** The same, where only text will do. */
export const inWords = (text: string): string =>
  text.replace(/`([^`]+)`/g, (_, name: string) => `“${FIELDS.get(name) ?? name}”`);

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
      <strong>{error instanceof ApiError && error.status === 403 ? "This is not allowed" : title}</strong>
      {problemsOf(error).map(({ place, message }) => (
        <p>
          {place === "draft" ? (
            "The columns were guessed. If that is the cause, say how to read them below."
          ) : (
            <Message
              text={!place || API_PATH.exec(place)?.[0] === place ? capital(message) : `${place}: ${message}`}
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
