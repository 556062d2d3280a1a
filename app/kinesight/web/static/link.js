// The connection: scenes over a WebSocket, one for each request, and status by polling.

import { toast } from "./dom.js";

const POLL_MS = 500;
const RETRY_MS = 1000;
const PATIENCE_MS = 5000;

const sleep = (ms) => new Promise((wake) => setTimeout(wake, ms));

async function call(path, body) {
  const response = await fetch(`api/${path}`, {
    signal: AbortSignal.timeout(PATIENCE_MS),
    ...(body && { method: "POST", body: JSON.stringify(body) }),
  });
  if (response.status === 401) location.reload(); // which brings the form for the token
  if (!response.ok) throw new Error(await response.text());
  return response.json();
}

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
  #socket;
  #drawing = Promise.resolve();
  #waiting = new Map();
  #sending = false;
  #changes = 0;

  constructor(page) {
    this.#page = page;
  }

  async run() {
    for (;;) {
      try {
        this.#page.greet(await call("page"));
        this.#open();
        while (this.#socket.readyState <= WebSocket.OPEN) {
          if (!document.hidden) await this.#poll();
          await sleep(POLL_MS);
        }
      } catch (error) {
        console.info("Connection lost:", error.message);
      }
      this.#socket?.close();
      this.#page.lost();
      await sleep(RETRY_MS);
    }
  }

  ask(again = false) {
    if (this.#socket?.readyState === WebSocket.OPEN) {
      this.#socket.send(JSON.stringify({ layers: this.#page.layers(), again }));
    }
  }

  // One request at a time, so that the last position of a dragged slider is the one that stays.
  async send(path, body) {
    this.#changes += 1;
    this.#waiting.set(path, { ...this.#waiting.get(path), ...body });
    if (this.#sending) return;
    this.#sending = true;
    for (const [next, merged] of this.#waiting) {
      this.#waiting.delete(next);
      try {
        const status = await call(next, merged);
        if (!this.#waiting.size) this.#page.status(status);
      } catch (error) {
        toast(error.message);
      }
    }
    this.#sending = false;
    this.#changes += 1;
  }

  async #poll() {
    const changes = this.#changes;
    const status = await call("status");
    if (changes === this.#changes && !this.#sending) this.#page.status(status);
  }

  #open() {
    const address = new URL("api/view", location.href);
    address.protocol = address.protocol.replace("http", "ws");
    this.#socket = Object.assign(new WebSocket(address), {
      binaryType: "arraybuffer",
      onopen: () => this.ask(),
      onmessage: ({ data }) => {
        this.#drawing = this.#drawing.then(() => this.#show(data)).catch(console.error);
      },
    });
  }

  // A hidden tab gets no animation frames, so it stops asking and costs the camera nothing.
  async #show(buffer) {
    const reading = readScene(buffer);
    await new Promise(requestAnimationFrame);
    this.ask();
    this.#page.scene(await reading);
  }
}
