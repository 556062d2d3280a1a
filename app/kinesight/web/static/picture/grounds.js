// What lies under the people: the heatmap, footprints, a grid and feature trails.

import { make } from "../dom.js";
import { rgb } from "./pen.js";

function drawCells(pen, { shape: [rows, columns], data }, colourOf) {
  const image = new ImageData(columns, rows);
  new Uint8Array(data).forEach((level, cell) => image.data.set(colourOf(level / 255), 4 * cell));
  const cells = make("canvas", { width: columns, height: rows });
  cells.getContext("2d").putImageData(image, 0, 0);
  pen.image(cells);
}

// Clear where it is cold, and never so dense that it hides the person.
export function drawHeatmap(pen, heatmap) {
  drawCells(pen, heatmap, (heat) => [255, 40 + 190 * heat, 140 * (1 - heat), Math.min(115, 330 * heat)]);
}

export function drawFootprints(pen, footprints) {
  drawCells(pen, footprints, (wear) => [70 + 110 * wear, 225, 190, wear && 90 + 150 * wear]);
}

export function drawGrid(pen) {
  const tenths = Array.from({ length: 9 }, (_, index) => (index + 1) / 10);
  const paths = tenths.flatMap((at) => [[[at, 0], [at, 1]], [[0, at], [1, at]]]);
  pen.lines(paths.map((path) => path.map(pen.atFraction)), "#ffffff1c", 1, { cased: false });
}

export function drawTrails(pen, { shape: [count, length], data }, colour) {
  const numbers = new Float32Array(data);
  const point = (index) => pen.at(numbers.subarray(2 * index, 2 * index + 2));
  const trails = Array.from({ length: count }, (_, trail) =>
    Array.from({ length }, (_, step) => point(trail * length + step)),
  );
  pen.lines(trails, rgb(colour), 1.2, { cased: false });
  pen.dots(trails.map((trail) => trail.at(-1)), rgb(colour), 2);
}
