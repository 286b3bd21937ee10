/** A made-up region to try the console on. No figure here is of real people. */

import type { Draft, Upload } from "./reading";

const TOWNS = {
  "Harbour,Ashford": 1379,
  "Harbour,Gull Point": 212,
  "Harbour,Ivy Rock": 17,
  "Harbour,Kingsquay": 18450,
  "Uplands,Crag End": 9,
  "Uplands,Fernhill": 763,
  "Uplands,High Tarn": 48,
  "Vale,Millbrook": 7321,
  "Vale,Oakley": 2590,
  "Vale,Wrenfield": 131,
};
const SHARES = {
  "0-17,owner": 0.13,
  "0-17,renter": 0.08,
  "18-64,owner": 0.37,
  "18-64,renter": 0.23,
  "65+,owner": 0.15,
  "65+,renter": 0.04,
};

const SPEC: Draft = {
  name: "Ten synthetic towns",
  levels: ["district", "town"],
  attributes: [
    { name: "age", categories: ["0-17", "18-64", "65+"] },
    { name: "tenure", categories: ["owner", "renter"] },
  ],
};

export function sampleUpload(): Upload {
  const rows = Object.entries(TOWNS).flatMap(([town, people], i) =>
    Object.entries(SHARES).map(
      ([cell, share], j) =>
        `${town},${cell},${Math.round(people * share * (1 + 0.3 * Math.sin(3 * i + 2 * j)))}`,
    ),
  );
  const file = (name: string, lines: string[]) => new File([`${lines.join("\n")}\n`], name);
  return {
    counts: [file("synthetic-counts.csv", ["district,town,age,tenure,count", ...rows])],
    geographies: file("synthetic-towns.csv", ["district,town", ...Object.keys(TOWNS)]),
    options: SPEC,
    sample: true,
  };
}
