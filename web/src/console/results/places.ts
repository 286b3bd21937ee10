/** What to call a row's geography. */

import type { types } from "dpvar-client";
import { capital, levelWord, type Table } from "../labels";

/** By FIPS code. */
const STATES = new Map(
  `01 Alabama,02 Alaska,04 Arizona,05 Arkansas,06 California,08 Colorado,09 Connecticut,10 Delaware,
  11 District of Columbia,12 Florida,13 Georgia,15 Hawaii,16 Idaho,17 Illinois,18 Indiana,19 Iowa,20 Kansas,
  21 Kentucky,22 Louisiana,23 Maine,24 Maryland,25 Massachusetts,26 Michigan,27 Minnesota,28 Mississippi,
  29 Missouri,30 Montana,31 Nebraska,32 Nevada,33 New Hampshire,34 New Jersey,35 New Mexico,36 New York,
  37 North Carolina,38 North Dakota,39 Ohio,40 Oklahoma,41 Oregon,42 Pennsylvania,44 Rhode Island,
  45 South Carolina,46 South Dakota,47 Tennessee,48 Texas,49 Utah,50 Vermont,51 Virginia,53 Washington,
  54 West Virginia,55 Wisconsin,56 Wyoming,72 Puerto Rico`
    .split(/,\s*/)
    .map((entry) => [entry.slice(0, 2), entry.slice(3)]),
);

export type Place = Pick<types.Row, "level" | "geography" | "geoid" | "geography_name">;

/** Other countries have states with codes of two digits too. */
const isAmerican = ({ levels, preset }: Table): boolean =>
  levels[0]?.name === "state" && (levels[1]?.name === "county" || Boolean(preset?.startsWith("census-2020")));

export function placeName({ level, geography, geoid, geography_name: given }: Place, table: Table): string {
  if (level === "root") return "The whole table";
  const numbered = (code: string) => `${capital(levelWord(level))} ${code}`;
  const name = given && /^[\d.]+$/.test(given) ? numbered(given) : given;
  if (!geoid || !isAmerican(table)) return name ?? geography;
  const [state, code] = [STATES.get(geoid.slice(0, 2)), geography.split("/").at(-1)!];
  if (level === "state") return name ?? state ?? geography;
  if (level === "tract" && /^\d{6}$/.test(code))
    return name ?? numbered(String((Number(code) / 100).toFixed(2)).replace(".00", ""));
  const own = name ?? numbered(code);
  // Counties and places share their names across states.
  return state && (level === "county" || level === "place") && !`, ${own}`.endsWith(`, ${state}`)
    ? `${own}, ${state}`
    : own;
}
