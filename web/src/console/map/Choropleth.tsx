/** Coloured areas on a canvas, with no tiles beneath them. */

import {
  canvas,
  LatLng,
  latLngBounds,
  type Map as LeafletMap,
  map as leafletMap,
  type PathOptions,
  type Polygon,
  polygon,
} from "leaflet";
import { useEffect, useLayoutEffect, useRef } from "preact/hooks";
import type { Row } from "../results/columns";
import { type Classes, isUnreliable } from "./classes";
import { ARROWS, neighbour, type Point } from "./neighbours";
import type { Shapes } from "./shapes";

interface Props {
  shapes: Shapes;
  /** For each shape. */
  rows: (Row | undefined)[];
  classes: Classes;
  chosen?: number;
  onChoose: (row: Row) => void;
  onHover: (row?: Row) => void;
  label: string;
}

export const NO_FIGURE = "#c9ced2";
// Shapes with no row give the others their setting, unless they are a whole state's blocks.
const MOST_EMPTY_SHAPES = 5000;

export function Choropleth(props: Props) {
  const { shapes, rows, classes, chosen, label } = props;
  const box = useRef<HTMLDivElement>(null);
  const map = useRef<LeafletMap>(undefined);
  const areas = useRef(new Map<number, Polygon>());
  const latest = useRef(props);
  latest.current = props;
  // The view stays as it is for as long as the same shapes are on it.
  const joined = rows.map((row) => (row ? 1 : 0)).join("");

  useLayoutEffect(() => {
    const calm = matchMedia("(prefers-reduced-motion)").matches;
    const made = (map.current = leafletMap(box.current!, {
      renderer: canvas(),
      attributionControl: false,
      trackResize: false,
      zoomSnap: 0.25,
      zoomAnimation: false,
      inertia: !calm,
      scrollWheelZoom: false,
      maxZoom: 19,
    }));
    made.zoomControl.setPosition("bottomright");
    // Until the map is chosen, the wheel scrolls the page.
    made.on("focus", () => made.scrollWheelZoom.enable()).on("blur", () => made.scrollWheelZoom.disable());
    const showsEmpty = rows.filter((row) => !row).length <= MOST_EMPTY_SHAPES;
    const bounds = latLngBounds([]);
    areas.current = new Map();
    shapes.outlines.forEach((rings, i) => {
      if (!rows[i] && !showsEmpty) return;
      // A point within an odd number of rings is inside, so holes and islands need no telling apart.
      const area = polygon(rings.map(points), { interactive: Boolean(rows[i]) })
        .on("click", () => latest.current.onChoose(latest.current.rows[i]!))
        .on("mouseover", () => latest.current.onHover(latest.current.rows[i]))
        .on("mouseout", () => latest.current.onHover());
      areas.current.set(i, area);
      if (rows[i]) bounds.extend(area.getBounds());
    });
    const fit = () => made.fitBounds(bounds, { padding: [8, 8], animate: false });
    fit();
    for (const area of areas.current.values()) area.addTo(made);
    const observer = new ResizeObserver(() => {
      if (made.getSize().equals([box.current!.clientWidth, box.current!.clientHeight])) return;
      const showedAll = made.getBounds().contains(bounds);
      made.invalidateSize();
      if (showedAll && made.getSize().x) fit();
    });
    observer.observe(box.current!);
    return () => {
      observer.disconnect();
      made.remove();
    };
  }, [shapes, joined]);

  useLayoutEffect(() => {
    const weight = areas.current.size > 300 ? 0.3 : 0.8;
    for (const [i, area] of areas.current) area.setStyle({ ...styleOf(rows[i], classes), weight });
  }, [shapes, rows, classes]);

  useEffect(() => {
    const own = [...areas.current]
      .filter(([i]) => rows[i] && rows[i].position === chosen)
      .map(([, area]) => area);
    const outlines = [["#fff", 5] as const, ["#c2185b", 2.5] as const].flatMap(([color, weight]) =>
      own.map((area) =>
        polygon(area.getLatLngs(), { color, weight, fill: false, interactive: false }).addTo(map.current!),
      ),
    );
    const bounds = own[0]?.getBounds();
    if (bounds && !map.current!.getBounds().intersects(bounds))
      map.current!.panTo(bounds.getCenter(), { animate: false });
    return () => outlines.forEach((outline) => outline.remove());
  }, [shapes, rows, chosen]);

  /** With Shift, an arrow key is left to Leaflet, which moves the map. */
  function step(event: KeyboardEvent): void {
    const way = ARROWS.get(event.key);
    if (!way || event.shiftKey || event.altKey || event.metaKey) return;
    event.preventDefault();
    event.stopPropagation();
    const point = (at: LatLng): Point => {
      const { x, y } = map.current!.project(at, 20);
      return [x, -y];
    };
    const centres = [...areas.current].flatMap(([i, area]): [Row, Point][] =>
      rows[i] ? [[rows[i], point(area.getBounds().getCenter())]] : [],
    );
    const from = centres.find(([row]) => row.position === chosen)?.[1] ?? point(map.current!.getCenter());
    const others = centres.filter(([row]) => row.position !== chosen);
    const next = neighbour(others, from, way);
    props.onHover();
    if (next) props.onChoose(next);
  }

  return <div ref={box} class="canvas" role="application" aria-label={label} onKeyDown={step} />;
}

function points(ring: Float64Array): LatLng[] {
  const made = [];
  for (let i = 0; i < ring.length; i += 2) made.push(new LatLng(ring[i + 1]!, ring[i]!));
  return made;
}

function styleOf(row: Row | undefined, { legend, of }: Classes): PathOptions {
  if (!row) return { color: "#b6c2cb", fill: false };
  const colour = legend[of(row)]?.colour ?? NO_FIGURE;
  // Leaflet hands this to the canvas, which takes a pattern wherever it takes a colour.
  return {
    color: "#44535f",
    fillOpacity: 1,
    fillColor: isUnreliable(row) ? (hatched(colour) as never) : colour,
  };
}

const patterns = new Map<string, CanvasPattern>();

/** Dark lines with light edges, so that they show on any colour, and in grey. */
function hatched(colour: string): CanvasPattern {
  if (!patterns.has(colour)) {
    const size = 6;
    const tile = Object.assign(document.createElement("canvas"), { width: size, height: size });
    const pen = tile.getContext("2d")!;
    pen.fillStyle = colour;
    pen.fillRect(0, 0, size, size);
    for (const [strokeStyle, lineWidth] of [["#ffffff80", 2] as const, ["#16232e", 0.9] as const]) {
      Object.assign(pen, { strokeStyle, lineWidth });
      pen.stroke(
        new Path2D([-size, 0, size].map((x) => `M${x - 1} ${size + 1}l${size + 2} ${-size - 2}`).join("")),
      );
    }
    patterns.set(colour, pen.createPattern(tile, "repeat")!);
  }
  return patterns.get(colour)!;
}
