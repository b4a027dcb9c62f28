// A thread's checkpoints, newest first, with its forks drawn beside them. It holds one page, however long the thread.

import { call, levels, path } from "./api.js";
import { badge, betweenClicks, button, card, duration, elapsed, fill, h, report, svg } from "./dom.js";

/** @typedef {import("./api.js").State} State */

const PAGE = 50;
const ROW = 36;
const LANE = 14;
const FIELDS = ["checkpoint", "parent_checkpoint", "metadata", "tasks", "created_at"];

/** @param {State} state */
const idOf = (state) => state.checkpoint.checkpoint_id;

/**
 * One small drawing for each row. A lane carries a line down to the checkpoint that it waits for.
 * @param {State[]} states
 */
function rails(states) {
  /** @type {(string | null | undefined)[]} */
  const lanes = [];
  const x = (/** @type {number} */ lane) => LANE * (lane + 0.7);
  const rows = states.map((state) => {
    const own = [lanes.indexOf(idOf(state)), lanes.indexOf(undefined), lanes.length].find((lane) => lane >= 0) ?? 0;
    let lines = "";
    lanes.forEach((awaited, lane) => {
      if (awaited === idOf(state)) {
        lines += `M${x(lane)} 0Q${x(lane)} ${ROW / 2} ${x(own)} ${ROW / 2}`;
        lanes[lane] = undefined;
      } else if (awaited) lines += `M${x(lane)} 0V${ROW}`;
    });
    lanes[own] = state.parent_checkpoint?.checkpoint_id;
    if (lanes[own]) lines += `M${x(own)} ${ROW / 2}V${ROW}`;
    return [svg("path", { d: lines }), svg("circle", { cx: x(own), cy: ROW / 2, r: 4 })];
  });
  return rows.map((parts) => svg("svg", { class: "rail", width: LANE * (lanes.length + 0.3), height: ROW }, ...parts));
}

/** The nodes of a step, each once. @param {State} state */
function summary({ tasks }) {
  const counts = new Map();
  for (const { name } of tasks) counts.set(name, (counts.get(name) ?? 0) + 1);
  const names = [...counts].map(([name, count]) => (count > 1 ? `${name} ×${count}` : name));
  return names.join(", ").replace("__start__", "start") || "end";
}

export class Timeline {
  /** @type {State[]} */
  states = [];
  /** The subgraph that is shown, or nothing for the root. */
  namespace = "";
  /** The checkpoint that the reader chose. Without one, the page's first counts. @type {string | null} */
  #chosen = null;
  /** Where each page after the first one starts. @type {object[]} */
  #pages = [];
  #loads = 0;
  #list = h("ol", { class: "timeline" });
  #place = h("p", { class: "place" });
  #newer = button("Newer", () => this.#turn(this.#pages.slice(0, -1)));
  #older = button("Older", () => this.#turn([...this.#pages, { before: this.states.at(-1)?.checkpoint }]));

  /**
   * @param {string} thread
   * @param {() => Promise<void>} selected
   */
  constructor(thread, selected) {
    this.thread = thread;
    this.onSelected = selected;
    const step = h("input", { type: "number", min: -1, placeholder: "Go to step", "aria-label": "Go to step" });
    step.addEventListener("change", () => step.value && this.#jump(step.valueAsNumber).catch(report));
    this.element = card(
      "Timeline",
      this.#place,
      this.#list,
      h("div", { class: "buttons" }, this.#newer, this.#older, step),
    );
  }

  get selected() {
    return this.states.find((state) => idOf(state) === this.#chosen) ?? this.states[0];
  }

  /** Whether it shows the thread as it is now. */
  get isAtHead() {
    return !this.namespace && this.#pages.length === 0 && this.selected === this.states[0];
  }

  /** How long the step after this checkpoint took, if one run made both of its ends. @param {State} state */
  lengthOf(state) {
    const child = this.states.findLast((other) => other.parent_checkpoint?.checkpoint_id === idOf(state));
    const isOneRun = child?.metadata.source === "loop" && child.metadata.run_id === state.metadata.run_id;
    return isOneRun ? elapsed(state.created_at, child.created_at) : undefined;
  }

  /** Shows the latest checkpoints of a subgraph, or of the root. @param {string} namespace */
  enter(namespace) {
    this.namespace = namespace;
    return this.#turn([]);
  }

  /** @param {object} query @returns {Promise<State[]>} */
  #history(query) {
    const body = { limit: PAGE, select: FIELDS, checkpoint: { checkpoint_ns: this.namespace }, ...query };
    return call(path(["threads", this.thread, "history"]), body);
  }

  /** @param {number} step */
  async #jump(step) {
    const [found] = await this.#history({ limit: 1, metadata: { step } });
    if (!found) throw new Error(`There is no step ${step}.`);
    await this.#turn([{ checkpoint: found.checkpoint }]);
  }

  /** @param {object[]} pages */
  async #turn(pages) {
    this.#pages = pages;
    this.#chosen = null;
    await this.load();
    this.#list.scrollTop = 0;
  }

  async load() {
    const load = ++this.#loads;
    const states = await this.#history(this.#pages.at(-1) ?? {});
    await betweenClicks();
    if (load !== this.#loads) return;
    this.states = states;
    this.#newer.disabled = this.#pages.length === 0;
    this.#older.disabled = states.length < PAGE || !states.at(-1)?.parent_checkpoint;
    const inside = levels(this.namespace).join(" › ");
    fill(
      this.#place,
      inside && h("span", {}, "Inside ", h("code", {}, inside)),
      inside && button("Leave", () => this.enter("")),
    );
    const drawings = rails(states);
    fill(this.#list, ...states.map((state, index) => h("li", {}, this.#row(state, drawings[index]))));
    await this.#choose(this.#chosen);
  }

  /** @param {string | null} id */
  #choose(id) {
    this.#chosen = id;
    this.#list.querySelectorAll("button").forEach((row, index) => {
      row.setAttribute("aria-current", String(this.states[index] === this.selected));
    });
    return this.onSelected();
  }

  /** @param {State} state @param {Element | undefined} rail */
  #row(state, rail) {
    const { step, source } = state.metadata;
    const has = (/** @type {(task: import("./api.js").Task) => unknown} */ test) => state.tasks.some(test);
    return fill(
      button("", () => this.#choose(idOf(state)), { "data-step": step }),
      rail,
      h("small", { class: "step" }, String(step)),
      h("code", {}, summary(state)),
      source !== "loop" && badge(source),
      has((task) => task.error) && badge("error"),
      has((task) => task.interrupts.length) && badge("asked"),
      h("small", { class: "length" }, duration(this.lengthOf(state))),
    );
  }
}
