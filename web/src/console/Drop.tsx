/** A place to drop files or a folder, with a button that chooses them instead. */

import type { ComponentChildren } from "preact";
import { useState } from "preact/hooks";
import { useNotes } from "./controls";
import { useAction } from "./loading";
import type { Parent } from "./parts";
import { Failure } from "./problems";

interface Props extends Parent {
  title: string;
  about: ComponentChildren;
  /** The label of the button. */
  choose: string;
  onFiles: (files: File[]) => void;
  multiple?: boolean;
  /** Tall, for a page's first step. */
  large?: boolean;
  field?: string;
}

const MOST_FILES = 500;

export function Drop({ title, about, choose, onFiles, multiple, large, field, children }: Props) {
  const [over, setOver] = useState(false);
  const { notes, tied } = useNotes({ field });
  const action = useAction();

  function take(coming: Promise<File[]> | File[]): void {
    action.run(async () => {
      const files = await coming;
      if (!files.length) throw new Error("It holds no file. Drop a file, or a folder of them.");
      if (files.length > 1 && !multiple) throw new Error("This takes one file, and you dropped several.");
      onFiles(files.toSorted((a, b) => a.name.localeCompare(b.name, "en")));
    });
  }

  return (
    <>
      <div
        {...tied}
        class={`drop ${over ? "over" : ""} ${large ? "large" : ""}`}
        onDragOver={() => setOver(true)}
        onDragLeave={() => setOver(false)}
        onDrop={(event) => {
          setOver(false);
          take(dropped(event.dataTransfer!));
        }}
      >
        <div>
          <strong>{title}</strong>
          <p class="quiet">{about}</p>
          {notes}
        </div>
        <div class="row">
          <Picker label={choose} primary={large} multiple={multiple} onPick={take} />
          {children}
        </div>
      </div>
      <Failure error={action.error} title="That could not be opened" />
    </>
  );
}

export function Picker(props: {
  label: string;
  multiple?: boolean;
  primary?: boolean;
  onPick: (files: File[]) => void;
}) {
  function pick({ currentTarget: input }: { currentTarget: HTMLInputElement }): void {
    if (input.files?.length) props.onPick([...input.files]);
    // Or choosing the same file again, once it is mended, would not count as a change.
    input.value = "";
  }
  return (
    <label class={props.primary ? "button primary" : "button"}>
      {props.label}
      <input class="unseen" type="file" multiple={props.multiple} onChange={pick} />
    </label>
  );
}

/** A folder stands for the files in it, hidden ones apart. */
async function dropped({ items }: DataTransfer): Promise<File[]> {
  // The items are gone once the event has been handled, so nothing may be awaited before this.
  const given = [...items].map((item) => ({ entry: item.webkitGetAsEntry(), file: item.getAsFile() }));
  const files: File[] = [];

  async function open(folder: FileSystemDirectoryEntry): Promise<void> {
    const reader = folder.createReader();
    for (let some; (some = await new Promise<FileSystemEntry[]>(reader.readEntries.bind(reader))).length;) {
      for (const entry of some.filter(
        ({ name }) => !/^(\.|__MACOSX$|Thumbs\.db$|desktop\.ini$)/.test(name),
      )) {
        if (entry.isDirectory) await open(entry as FileSystemDirectoryEntry);
        else files.push(await new Promise<File>((entry as FileSystemFileEntry).file.bind(entry)));
        if (files.length > MOST_FILES)
          throw new Error(`The folder has over ${MOST_FILES} files. Drop only those that you need.`);
      }
    }
  }

  for (const { entry, file } of given) {
    if (entry?.isDirectory) await open(entry as FileSystemDirectoryEntry);
    else if (file) files.push(file);
  }
  return files;
}
