/** The part of shpjs that is used. Its published types are those of an older version. */
declare module "shpjs" {
  import type { FeatureCollection, Geometry } from "geojson";

  export function parseShp(shp: Uint8Array, prj?: string): Geometry[];
  export function parseDbf(dbf: Uint8Array, cpg?: string): object[];
  export function combine(parts: [Geometry[], object[]]): FeatureCollection;
}
