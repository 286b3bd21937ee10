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
