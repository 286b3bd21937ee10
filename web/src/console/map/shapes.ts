/** Boundaries from a shapefile, zipped or loose, or from GeoJSON. */

import { unzipSync } from "fflate";
import type { Feature, GeoJSON, Geometry, Position } from "geojson";
import { combine, parseDbf, parseShp } from "shpjs";

export interface Shapes {
  name: string;
  /** Each shape's rings, as longitudes and latitudes in turn. Arrays of points are slow to pass from a worker. */
  outlines: Float64Array[][];
  /** For each property, its text in each shape. */
  properties: Map<string, string[]>;
}

type Files = Map<string, Uint8Array>;

const WANTED = /^(?!__MACOSX).*\.(shp|dbf|prj|cpg|geojson|json)$/i;
const text = (bytes?: Uint8Array) => bytes && new TextDecoder().decode(bytes);

export async function readShapes(given: File[]): Promise<Shapes> {
  const files: Files = new Map();
  for (const file of given) {
    const bytes = new Uint8Array(await file.arrayBuffer());
    const isZip = text(bytes.subarray(0, 2)) === "PK";
    const members = isZip
      ? attempt(file.name, "a zip file", () => unzipSync(bytes, { filter: ({ name }) => WANTED.test(name) }))
      : { [file.name]: bytes };
    for (const [name, content] of Object.entries(members)) files.set(name.toLowerCase(), content);
  }
  const features = featuresIn(files).filter(({ geometry }) => polygonsOf(geometry).length);
  if (!features.length) throw new Error("It holds no areas. Drop boundaries, and not points or lines.");
  const outlines = features.map(({ geometry }) => polygonsOf(geometry).flat().map(packed));
  placeOnTheGlobe(outlines.flat());

  const own = features.map(({ id, properties }): Record<string, unknown> => ({
    ...(id === undefined ? {} : { id }),
    ...properties,
  }));
  const names = new Set(own.flatMap(Object.keys));
  const properties = new Map(
    [...names].map((name) => [name, own.map((one) => String(one[name] ?? "").trim())]),
  );
  return {
    name: given.length > 1 ? `${given[0]!.name} and ${given.length - 1} more` : given[0]!.name,
    outlines,
    properties,
  };
}

function featuresIn(files: Files): Feature<Geometry | null>[] {
  const named = (pattern: RegExp) => [...files.keys()].filter((name) => pattern.test(name));
  if (named(/\.shp$/).length) return named(/\.shp$/).flatMap((name) => shapefile(name, files));
  const documents = named(/json$/).length ? named(/json$/) : [...files.keys()];
  if (!documents.length) throw new Error("It holds neither a shapefile nor GeoJSON.");
  return documents.flatMap((name) =>
    attempt(name, "GeoJSON or a zipped shapefile", () => {
      const content = JSON.parse(text(files.get(name))!) as GeoJSON;
      if (content.type === "FeatureCollection") return [...content.features];
      if (content.type === "Feature") return [content];
      throw new TypeError("no features");
    }),
  );
}

function shapefile(name: string, files: Files): Feature[] {
  const part = (extension: string) => files.get(name.replace(/shp$/, extension));
  if (!part("dbf"))
    throw new Error(`"${name}" came without its .dbf, which holds the GEOIDs. Drop the whole zip.`);
  // Degrees need no projecting, which would be most of the work. Their datums differ by metres at most.
  const projection = text(part("prj"))?.startsWith("GEOGCS") ? undefined : text(part("prj"));
  return attempt(name, "a shapefile", () => {
    const records = parseDbf(part("dbf")!, text(part("cpg")));
    const { features } = combine([parseShp(part("shp")!, projection), records]);
    return features.filter((_, i) => !isDeleted(part("dbf")!, i));
  });
}

/** An editor deletes a record by putting a star before it. Its shape stays in the file. */
function isDeleted(dbf: Uint8Array, record: number): boolean {
  const header = new DataView(dbf.buffer, dbf.byteOffset, dbf.byteLength);
  return dbf[header.getUint16(8, true) + record * header.getUint16(10, true)] === 0x2a;
}

function attempt<T>(name: string, kind: string, read: () => T): T {
  try {
    return read();
  } catch (cause) {
    throw new Error(`"${name}" could not be read as ${kind}. Is it the right file, and whole?`, { cause });
  }
}

function polygonsOf(geometry: Geometry | null): Position[][][] {
  if (geometry?.type === "GeometryCollection") return geometry.geometries.flatMap(polygonsOf);
  return geometry?.type === "Polygon"
    ? [geometry.coordinates]
    : geometry?.type === "MultiPolygon"
      ? geometry.coordinates
      : [];
}

function packed(ring: Position[]): Float64Array {
  const numbers = new Float64Array(2 * ring.length);
  for (let i = 0; i < numbers.length; i++) numbers[i] = ring[i >> 1]![i & 1]!;
  return numbers;
}

/** Checks that points are in degrees, and keeps the Aleutians and Guam beside the rest of a map of America. */
function placeOnTheGlobe(rings: Float64Array[]): void {
  if (!rings.every((ring) => ring.every((degrees, i) => Math.abs(degrees) <= (i % 2 ? 90 : 360)))) {
    throw new Error(
      "Its coordinates are not longitudes and latitudes. Export it in WGS 84, or drop a shapefile with its .prj.",
    );
  }
  const reaches = (west: number, east: number) =>
    rings.some((ring) => ring.some((x, i) => i % 2 === 0 && x > west && x < east));
  if (!reaches(-360, -130) || reaches(-60, 130)) return;
  for (const ring of rings) for (let i = 0; i < ring.length; i += 2) if (ring[i]! > 0) ring[i]! -= 360;
}
