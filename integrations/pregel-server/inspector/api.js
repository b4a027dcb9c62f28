// The server's protocol, as the inspector uses it.

import { dialog, form, h, sleep } from "./dom.js";

/** @typedef {Record<string, unknown>} Values */
/** @typedef {{checkpoint_ns: string, checkpoint_id: string | null}} Address */
/** @typedef {{id: string, value: unknown}} Interrupt */
/**
 * @typedef {object} Task
 * @property {string} id
 * @property {string} name
 * @property {string | null} error
 * @property {Values | null} result
 * @property {Interrupt[]} interrupts
 * @property {Address | null} checkpoint
 * @property {State | null} state
 */
/**
 * @typedef {object} State
 * @property {Values} values
 * @property {Task[]} tasks
 * @property {Interrupt[]} interrupts
 * @property {Address} checkpoint
 * @property {Address | null} parent_checkpoint
 * @property {{step: number, source: string, run_id?: string}} metadata
 * @property {string} created_at
 */
/** @typedef {{thread_id: string, status: string, updated_at: string, metadata: {graph_id?: string}}} Thread */
/** @typedef {{run_id: string, status: string, error: {message: string} | null}} Run */

const BASE = new URL("..", import.meta.url);
const TOKEN = `pregel token ${BASE}`;

/** @type {Promise<void> | undefined} */
let asking;

function askForToken() {
  asking ??= new Promise((resolve) => {
    const input = h("input", { type: "password", required: true, autocomplete: "off", pattern: "[!-~]+" });
    const save = () => {
      sessionStorage.setItem(TOKEN, input.value);
      box.close();
    };
    const box = dialog("This server needs a token", form("Connect", save, [h("label", {}, "Token", input)]));
    box.addEventListener("close", () => {
      asking = undefined;
      resolve();
    });
  });
  return asking;
}

/** Parses JSON and keeps every digit of a large integer, where the browser can. @param {string} text */
export function parse(text) {
  const raw = /** @type {{rawJSON?: (text: string) => unknown}} */ (/** @type {unknown} */ (JSON)).rawJSON;
  if (!raw || !/\d{16}/.test(text)) return JSON.parse(text);
  return JSON.parse(text, (_, value, /** @type {{source?: string}} */ { source = "" } = {}) =>
    /^-?\d{16,}$/.test(source) ? raw(source) : value,
  );
}

/**
 * @param {string[]} segments
 * @param {string} query
 */
export function path(segments, query = "") {
  return segments.map(encodeURIComponent).join("/") + query;
}

/** The nodes on the way to a subgraph, without their tasks. @param {string} namespace */
export function levels(namespace) {
  return namespace ? namespace.replace(/:[^|]*/g, "").split("|") : [];
}

/** The server answered, and said no. */
export class Refusal extends Error {}

/**
 * @param {string} where
 * @param {RequestInit & {headers?: Record<string, string>}} init
 * @returns {Promise<Response>}
 */
async function send(where, init) {
  const headers = { ...init.headers, "content-type": "application/json", "x-api-key": sessionStorage[TOKEN] ?? "" };
  const response = await fetch(new URL(where, BASE), { ...init, headers });
  if (response.status === 401) return askForToken().then(() => send(where, init));
  if (response.ok) return response;
  const refusal = await response.json().catch(() => ({ detail: `The server answered ${response.status}.` }));
  throw new Refusal(refusal.detail);
}

/**
 * A POST if there is a body, and otherwise a GET.
 * @param {string} where
 * @param {unknown} [body]
 * @returns {Promise<any>}
 */
export async function call(where, body) {
  const response = await send(where, body === undefined ? {} : { method: "POST", body: JSON.stringify(body) });
  return parse((await response.text()) || "null");
}

/**
 * Starts a run in the background, with the events that the inspector shows.
 * @param {string} thread
 * @param {string} graph
 * @param {object} request
 * @returns {Promise<Run>}
 */
export function startRun(thread, graph, request) {
  const options = { stream_mode: ["debug", "custom", "messages-tuple"], stream_subgraphs: true };
  const rules = { if_not_exists: "create", multitask_strategy: "reject" };
  return call(path(["threads", thread, "runs"]), { assistant_id: graph, ...options, ...rules, ...request });
}

/**
 * Reads a run's events to their end, and reconnects on the way. `EventSource` could not send the token.
 * @param {string} where
 * @param {AbortSignal} signal
 * @param {(name: string, data: any) => void} take
 */
export async function follow(where, signal, take) {
  let lastId = "";
  while (!signal.aborted) {
    try {
      const response = await send(where, { signal, headers: { "last-event-id": lastId } });
      const reader = response.body?.pipeThrough(new TextDecoderStream()).getReader();
      let unread = "";
      for (let chunk = await reader?.read(); chunk?.value; chunk = await reader?.read()) {
        const frames = (unread + chunk.value).split("\n\n");
        unread = frames.pop() ?? "";
        for (const lines of frames.map((frame) => frame.split("\n"))) {
          const field = (/** @type {string} */ name) => lines.find((line) => line.startsWith(name))?.slice(name.length);
          const name = field("event: ");
          lastId = field("id: ") ?? lastId;
          if (name) take(name, parse(field("data: ") ?? "null"));
          if (name === "end") return;
        }
      }
    } catch (error) {
      if (error instanceof Refusal) throw error;
    }
    await sleep(1000);
  }
}
