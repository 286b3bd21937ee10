/** What to call a row's geography. */

import type { types } from "dpvar-client";
import { capital, levelWord, type Table } from "../labels";

/** By FIPS code: the postal code, and the name. */
const STATES = new Map(
  `01 AL Alabama,02 AK Alaska,04 AZ Arizona,05 AR Arkansas,06 CA California,08 CO Colorado,09 CT Connecticut,
  10 DE Delaware,11 DC District of Columbia,12 FL Florida,13 GA Georgia,15 HI Hawaii,16 ID Idaho,17 IL Illinois,
  18 IN Indiana,19 IA Iowa,20 KS Kansas,21 KY Kentucky,22 LA Louisiana,23 ME Maine,24 MD Maryland,
  25 MA Massachusetts,26 MI Michigan,27 MN Minnesota,28 MS Mississippi,29 MO Missouri,30 MT Montana,
  31 NE Nebraska,32 NV Nevada,33 NH New Hampshire,34 NJ New Jersey,35 NM New Mexico,36 NY New York,
  37 NC North Carolina,38 ND North Dakota,39 OH Ohio,40 OK Oklahoma,41 OR Oregon,42 PA Pennsylvania,
  44 RI Rhode Island,45 SC South Carolina,46 SD South Dakota,47 TN Tennessee,48 TX Texas,49 UT Utah,
  50 VT Vermont,51 VA Virginia,53 WA Washington,54 WV West Virginia,55 WI Wisconsin,56 WY Wyoming,
  72 PR Puerto Rico`
    .split(/,\s*/)
    .map((entry) => [entry.slice(0, 2), { postal: entry.slice(3, 5), name: entry.slice(6) }]),
);

/** Their names recur from state to state. */
const IN_A_STATE = ["county", "place", "county_subdivision"];

export const postalCode = (geoid: string): string | undefined => STATES.get(geoid.slice(0, 2))?.postal;

export const isPostalCode = (text: string): boolean =>
  [...STATES.values()].some(({ postal }) => postal === text);

export type Place = Pick<types.Row, "level" | "geography" | "geoid" | "geography_name">;

/** Other countries have states with codes of two digits too. */
export const isAmerican = ({ levels, preset }: Table): boolean =>
  levels[0]?.name === "state" && (levels[1]?.name === "county" || Boolean(preset?.startsWith("census-2020")));

export function placeName({ level, geography, geoid, geography_name: given }: Place, table: Table): string {
  if (level === "root") return "The whole table";
  const numbered = (code: string) => `${capital(levelWord(level))} ${code}`;
  const name = given && /^[\d.]+$/.test(given) ? numbered(given) : given;
  if (!geoid || !isAmerican(table)) return name ?? geography;
  const [state, code] = [STATES.get(geoid.slice(0, 2))?.name, geography.split("/").at(-1)!];
  if (level === "state") return name ?? state ?? geography;
  if (level === "tract" && /^\d{6}$/.test(code))
    return name ?? numbered(String((Number(code) / 100).toFixed(2)).replace(".00", ""));
  const own = name ?? numbered(code);
  return state && IN_A_STATE.includes(level) && !`, ${own}`.endsWith(`, ${state}`) ? `${own}, ${state}` : own;
}
