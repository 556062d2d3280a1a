// Draws a scene. Positions arrive in source pixels, and strokes are sized in screen pixels.

const IDLE = "#cbd5e1";
const OCCUPIED = "#fbbf24";
const DRAFT = "#22c3f5";
const FONT = "600 12px system-ui, sans-serif";

const rgb = (colour) => `rgb(${colour.join(" ")})`;
const clamp = (value, low, high) => Math.min(Math.max(value, low), high);

export class Screen {
  style;
  shown = new Set();
  zones = {};
  draft = [];
  #canvas;
  #pen;
  #scene;
  #box;

  constructor(canvas) {
    this.#canvas = canvas;
    this.#pen = canvas.getContext("2d");
    new ResizeObserver(() => this.draw()).observe(canvas);
  }

  show(scene) {
    for (const layer of Object.values(this.#scene?.layers ?? {})) layer.close?.();
    this.#scene = scene;
    this.#canvas.style.setProperty("--shape", `${scene.result.width} / ${scene.result.height}`);
    this.#canvas.dataset.frame = scene.result.frame;
    this.draw();
  }

  // Where a click fell, in fractions of the picture. Near an edge it snaps to the edge.
  fractionAt({ offsetX, offsetY }) {
    if (!this.#box) return null;
    const { x, y, width, height } = this.#box;
    const snap = (at, size) => (at < 12 ? 0 : at > size - 12 ? 1 : +(at / size).toFixed(3));
    return [snap(offsetX - x, width), snap(offsetY - y, height)];
  }

  draw() {
    if (!this.#scene) return;
    const { result, layers } = this.#scene;
    const pen = this.#pen;
    this.#fit(result);
    const { x, y, width, height } = this.#box;
    pen.save();
    pen.beginPath();
    pen.rect(x, y, width, height);
    pen.clip();
    pen.fillStyle = "#0e141d";
    pen.fill();
    pen.lineCap = pen.lineJoin = "round";

    const visible = (name) => this.shown.has(name) && layers[name];
    for (const name of ["picture", "depth", "events"].filter(visible)) {
      pen.drawImage(layers[name], x, y, width, height);
      pen.globalAlpha = 0.6;
    }
    pen.globalAlpha = 1;
    if (visible("heatmap")) this.#heatmap(layers.heatmap);
    if (visible("trails")) this.#trails(layers.trails);
    const zones = this.shown.has("zones") ? this.#zones(result) : [];
    for (const { points, colour } of zones) this.#outline(points, colour);
    result.people.forEach((person, rank) => this.#person(person, rank));
    for (const { text, corner, colour } of zones) this.#tag(text, corner[0] + 6, corner[1] + 26, colour);
    if (result.label != null) this.#tag(result.label, x + 6, y + 26, "#fff");
    this.#outline(this.draft.map(this.#atFraction), DRAFT);
    this.#dots(this.draft.map(this.#atFraction), "#fff", 5);
    pen.restore();
  }

  #fit(result) {
    const canvas = this.#canvas;
    const { clientWidth, clientHeight } = canvas;
    const size = [clientWidth, clientHeight].map((side) => Math.round(side * devicePixelRatio));
    if (canvas.width !== size[0] || canvas.height !== size[1]) [canvas.width, canvas.height] = size;
    this.#pen.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, 0, 0);
    this.#pen.clearRect(0, 0, clientWidth, clientHeight);
    const scale = Math.min(clientWidth / result.width, clientHeight / result.height);
    const [width, height] = [result.width * scale, result.height * scale];
    this.#box = { x: (clientWidth - width) / 2, y: (clientHeight - height) / 2, width, height, scale };
  }

  // Pixel centres lie on whole numbers.
  #at = ([x, y]) => [this.#box.x + (x + 0.5) * this.#box.scale, this.#box.y + (y + 0.5) * this.#box.scale];
  #atFraction = ([x, y]) => [this.#box.x + x * this.#box.width, this.#box.y + y * this.#box.height];

  #heatmap({ shape: [rows, columns], data }) {
    const image = new ImageData(columns, rows);
    new Uint8Array(data).forEach((heat, cell) => {
      const glow = Math.sqrt(heat / 255);
      image.data.set([20 + 400 * glow, 10 + 230 * glow ** 3, 50 + 200 * glow * (1 - glow), 130 + 100 * glow], 4 * cell);
    });
    const cells = Object.assign(document.createElement("canvas"), { width: columns, height: rows });
    cells.getContext("2d").putImageData(image, 0, 0);
    this.#pen.drawImage(cells, this.#box.x, this.#box.y, this.#box.width, this.#box.height);
  }

  #zones(result) {
    return Object.entries(this.zones).map(([name, corners]) => {
      const inFractions = corners.flat().every((value) => Math.abs(value) <= 2);
      const points = corners.map(inFractions ? this.#atFraction : this.#at);
      const count = result.zones?.[name]?.count ?? 0;
      const corner = points.reduce((a, b) => (a[0] + a[1] <= b[0] + b[1] ? a : b));
      return { points, corner, text: `${name} · ${count}`, colour: count ? OCCUPIED : IDLE };
    });
  }

  #trails({ shape: [count, length], data }) {
    const numbers = new Float32Array(data);
    const point = (index) => this.#at(numbers.subarray(2 * index, 2 * index + 2));
    const trails = Array.from({ length: count }, (_, trail) =>
      Array.from({ length }, (_, step) => point(trail * length + step)),
    );
    this.#lines(trails, rgb(this.style.trail), 1.2);
    this.#dots(trails.map((trail) => trail.at(-1)), rgb(this.style.trail), 2);
  }

  #person({ id, score, box, keypoints, detected, label }, rank) {
    const { palette, bones, visible_score } = this.style;
    const colour = rgb(palette.at((id === null ? rank : id - 1) % palette.length));
    const [left, top] = this.#at(box);
    const [width, height] = [box[2] * this.#box.scale, box[3] * this.#box.scale];
    if (this.shown.has("boxes")) {
      this.#pen.setLineDash(detected ? [] : [4, 5]);
      this.#pen.strokeStyle = colour;
      this.#pen.lineWidth = 1.2;
      this.#pen.strokeRect(left, top, width, height);
      this.#pen.setLineDash([]);
    }
    if (this.shown.has("skeletons")) {
      const seen = (joint) => joint[2] >= visible_score;
      const ends = bones.map((bone) => bone.map((joint) => keypoints[joint]));
      const limbs = ends.filter((pair) => pair.every(seen)).map((pair) => pair.map(this.#at));
      const weight = clamp(height / 110, 1.5, 4);
      this.#lines(limbs, "#0007", weight + 2);
      this.#lines(limbs, colour, weight);
      this.#dots(keypoints.filter(seen).map(this.#at), "#fff", 0.85 * weight);
    }
    if (this.shown.has("ids")) {
      const words = [id === null ? null : `#${id}`, label, score.toFixed(2)];
      this.#tag(words.filter((word) => word != null).join(" · "), left + width / 2, top - 3, colour, true);
    }
  }

  #outline(points, colour) {
    if (!points.length) return;
    const pen = this.#pen;
    this.#lines([[...points, points[0]]], colour, 1.5);
    pen.globalAlpha = 0.16;
    pen.fillStyle = colour;
    pen.fill("evenodd");
    pen.globalAlpha = 1;
  }

  #lines(paths, colour, width) {
    const pen = this.#pen;
    pen.beginPath();
    for (const path of paths) {
      pen.moveTo(...path[0]);
      for (const point of path.slice(1)) pen.lineTo(...point);
    }
    pen.strokeStyle = colour;
    pen.lineWidth = width;
    pen.stroke();
  }

  #dots(points, colour, radius) {
    const pen = this.#pen;
    pen.beginPath();
    for (const [x, y] of points) {
      pen.moveTo(x + radius, y);
      pen.arc(x, y, radius, 0, 2 * Math.PI);
    }
    pen.fillStyle = colour;
    pen.fill();
  }

  // Dark text on a patch that stands on the point, kept inside the picture.
  #tag(text, x, y, colour, centred = false) {
    const [pen, box] = [this.#pen, this.#box];
    pen.font = FONT;
    const [width, height] = [pen.measureText(text).width + 12, 20];
    const left = clamp(centred ? x - width / 2 : x, box.x, box.x + box.width - width);
    const top = clamp(y - height, box.y, box.y + box.height - height);
    pen.beginPath();
    pen.roundRect(left, top, width, height, 5);
    pen.fillStyle = colour;
    pen.fill();
    pen.fillStyle = "#06121a";
    pen.fillText(text, left + 6, top + 14);
  }
}
