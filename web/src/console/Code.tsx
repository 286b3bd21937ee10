/** The curl and the Python for a job. */

import { useRef, useState } from "preact/hooks";
import { hasKey, SERVER } from "./api";
import { Check, Switch } from "./controls";
import { asCurl, asPython } from "./snippets";
import { recallUpload } from "./uploads";

export function Code({ releaseId, spec }: { releaseId: string; spec: Record<string, unknown> }) {
  const [language, setLanguage] = useState<"python" | "curl">("python");
  const [copied, setCopied] = useState("");
  const block = useRef<HTMLPreElement>(null);
  const [fromFiles, setFromFiles] = useState(false);
  const uploaded = recallUpload(releaseId);
  const recipe = { server: SERVER, needsKey: hasKey(), job: spec, uploaded: fromFiles ? uploaded : null };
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
    <details class="card">
      <summary>
        <h2>Do this from code</h2>
      </summary>
      <div class="spread">
        <p class="quiet">
          {fromFiles
            ? "Run this in the folder that holds your files."
            : "This uses the counts that the server has stored."}{" "}
          The same seed gives the same numbers.{language === "curl" && " It also needs jq."}
        </p>
        <div class="row">
          {uploaded && <Check label="Upload my files again" value={fromFiles} onChange={setFromFiles} />}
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
    </details>
  );
}
