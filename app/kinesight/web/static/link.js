// The connection to one camera: scenes over a WebSocket, status by polling, and changes in order.

import { call, NOT_ANSWERING, sleep } from "./api.js";

const POLL_MS = 500;
// A hidden tab still has to show an alert in its title.
const HIDDEN_POLL_MS = 2000;
const RETRY_MS = 1000;

async function readScene(buffer) {
  let offset = 4 + new DataView(buffer).getUint32(0, true);
  const scene = JSON.parse(new TextDecoder().decode(buffer.slice(4, offset)));
  scene.layers = {};
  await Promise.all(
    scene.parts.map(async ({ layer, bytes, shape }) => {
      const data = buffer.slice(offset, (offset += bytes));
      scene.layers[layer] = shape ? { shape, data } : await createImageBitmap(new Blob([data]));
    }),
  );
  return scene;
}

// Calls `page.greet`, `page.status`, `page.scene` and `page.lost`, and asks `page.layers`.
export class Link {
  #page;
  #base;
  #restMs;
  #socket;
  #closed = false;
  #drawing = Promise.resolve();
  #sending = Promise.resolve();
  #unanswered = new Set();
  #sent = 0;
  #lastUnsent = null;

  // With `restMs` it waits that long between scenes.
  constructor(page, { base = "", restMs = 0 } = {}) {
    this.#page = page;
    this.#base = base;
    this.#restMs = restMs;
  }

  async run() {
    while (!this.#closed) {
      let cause = NOT_ANSWERING;
      try {
        this.#page.greet(await this.get("page"));
        this.#open();
        let polledAt = -Infinity;
        while (this.#socket.readyState <= WebSocket.OPEN && !this.#closed) {
          if (!document.hidden || performance.now() - polledAt > HIDDEN_POLL_MS) {
            polledAt = performance.now();
            await this.#poll();
          }
          await sleep(POLL_MS + this.#restMs);
        }
      } catch (error) {
        cause = error.message;
      }
      this.#socket?.close();
      this.#page.lost(cause);
      await sleep(RETRY_MS);
    }
  }

  close() {
    this.#closed = true;
  }

  get(path) {
    return call(`${this.#base}api/${path}`);
  }

  ask(again = false) {
    if (this.#socket?.readyState === WebSocket.OPEN) {
      this.#socket.send(JSON.stringify({ layers: this.#page.layers(), again }));
    }
  }

  // Changes go one at a time. One that still waits gives way to the next with the same `key`,
  // so that a dragged slider sends only its newest position.
  send(path, body, key) {
    if (key && this.#lastUnsent?.key === key) return Object.assign(this.#lastUnsent, { body }).answer;
    const change = (this.#lastUnsent = { key, path, body });
    this.#unanswered.add(change);
    this.#sent += 1;
    change.answer = this.#sending.then(() => this.#post(change));
    this.#sending = change.answer.catch(() => {});
    return change.answer;
  }

  // The settings that are on their way to the server.
  get pendingSettings() {
    return Object.assign({}, ...[...this.#unanswered].filter(({ path }) => path === "settings").map(({ body }) => body));
  }

  async #post(change) {
    if (this.#lastUnsent === change) this.#lastUnsent = null;
    try {
      const status = await call(`${this.#base}api/${change.path}`, change.body);
      this.#page.status(status, this.#unanswered.size === 1);
    } finally {
      this.#unanswered.delete(change);
    }
  }

  // An answer that a change has overtaken would show the old value for a moment.
  async #poll() {
    const [sent, wasIdle] = [this.#sent, !this.#unanswered.size];
    const status = await this.get("status");
    if (wasIdle && sent === this.#sent) this.#page.status(status, true);
  }

  #open() {
    const address = new URL(`${this.#base}api/view`, location.href);
    address.protocol = address.protocol.replace("http", "ws");
    this.#socket = Object.assign(new WebSocket(address), {
      binaryType: "arraybuffer",
      onopen: () => this.ask(),
      onmessage: ({ data }) => {
        this.#drawing = this.#drawing.then(() => this.#show(data)).catch(console.error);
      },
    });
  }

  // A hidden tab gets no animation frames, so it stops asking for scenes.
  async #show(buffer) {
    const reading = readScene(buffer);
    await new Promise(requestAnimationFrame);
    if (this.#restMs) setTimeout(() => this.ask(), this.#restMs);
    else this.ask();
    this.#page.scene(await reading);
  }
}
