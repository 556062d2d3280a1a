// Strokes, dots and labels on a canvas. Their sizes are in screen pixels.

import { clamp } from "../dom.js";

const CASING = "#000a";
const SMALL_PX = 520;

export const rgb = (colour) => `rgb(${colour.join(" ")})`;

const overlap = (a, b) =>
  Math.max(0, Math.min(a.left + a.width, b.left + b.width) - Math.max(a.left, b.left)) *
  Math.max(0, a.height - Math.abs(a.top - b.top));

export class Pen {
  #tags = [];

  // The picture, of `columns` by `rows` pixels, fills `box` on the canvas.
  constructor(context, box, columns, rows) {
    Object.assign(this, { context, box, columns, rows });
    // Labels must not bury a small picture.
    this.isSmall = box.width < SMALL_PX;
    context.lineCap = context.lineJoin = "round";
  }

  atFraction = ([x, y]) => [this.box.x + x * this.box.width, this.box.y + y * this.box.height];
  // Pixel centres lie on whole numbers.
  at = ([x, y]) => this.atFraction([(x + 0.5) / this.columns, (y + 0.5) / this.rows]);

  image(image, opacity = 1) {
    const { x, y, width, height } = this.box;
    this.context.globalAlpha = opacity;
    this.context.drawImage(image, x, y, width, height);
    this.context.globalAlpha = 1;
  }

  // A dark casing keeps a pale line visible on a pale wall.
  lines(paths, colour, width, { dash = [], cased = true } = {}) {
    const { context } = this;
    this.#trace(paths);
    context.setLineDash(dash);
    if (cased) Object.assign(context, { strokeStyle: CASING, lineWidth: width + 2.5 }).stroke();
    Object.assign(context, { strokeStyle: colour, lineWidth: width }).stroke();
    context.setLineDash([]);
  }

  polygon(points, colour, { opacity = 0.16, fill = colour, width = 2, dash } = {}) {
    this.#trace([points]);
    Object.assign(this.context, { fillStyle: fill, globalAlpha: opacity }).fill("evenodd");
    this.context.globalAlpha = 1;
    this.lines([[...points, points[0]]], colour, width, { dash });
  }

  dots(points, colour, radius) {
    const { context } = this;
    context.beginPath();
    for (const [x, y] of points) {
      context.moveTo(x + radius, y);
      context.arc(x, y, radius, 0, 2 * Math.PI);
    }
    context.fillStyle = colour;
    context.fill();
  }

  // A label centred on a point. Labels are drawn last, by `finish`.
  tag(words, [x, y], colour) {
    const text = words.filter((word) => word != null).join(" · ");
    if (text) this.#tags.push({ text, x, y, colour });
  }

  // Each label takes the nearest free place above or below its point, inside the picture.
  finish() {
    const { context, box } = this;
    const placed = [];
    const [size, height, margin] = this.isSmall ? [10, 15, 4] : [12, 19, 6];
    context.font = `600 ${size}px system-ui, sans-serif`;
    for (const { text, x, y, colour } of this.#tags) {
      const width = Math.min(context.measureText(text).width + 2 * margin, box.width);
      const left = clamp(x - width / 2, box.x, box.x + box.width - width);
      const places = [0, -1, 1, -2, 2, -3, 3].map((rows) => {
        const top = clamp(y - height / 2 + rows * (height + 2), box.y, box.y + box.height - height);
        const place = { left, top, width, height };
        return { ...place, hidden: placed.reduce((area, other) => area + overlap(place, other), 0) };
      });
      const best = places.reduce((a, b) => (b.hidden < a.hidden ? b : a));
      placed.push(best);
      context.beginPath();
      context.roundRect(left, best.top, width, height, 5);
      Object.assign(context, { strokeStyle: CASING, lineWidth: 2 }).stroke();
      Object.assign(context, { fillStyle: colour }).fill();
      Object.assign(context, { fillStyle: "#06121a" }).fillText(text, left + margin, best.top + size + 1.5, width - 2 * margin);
    }
  }

  #trace(paths) {
    this.context.beginPath();
    for (const [first, ...rest] of paths) {
      this.context.moveTo(...first);
      for (const point of rest) this.context.lineTo(...point);
    }
  }
}
