/** The curl and the Python for a job. */

import { useRef, useState } from "preact/hooks";
import { hasKey, SERVER } from "./api";
import { Switch } from "./parts";
import { asCurl, asPython } from "./snippets";
import { recallUpload } from "./uploads";

export function Code({ releaseId, spec }: { releaseId: string; spec: Record<string, unknown> }) {
  const [language, setLanguage] = useState<"python" | "curl">("python");
  const [copied, setCopied] = useState("");
  const block = useRef<HTMLPreElement>(null);
  const recipe = { server: SERVER, needsKey: hasKey(), job: spec, uploaded: recallUpload(releaseId) };
  const text = language === "curl" ? asCurl(recipe) : asPython(recipe);

  async function copy(): Promise<void> {
    try {
      await navigator.clipboard.writeText(text);
      setCopied(text);
    } catch {
      // Pages served over plain HTTP have no clipboard, so the text is selected for the user to copy.
      getSelection()?.selectAllChildren(block.current!);
    }
  }

  return (
    <section class="card">
      <div class="spread">
        <div>
          <h2>Do this from code</h2>
          <p class="quiet">
            The same seed gives the same numbers.{language === "curl" && " This also needs jq."}
          </p>
        </div>
        <div class="row">
          <Switch
            label="Language"
            value={language}
            options={[
              ["python", "Python"],
              ["curl", "curl"],
            ]}
            onChange={setLanguage}
          />
          <button type="button" class="button" onClick={copy}>
            {copied === text ? "Copied" : "Copy"}
          </button>
        </div>
      </div>
      <pre ref={block} tabIndex={0} role="region" aria-label="Code">
        {text}
      </pre>
    </section>
  );
}
