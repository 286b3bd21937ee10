/** `<dpvar-estimate>`: one figure with its interval, flags and footnote. */

import { formatEstimate, type types } from "dpvar-client";
import { wording } from "../flags";
import { ATTRIBUTES, QUESTION, questionOf, sourceOf } from "./attributes";
import { type Answer, ask, onSwap } from "./batch";
import { sheet } from "./style";

const pageParsed = new Promise<unknown>((resolve) => {
  if (document.readyState === "loading") document.addEventListener("DOMContentLoaded", resolve);
  else resolve(null);
});

/**
 * A warning is for the publisher, and says what to upload or set. A reader has the row's flags, and these
 * words for the doubts that give no flag.
 */
const FOR_READERS: Record<string, string> = {
  test_data: "This is test data, and not the 2020 census.",
  few_replicates: "Its interval comes from few reruns of the privacy noise, and is rough.",
  exact_events: "The interval leaves out the chance variation of the events, which is often far larger.",
  exact_numbers: "The interval leaves out any error in the figure that it is set against.",
};

class DpvarEstimate extends HTMLElement {
  static observedAttributes = [...ATTRIBUTES, "note"];

  readonly #root = this.attachShadow({ mode: "open" });
  /** Aborted when what it last asked is no longer wanted. */
  #asking?: AbortController;
  /** Whether it has been turned to another figure than the one that the page's own text gives. */
  #turned = false;

  constructor() {
    super();
    this.#root.adoptedStyleSheets = [sheet];
  }

  connectedCallback(): void {
    void this.#refresh();
  }

  disconnectedCallback(): void {
    this.#asking?.abort();
  }

  attributeChangedCallback(name: string, before: string | null, after: string | null): void {
    // Until it is first connected, these are the attributes that it was written with.
    if (!this.#asking || before === after) return;
    this.#turned ||= QUESTION.includes(name) || (before !== null && ["publication", "job"].includes(name));
    if (this.isConnected) void this.#refresh();
  }

  async #refresh(): Promise<void> {
    this.#asking?.abort();
    const { signal } = (this.#asking = new AbortController());
    // The page's own text stands in only the first time: after that it may be about another query.
    const standIn = (text: string) =>
      this.#turned || this.hasAttribute("data-loaded") ? text : make("slot", {}, text);
    this.#show("loading", standIn("…"));
    // By then the element has its text, and attributes that were set together make one request.
    await pageParsed;
    if (signal.aborted) return;
    try {
      const [question, source] = [questionOf(this), sourceOf(this)];
      const answer = await ask(source, question);
      if (signal.aborted) return;
      onSwap(source, () => void this.#refresh(), signal);
      const [row, ...others] = answer.rows;
      if (!row || others.length) {
        throw new Error(
          `The query has ${answer.rows.length} rows, and the element shows one. Name one geography, and use \`where\` in place of \`by\`.`,
        );
      }
      this.#show("ready", ...this.#figure(row, answer, Boolean(question.share_of)));
      const warnings = [...new Set(answer.doubts.map(({ text }) => text))];
      this.#announce("dpvar-load", { row, footnote: answer.footnote, warnings, job: answer.job });
    } catch (error) {
      if (signal.aborted) return;
      const instead = this.textContent?.trim() ? standIn("not available") : "not available";
      this.#show("error", make("span", { part: "error" }, instead));
      console.error(`<dpvar-estimate>: ${(error as Error).message}`, this);
      this.#announce("dpvar-error", { error });
    }
    this.toggleAttribute("data-loaded", true);
  }

  #figure(row: types.Row, { footnote, doubts }: Answer, percent: boolean): (Node | string)[] {
    const locale = Intl.NumberFormat.supportedLocalesOf(language(this))[0];
    const { text, value, margin, lower, upper } = formatEstimate(row, { locale, percent });
    const level = new Intl.NumberFormat(locale, { style: "percent", maximumFractionDigits: 2 }).format(
      row.confidence,
    );
    const flags = row.flags.map(wording);
    const notes = [
      ...(lower === null ? [] : [`${level} interval: ${lower} to ${upper}.`]),
      ...flags.map(({ meaning }) => meaning),
      ...new Set(doubts.flatMap(({ code }) => FOR_READERS[code] ?? [])),
      footnote,
    ];
    const note = make(
      "span",
      { part: "note", role: "note", dir: "ltr" },
      ...notes.map((line) => make("span", {}, line)),
    );
    const interval = margin === null ? `(${lower} to ${upper})` : `± ${margin}`;
    const figure = [make("span", { class: "unbroken" }, make("span", { part: "value" }, value ?? "–"))];
    if (lower !== null) {
      const kind = margin === null ? "range" : "";
      figure.push(
        make(
          "span",
          { class: "unbroken" },
          make("span", { part: "interval", class: kind, dir: "ltr" }, interval),
        ),
      );
    }
    const tags = row.flags.map((name, i) =>
      make("span", { class: "unbroken" }, make("span", { part: `flag ${name}` }, flags[i]!.label)),
    );
    if (this.getAttribute("note") !== "inline")
      (tags.at(-1) ?? figure.at(-1)!).append(opener(note, `About the figure ${text}`));
    const spaced = figure.flatMap((piece, i) => (i ? [" ", piece] : [piece]));
    return [...spaced, ...tags.flatMap((tag) => [make("wbr", {}), tag]), note];
  }

  #show(state: "loading" | "ready" | "error", ...content: (Node | string)[]): void {
    this.dataset.state = state;
    this.ariaBusy = String(state === "loading");
    this.#root.replaceChildren(...content);
  }

  #announce(type: string, detail: object): void {
    this.dispatchEvent(new CustomEvent(type, { detail, bubbles: true, composed: true }));
  }
}

/** The browser's own popover brings Escape, clicking away and `aria-expanded`. */
function opener(note: HTMLElement, label: string): HTMLElement {
  const button = make("button", { part: "button", type: "button", "aria-label": label }) as HTMLButtonElement;
  note.popover = "auto";
  note.tabIndex = 0; // A long one scrolls.
  button.popoverTargetElement = note;
  const place = () => {
    const { left, top, bottom } = button.getBoundingClientRect();
    const { clientWidth, clientHeight } = document.documentElement;
    const width = Math.min(
      21 * parseFloat(getComputedStyle(document.documentElement).fontSize),
      clientWidth - 16,
    );
    const below = clientHeight - bottom >= top;
    note.style.maxHeight = `${Math.min(below ? clientHeight - bottom : top, clientHeight) - 12}px`;
    note.style.left = `${Math.max(8, Math.min(left - width / 2, clientWidth - width - 8))}px`;
    note.style.top = below ? `${bottom + 4}px` : "auto";
    note.style.bottom = below ? "auto" : `${clientHeight - top + 4}px`;
  };
  note.addEventListener("beforetoggle", (event) => {
    place();
    if ((event as ToggleEvent).newState === "open") addEventListener("scroll", place, true);
    else removeEventListener("scroll", place, true);
  });
  return button;
}

function language(element: Element): string[] {
  try {
    return Intl.getCanonicalLocales(element.closest("[lang]")?.getAttribute("lang") || []);
  } catch {
    // A page's malformed `lang` is no reason to show nothing.
    return [];
  }
}

/** Strings become text nodes, so nothing from the server or the page is ever parsed as markup. */
function make(tag: string, attributes: Record<string, string>, ...content: (Node | string)[]): HTMLElement {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...content);
  return element;
}

if (!customElements.get("dpvar-estimate")) customElements.define("dpvar-estimate", DpvarEstimate);
