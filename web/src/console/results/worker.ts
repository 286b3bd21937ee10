/** Reads Parquet and arranges rows away from the page's thread, so that a vast result never freezes it. */

import { decompress } from "fzstd";
import { parquetMetadata, parquetRead, parquetReadObjects, parquetSchema } from "hyparquet";
import type { Table } from "../labels";
import { Columns, type Row, type View } from "./columns";

const compressors = {
  ZSTD: (input: Uint8Array, length: number) => decompress(input, new Uint8Array(length)),
};
// Decompressing is most of the time that a large result takes to load.
const NOT_SHOWN = [
  "variance",
  "mse",
  "variance_mcse",
  "smoothed_std_error",
  "tested_threshold",
  "above_threshold",
];
let columns: Columns | undefined;

const tasks = {
  async load({ content, table }: { content: Blob; table: Table }) {
    const file = await content.arrayBuffer();
    const metadata = parquetMetadata(file);
    const schema = parquetSchema(metadata)
      .children.filter(({ element }) => !NOT_SHOWN.includes(element.name))
      .map(({ element: { name, type } }) => ({
        name,
        numeric: type !== undefined && type !== "BYTE_ARRAY",
      }));
    const filling = new Columns(Number(metadata.num_rows), schema, table);
    let rowStart = 0;
    for (const group of metadata.row_groups) {
      const rowEnd = rowStart + Number(group.num_rows);
      await parquetRead({
        ...{ file, metadata, compressors, rowStart, rowEnd },
        columns: schema.map(({ name }) => name),
        onChunk: (chunk) => filling.fill(chunk.columnName, chunk.rowStart, chunk.columnData),
      });
      postMessage({ read: (rowStart = rowEnd) });
    }
    return (columns = filling).finish();
  },

  async page(view: View) {
    return columns!.page(view);
  },

  async indexOf({ view, position }: { view: View; position: number }) {
    return columns!.indexOf(view, position);
  },

  async layer({ query, cell, threshold }: Pick<Row, "query" | "cell"> & Pick<View, "threshold">) {
    return columns!.layer(query, cell, threshold);
  },

  /** One row's values by replicate number, from a file that may hold other rows too. */
  async replicates({
    content,
    geography,
    cell,
  }: {
    content: Blob;
    geography: string;
    cell: Record<string, string>;
  }) {
    const rows = await parquetReadObjects({ file: await content.arrayBuffer(), compressors });
    const labels = Object.entries({ ...cell, geography });
    const values: (number | null)[] = [];
    for (const row of rows) {
      if (labels.every(([name, label]) => row[name] === label)) values[row.replicate] = row.value ?? null;
    }
    return values;
  },
};

export type Tasks = typeof tasks;

onmessage = async ({
  data: { id, task, input },
}: MessageEvent<{ id: number; task: keyof Tasks; input: never }>) => {
  try {
    postMessage({ id, output: await tasks[task](input) });
  } catch (error) {
    postMessage({ id, error: String(error) });
  }
};
