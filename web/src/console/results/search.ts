/** What a search finds. Every word must begin a word of something that the row shows. */

import { isPostalCode } from "./places";

/** Tests one thing that a row shows, or with `state`, its state's postal code. */
export type Word = { state: string } | { matches: (term: string) => boolean };

/**
 * Lower-case words, each after a space, so that "dona ana" finds Doña Ana and "obrien" finds O’Brien. "Not" is
 * joined to the next word, so that "above" does not find "not above".
 */
export const termOf = (text: string): string =>
  ` ${text}`
    .normalize("NFD")
    .toLowerCase()
    .replace(/[\p{M}'’‘ʻ`]/gu, "")
    .replace(/(?:(?!(?<=\d)\.\d)[^\p{L}\p{N}])+/gu, " ")
    .replace(/ not (?=\S)/g, " not_")
    .trimEnd();

/** Words in quotes must be the whole of one thing. With `states`, "MN" and ", mn" are a state and no more. */
export function wordsIn(search: string, states: boolean): Word[] {
  const text = search
    .replace(/[“”]/g, '"')
    .replace(/\b\d{3}[\dA-Z]{4}US(?=\d)/gi, "")
    .replace(/\b(low|medium|high) reliability\b/gi, '"$1"');
  return [...text.matchAll(/(,\s*)?(?:"([^"]+)"|((?:not\s+)?[^\s",;]+))/gi)].map(
    ([, comma, whole, word = ""]): Word => {
      const state = word.toUpperCase();
      if (states && (comma || word === state) && isPostalCode(state)) return { state };
      const wanted = termOf(whole ?? word);
      return { matches: (term) => (whole ? term === wanted : term.includes(wanted)) };
    },
  );
}
