// Draws a scene on a canvas, layer upon layer.

import { drawFootprints, drawGrid, drawHeatmap, drawTrails } from "./grounds.js";
import { Pen } from "./pen.js";
import { drawMovers, drawPeople } from "./people.js";
import { drawDraft, drawShapes } from "./shapes.js";

// Sends "fit" when the picture has moved or changed its size.
export class Screen extends EventTarget {
  style;
  shown = new Set();
  shapes = [];
  draft = null;
  footprints = null;
  scene = null;
  // Where the picture lies in the canvas.
  box = null;
  #canvas;

  constructor(canvas) {
    super();
    this.#canvas = canvas;
    new ResizeObserver(() => this.draw()).observe(canvas);
  }

  // The camera may be away when privacy is turned on, and its last picture must not stay.
  greet(page) {
    this.style = page;
    if (page.privacy && this.scene) this.show({ ...this.scene, layers: {}, available: [] });
  }

  show(scene) {
    for (const layer of Object.values(this.scene?.layers ?? {})) layer.close?.();
    this.scene = scene;
    this.#canvas.style.setProperty("--shape", `${scene.result.width} / ${scene.result.height}`);
    this.#canvas.dataset.frame = scene.result.frame;
    this.draw();
  }

  draw() {
    if (!this.scene) return;
    const { result } = this.scene;
    const context = this.#canvas.getContext("2d");
    this.#fit(context, result);
    const { x, y, width, height } = this.box;
    context.save();
    context.beginPath();
    context.rect(x, y, width, height);
    context.clip();
    context.fillStyle = "#111a26";
    context.fill();
    const pen = new Pen(context, this.box, result.width, result.height);
    this.#drawGround(pen);
    this.#drawFindings(pen, result);
    pen.finish();
    context.restore();
  }

  #drawGround(pen) {
    const visible = (name) => this.shown.has(name) && this.scene.layers[name];
    const pictures = ["picture", "depth", "events"].map(visible).filter(Boolean);
    pictures.forEach((picture, rank) => pen.image(picture, rank ? 0.6 : 1));
    if (!pictures.length) drawGrid(pen);
    if (this.shown.has("footprints") && this.footprints) drawFootprints(pen, this.footprints);
    if (visible("heatmap")) drawHeatmap(pen, visible("heatmap"));
    if (visible("trails")) drawTrails(pen, visible("trails"), this.style.trail);
  }

  #drawFindings(pen, result) {
    const { style, draft } = this;
    const shown = draft ? new Set(["zones", "skeletons", "motion"]) : this.shown;
    const others = this.shapes.filter((shape) => !draft?.isOf(shape));
    if (shown.has("zones")) drawShapes(pen, others, result, style);
    if (shown.has("motion")) drawMovers(pen, result.movers ?? [], shown);
    drawPeople(pen, result, shown, style);
    pen.tag([result.label], pen.atFraction([0, 0]), "#fff");
    if (draft) drawDraft(pen, draft);
  }

  #fit(context, result) {
    const canvas = this.#canvas;
    const { clientWidth, clientHeight } = canvas;
    const size = [clientWidth, clientHeight].map((side) => Math.round(side * devicePixelRatio));
    if (canvas.width !== size[0] || canvas.height !== size[1]) [canvas.width, canvas.height] = size;
    context.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, 0, 0);
    context.clearRect(0, 0, clientWidth, clientHeight);
    const scale = Math.min(clientWidth / result.width, clientHeight / result.height);
    const [width, height] = [result.width * scale, result.height * scale];
    const before = this.box;
    this.box = { x: (clientWidth - width) / 2, y: (clientHeight - height) / 2, width, height };
    if (Object.keys(this.box).some((side) => this.box[side] !== before?.[side])) this.dispatchEvent(new Event("fit"));
  }
}
