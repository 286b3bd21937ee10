/** From an element's attributes to what it asks, and of whom. */

import type { Question, Source } from "./batch";

/** Those that say which figure it is. */
export const QUESTION = ["level", "geography", "variable", "where", "share-of", "query"];
export const ATTRIBUTES = ["server", "publication", "job", "token", "confidence", "lang", ...QUESTION];

// Only set while the script first runs.
const script = document.currentScript as HTMLScriptElement | null;

export function sourceOf(element: Element): Source {
  const given = (name: string) => element.getAttribute(name) ?? script?.dataset[name];
  const server = given("server") ?? (script?.src && new URL(".", script.src).href);
  // An element's own job is asked in place of the page's publication.
  const publication =
    element.getAttribute("publication") ?? (element.hasAttribute("job") ? undefined : given("publication"));
  const [name, confidence] = [publication ?? given("job"), given("confidence")];
  if (!server || !name) {
    const name = server ? "publication" : "server";
    throw new Error(`${name}: this is required. Add it to the element, or data-${name} to the script tag.`);
  }
  return {
    server: new URL(server, document.baseURI).href,
    name,
    isPublication: publication !== undefined,
    token: given("token"),
    confidence: confidence === undefined ? undefined : Number(confidence),
  };
}

export function questionOf(element: Element): Question {
  const given = (name: string) => element.getAttribute(name);
  const question: Question = object("query", given("query") ?? "{}");
  const [level, geography, where, base] = [
    given("level"),
    given("geography"),
    given("where"),
    given("share-of"),
  ];
  if (level !== null) question.level = level;
  if (geography !== null) question.geographies = [geography];
  if (element.hasAttribute("variable")) question.variables = [given("variable")!.trim()];
  if (where !== null) question.where = categories("where", where);
  if (base !== null) question.share_of = { where: categories("share-of", base) };
  return question;
}

/** "age=adult,senior; tenure=owner", or the API's JSON for labels that hold such marks. */
function categories(attribute: string, text: string): Record<string, string[]> {
  if (text.trimStart().startsWith("{")) return object(attribute, text);
  const found = new Map<string, string[]>();
  for (const clause of text.split(";").filter((part) => part.trim())) {
    const [, name, labels] = /^\s*([^=]+?)\s*=(.+)$/s.exec(clause) ?? [];
    if (!name || !labels || found.has(name)) {
      throw new Error(
        `${attribute}: got "${text}". Name each attribute once, as in "age=adult,senior; tenure=owner".`,
      );
    }
    found.set(
      name,
      labels.split(",").map((label) => label.trim()),
    );
  }
  return Object.fromEntries(found);
}

function object<T>(attribute: string, text: string): T {
  let parsed: unknown;
  try {
    parsed = JSON.parse(text);
  } catch {
    parsed = null;
  }
  if (parsed?.constructor !== Object)
    throw new Error(`${attribute}: this must be a JSON object, but got "${text}".`);
  return parsed as T;
}
