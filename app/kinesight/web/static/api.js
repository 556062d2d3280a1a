// Requests to the server. A failure is an Error whose message can be shown as it is.

import { sentence } from "./words.js";

const PATIENCE_MS = 10_000;
export const NOT_ANSWERING = "Kinesight is not answering.";

export const sleep = (ms) => new Promise((wake) => setTimeout(wake, ms));

export async function call(path, body, method = body ? "POST" : "GET") {
  let response, text;
  try {
    response = await fetch(path, { method, body: JSON.stringify(body), signal: AbortSignal.timeout(PATIENCE_MS) });
    text = await response.text();
  } catch (cause) {
    throw new Error(NOT_ANSWERING, { cause });
  }
  if (response.ok) return JSON.parse(text);
  if (response.status === 401) location.reload(); // which brings the form for the token
  const isOurs = response.headers.get("content-type")?.startsWith("text/plain"); // and not a proxy's
  throw new Error(isOurs ? sentence(text) : NOT_ANSWERING);
}
