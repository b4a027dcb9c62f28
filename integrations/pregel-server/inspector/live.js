// What a run's events say while it goes on: its running tasks, their timings, and its tokens.

import { follow, levels, path } from "./api.js";
import { card, elapsed, fill, h, report } from "./dom.js";

/** How many lines of output, characters of a line and timings are kept. */
const LINES = 100;
const LINE_LENGTH = 20_000;
const TIMINGS = 50_000;

export class Live {
  /** The node and start of each running task. @type {Map<string, {node: string, since?: string}>} */
  running = new Map();
  /** Milliseconds, by task. @type {Map<string, number>} */
  timings = new Map();
  /** @type {Map<string, {source: string, text: string}>} */
  #lines = new Map();
  #output = h("div", { class: "output" });
  #count = 0;
  #isDirty = false;
  /** @type {{id: string, stop: AbortController} | undefined} */
  #run;
  element = card("Live output", this.#output);

  /**
   * @param {string} thread
   * @param {() => void} changed Called at most once a frame.
   * @param {() => void} ended
   */
  constructor(thread, changed, ended) {
    this.thread = thread;
    this.changed = changed;
    this.ended = ended;
    this.element.hidden = true;
  }

  /** Follows this run in place of the last one. @param {string} id */
  follow(id) {
    if (this.#run?.id === id) return;
    this.stop();
    this.#lines.clear();
    this.#run = { id, stop: new AbortController() };
    const where = path(["threads", this.thread, "runs", id, "stream"]);
    follow(where, this.#run.stop.signal, (name, data) => this.#take(name, data)).then(this.ended, report);
  }

  stop() {
    this.#run?.stop.abort();
    this.running.clear();
  }

  /** @param {string} name @param {any} data */
  #take(name, data) {
    const [mode, ...nodes] = levels(name);
    const prefix = nodes.map((node) => `${node}:`).join("");
    if (mode === "debug" && data.type !== "checkpoint") this.#task(prefix, data.payload, data.timestamp);
    else if (mode === "tasks") this.#task(prefix, data);
    else if (mode === "custom") this.#write(`event ${this.#count++}`, `${prefix}custom`, JSON.stringify(data));
    else if (mode === "messages") this.#message(prefix + data[1].langgraph_node, data[0]);
    else if (mode === "end" || mode === "gap") this.running.clear();
    if (!this.#isDirty) requestAnimationFrame(() => this.#draw());
    this.#isDirty = true;
  }

  /** @param {string} prefix @param {{id: string, name: string}} task @param {string} [time] */
  #task(prefix, task, time) {
    const since = this.running.get(task.id)?.since;
    if ("triggers" in task) this.running.set(task.id, { node: prefix + task.name, since: time });
    else this.running.delete(task.id);
    if (since && time) keep(this.timings.set(task.id, elapsed(since, time)), TIMINGS);
  }

  /** @param {string} source @param {any} message */
  #message(source, message) {
    const content = message?.content ?? message;
    /** @type {{name?: string, args?: string}[]} */
    const calls = message?.tool_call_chunks ?? [];
    const text = typeof content === "string" ? content : JSON.stringify(content);
    const key = `message ${message?.id ?? source}`;
    if (message?.type === "remove") this.#lines.delete(key);
    else
      this.#write(key, source, text + calls.map(({ name, args }) => (name ? `${name} ` : "") + (args ?? "")).join(""));
  }

  /** @param {string} key @param {string} source @param {string} more */
  #write(key, source, more) {
    const text = ((this.#lines.get(key)?.text ?? "") + more).slice(-LINE_LENGTH);
    keep(this.#lines.set(key, { source, text }), LINES);
  }

  #draw() {
    this.#isDirty = false;
    const output = this.#output;
    const isAtEnd = output.scrollHeight - output.scrollTop - output.clientHeight < 24;
    fill(
      output,
      ...[...this.#lines.values()].map(({ source, text }) => h("p", {}, h("code", {}, source), h("span", {}, text))),
    );
    this.element.hidden = this.#lines.size === 0;
    if (isAtEnd) output.scrollTop = output.scrollHeight;
    this.changed();
  }
}

/** Drops the oldest entry of a map that has just grown too large. @param {Map<string, unknown>} map @param {number} most */
function keep(map, most) {
  if (map.size > most) map.delete(map.keys().next().value ?? "");
}
