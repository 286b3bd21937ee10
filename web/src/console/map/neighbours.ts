/** Moving from area to area by keyboard. */

import { least } from "d3-array";

export type Point = [east: number, north: number];

export const ARROWS = new Map<string, Point>([
  ["ArrowRight", [1, 0]],
  ["ArrowLeft", [-1, 0]],
  ["ArrowUp", [0, 1]],
  ["ArrowDown", [0, -1]],
]);

/** The nearest of the areas that lie that way. A step aside counts double, so that a key keeps to its line. */
export function neighbour<T>(centres: [T, Point][], [x, y]: Point, [east, north]: Point): T | undefined {
  const ahead = ([, [a, b]]: [T, Point]) => (a - x) * east + (b - y) * north;
  const aside = ([, [a, b]]: [T, Point]) => Math.abs((a - x) * north - (b - y) * east);
  return least(
    centres.filter((one) => ahead(one) > 0),
    (one) => ahead(one) + 2 * aside(one),
  )?.[0];
}
