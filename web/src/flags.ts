/** A row's flags, in the words of `dpvar.flags`, from which `make clients` writes flags.json. */

import WORDS from "./flags.json";

export const isFlag = (name: string): boolean => Object.hasOwn(WORDS, name);

/** A newer server's flag is shown by its name, and never hidden. */
export function wording(flag: string): { label: string; meaning: string } {
  return WORDS[flag as keyof typeof WORDS] ?? { label: flag.replaceAll("_", " "), meaning: "" };
}
