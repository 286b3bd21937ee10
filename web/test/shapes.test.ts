import assert from "node:assert/strict";
import { test } from "node:test";
import { readShapes } from "../src/console/map/shapes";

/** A shapefile of one triangle for each record. */
function shp(records: number): DataView<ArrayBuffer> {
  const file = new DataView(new ArrayBuffer(100 + 120 * records));
  file.setInt32(0, 9994);
  file.setInt32(24, file.byteLength / 2);
  file.setInt32(32, 5, true);
  for (let i = 0, at = 100; i < records; i++, at += 120) {
    file.setInt32(at, i + 1);
    file.setInt32(at + 4, 56);
    file.setInt32(at + 8, 5, true);
    file.setInt32(at + 44, 1, true);
    file.setInt32(at + 48, 4, true);
    [i, 0, i, 1, i + 1, 0, i, 0].forEach((x, j) => file.setFloat64(at + 56 + 8 * j, x, true));
  }
  return file;
}

/** Each record is a space or a star, and then five digits. */
function dbf(records: string[]): Uint8Array<ArrayBuffer> {
  const header = `\x03\x01\x01\x01${String.fromCharCode(records.length)}\0\0\0\x41\0\x06\0`.padEnd(32, "\0");
  const field = `${"GEOID".padEnd(11, "\0")}C\0\0\0\0\x05`.padEnd(32, "\0");
  return new TextEncoder().encode(`${header}${field}\r${records.join("")}\x1a`);
}

test("a shapefile's deleted records are not drawn", async () => {
  const records = [" 44001", "*44003", " 44005"];
  const shapes = await readShapes([new File([shp(3)], "a.shp"), new File([dbf(records)], "a.dbf")]);
  assert.deepEqual(shapes.properties.get("GEOID"), ["44001", "44005"]);
  assert.deepEqual(
    shapes.outlines.map(([ring]) => ring![0]),
    [0, 2],
  );
});
