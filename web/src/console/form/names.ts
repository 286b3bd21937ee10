/** Whether what was typed is a place's name, and not just a part of it. */

const KIND = /\s(county|parish|municipio|borough|census area|city|town|township|village|cdp)$/i;
const { compare } = new Intl.Collator("en", { sensitivity: "base", ignorePunctuation: true });

/** "Union" is Union County, but neither West Union nor Union Grove. What follows a comma says where it lies. */
export function isCalled(name: string, typed: string): boolean {
  const own = (text: string) =>
    text
      .split(",")[0]!
      .trim()
      .replace(/^census (?=tract)/i, "");
  // Punctuation counts in a number: tract 1.02 is not tract 102.
  const digits = (text: string) => String(own(text).match(/\d[\d.]*/g));
  return (
    digits(name) === digits(typed) &&
    [own(name), own(name).replace(KIND, "")].some((form) => compare(form, own(typed)) === 0)
  );
}

/** The Bureau's six digits for "1.02", "tract 1.02" or "Census Tract 3". A bare 3 could be another code. */
export function tractCode(typed: string): string | undefined {
  const [, word, whole, part] = /^((?:census )?tract )?(\d{1,4})(?:\.(\d\d))?$/i.exec(typed) ?? [];
  return word || part ? whole!.padStart(4, "0") + (part ?? "00") : undefined;
}
