import type { types } from "dpvar-client";

/**
 * The least that must be asked to get one row's replicates, and the categories that pick the row out of the
 * answer.
 */
export function narrowed(
  row: types.Row,
  query: types.Query,
): { query: types.Query; cell: types.Row["cell"] } {
  // The user's own numbers are listed by geography, and are refused for one that the query lacks.
  if (
    [query.minus, query.ratio_to, query.rate?.numerator].some(
      (other) => other instanceof Object && "rows" in other,
    )
  )
    return { query, cell: row.cell };
  const place = Array.isArray(query.areas)
    ? { areas: query.areas.filter(({ name }) => name === row.geography) }
    : query.areas || query.areas_from
      ? {}
      : { geographies: [row.geography], within: undefined };
  if (query.table || query.variables)
    return { query: { ...query, ...place, table: undefined, variables: [row.cell.variable!] }, cell: {} };
  // These keep their `by`, which may also split the count that they are set against.
  if (
    query.share_of ||
    query.ratio_to ||
    (query.minus ?? null) !== null ||
    query.sum ||
    query.quantile ||
    query.rate
  ) {
    return { query: { ...query, ...place }, cell: row.cell };
  }
  const own = Object.entries(row.cell).map(([name, category]) => [name, [category]]);
  return {
    query: { ...query, ...place, by: [], where: { ...query.where, ...Object.fromEntries(own) } },
    cell: {},
  };
}
