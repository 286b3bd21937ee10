/** A job as curl and as Python. Every name is quoted, so that pasting one runs nothing but the job. */

export interface Uploaded {
  spec: object;
  counts: string[];
  geographies?: string;
}

export interface Recipe {
  server: string;
  needsKey: boolean;
  job: Record<string, unknown>;
  /** Null for a release that is known only by its id. */
  uploaded: Uploaded | null;
}

const WIDTH = 96;
const PYTHON = new Map<unknown, string>([
  [true, "True"],
  [false, "False"],
  [null, "None"],
]);

/** JSON, or a Python literal, with short lists and objects on one line. */
export function pretty(value: unknown, python = false, indent = ""): string {
  if (typeof value !== "object" || value === null)
    return (python && PYTHON.get(value)) || JSON.stringify(value);
  const inner = indent + (python ? "    " : "  ");
  const isList = Array.isArray(value);
  const entries = Object.entries(value).filter(([, item]) => item !== undefined);
  const items = entries.map(
    ([name, item]) => (isList ? "" : `${JSON.stringify(name)}: `) + pretty(item, python, inner),
  );
  const [open, close] = isList ? "[]" : "{}";
  const line = items.join(", ");
  if (!line.includes("\n") && inner.length + line.length < WIDTH - 20) return open + line + close;
  const lines: string[] = [];
  const flows = isList && entries.every(([, item]) => typeof item !== "object");
  for (const item of items) {
    if (flows && lines.length && `${inner}${lines.at(-1)}, ${item}`.length < WIDTH)
      lines.push(`${lines.pop()}, ${item}`);
    else lines.push(item);
  }
  return `${open}\n${inner}${lines.join(`,\n${inner}`)}\n${indent}${close}`;
}

const quoted = (text: string): string => `'${text.replaceAll("'", `'\\''`)}'`;

/** curl reads semicolons and commas in a bare file name as options, and a lone dash as its input. */
function filePart(part: string, name: string): string {
  const path = /^\w[\w.-]*$/.test(name) ? name : `"./${name.replace(/["\\]/g, "\\$&")}"`;
  return `-F ${quoted(`${part}=@${path}`)}`;
}

// A reply is checked before jq sees it, since jq 1.6 takes no input for success.
const API = (curl: string) => `api() {
  filter=$1; shift
  reply=$(${curl} --fail-with-body "$@") || { printf '%s\\n' "$reply" >&2; return 1; }
  printf '%s' "$reply" | jq -r "$filter"
}`;

/** In a subshell, so that a step that fails ends the rest, and not the terminal that it was pasted into. */
export function asCurl({ server, needsKey, job, uploaded }: Recipe): string {
  const curl = `curl -sS${needsKey ? ' -H "Authorization: Bearer $DPVAR_KEY"' : ""}`;
  const lines = [`(\nset -e\nURL=${quoted(server)}\n${API(curl)}`];
  let body = quoted(pretty(job));
  if (uploaded) {
    const files = uploaded.counts.map((name) => filePart("counts", name));
    if (uploaded.geographies) files.push(filePart("geographies", uploaded.geographies));
    lines.push(
      `RELEASE=$(api .id "$URL/v1/releases" ${files.join(" ")} \\\n  --form-string spec=${quoted(pretty(uploaded.spec))})`,
    );
    const { release_id: _, ...rest } = job;
    body = quoted(pretty({ release_id: "", ...rest })).replace('""', () => `"'"$RELEASE"'"`);
  }
  lines.push(
    // Through a pipe, since a plan's blocks are more than an argument may hold.
    `JOB=$(printf '%s' ${body} | api .id "$URL/v1/jobs" --json @-)`,
    [
      "while :; do",
      `  STATUS=$(api '.error.detail // .status' -H 'Prefer: wait=60' "$URL/v1/jobs/$JOB")`,
      "  case $STATUS in",
      "    succeeded) break ;;",
      "    queued | running) sleep 1 ;;",
      `    *) printf 'The job did not succeed: %s\\n' "$STATUS" >&2; exit 1 ;;`,
      "  esac",
      "done",
    ].join("\n"),
    `${curl} --fail "$URL/v1/jobs/$JOB/estimates?format=csv" -o estimates.csv\n)`,
  );
  return `${lines.join("\n\n")}\n`;
}

export function asPython({ server, needsKey, job, uploaded }: Recipe): string {
  const { release_id: _, ...rest } = job;
  const { counts = [], geographies } = uploaded ?? {};
  const files =
    (uploaded ? `, counts=${JSON.stringify(counts.length === 1 ? counts[0] : counts)}` : "") +
    (geographies ? `, geographies=${JSON.stringify(geographies)}` : "");
  return [
    "from dpvar_client import Client\n",
    `job = ${pretty(uploaded ? { release: uploaded.spec, ...rest } : job, true)}\n`,
    `with Client(${JSON.stringify(server)}) as client:${needsKey ? "  # takes its key from DPVAR_KEY" : ""}`,
    `    frame = client.estimate(job${files})\n`,
  ].join("\n");
}
