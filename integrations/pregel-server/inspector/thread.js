// The view of one thread, which keeps itself up to date.

import { call, levels, path, startRun } from "./api.js";
import { detail, statusOf } from "./detail.js";
import { diagram } from "./diagram.js";
import { badge, betweenClicks, button, card, dialog, fill, form, h, json, report, sleep } from "./dom.js";
import { anyField, inputForm } from "./form.js";
import { Live } from "./live.js";
import { Timeline } from "./timeline.js";

/** @typedef {import("./api.js").State} State */
/** @typedef {import("./api.js").Run} Run */

/** The most questions that are shown at once. */
const QUESTIONS = 20;

/**
 * The status of each task's node, down through subgraphs.
 * @param {State | null | undefined} state
 * @param {string} prefix
 * @returns {[string, string][]}
 */
function statuses(state, prefix) {
  return (state?.tasks ?? []).flatMap((task) => [
    [prefix + task.name, statusOf(task)],
    ...statuses(task.state, `${prefix}${task.name}:`),
  ]);
}

/** @param {import("./api.js").Interrupt} interrupt @param {(request: object) => Promise<void>} run */
function question({ id, value }, run) {
  const answer = (/** @type {unknown} */ reply) =>
    run({ command: { resume: { [id]: reply === undefined ? "" : reply } } });
  const field = anyField("answer", "text");
  const shortcuts = [
    button("Yes", () => answer(true), { title: "true" }),
    button("No", () => answer(false), { title: "false" }),
  ];
  const asked = typeof value === "string" ? h("p", { class: "asked" }, value) : json(value);
  return form("Answer", () => answer(field.read()), [asked, field.element], shortcuts);
}

/**
 * @param {string} id
 * @param {AbortSignal} signal Aborted when the reader leaves.
 * @param {() => void} changed
 */
export async function threadView(id, signal, changed) {
  const at = (/** @type {string[]} */ ...rest) => path(["threads", id, ...rest]);
  /** @returns {Promise<import("./api.js").Thread | undefined>} */
  const find = async () =>
    (await call("threads/search", { ids: [id], select: ["status", "updated_at", "metadata"] }))[0];
  let thread = await find();
  const graph = thread?.metadata.graph_id;
  if (!graph)
    return card(`Thread ${id}`, h("p", { class: "quiet" }, thread ? "It has not run yet." : "It does not exist."));

  /** @type {State | undefined} */
  let head;
  let [shown, asked, details] = ["", "", 0];
  const drawing = await diagram(graph);
  const [bar, notices, chosen] = [
    h("header", { class: "bar" }),
    h("div", { class: "stack notices" }),
    h("div", { class: "stack" }),
  ];
  const isBusy = () => thread?.status === "busy";

  const light = () => {
    const prefix = levels(timeline.namespace)
      .map((node) => `${node}:`)
      .join("");
    const stored = timeline.isAtHead ? statuses(head, "") : statuses(timeline.selected, prefix);
    // A run that another client started may send no task events, and then its checkpoint says what is running.
    const guessed = stored.map(([node, status]) => [
      node,
      timeline.isAtHead && isBusy() && status !== "done" ? "busy" : status,
    ]);
    const running = [...live.running.values()].map(({ node }) => [node, "busy"]);
    drawing.light(new Map(/** @type {[string, string][]} */ (running.length ? running : guessed)));
  };

  const run = async (/** @type {object} */ request) => {
    live.follow((await startRun(id, graph, request)).run_id);
    await timeline.enter("");
    await refresh();
  };

  const showSelected = async () => {
    const [state, turn] = [timeline.selected, ++details];
    light();
    const enter = (/** @type {string} */ namespace) => timeline.enter(namespace).then(refresh);
    const context = { thread: id, graph, isBusy: isBusy(), timings: live.timings, run, enter };
    const view = state && (await detail(state, { ...context, length: timeline.lengthOf(state) }));
    await betweenClicks();
    if (turn === details) fill(chosen, view);
  };

  const newInput = async () => {
    const { input_schema: schema } = await call(path(["assistants", graph, "schemas"]));
    const box = dialog(
      "New input",
      inputForm(schema, (input) => run({ input }).then(() => box.close())),
    );
  };

  /** @param {Run[]} runs Newest first. */
  const draw = (runs) => {
    const open = runs.filter(({ status }) => status === "pending" || status === "running");
    const cancel = () =>
      Promise.all(open.map((it) => call(`${at("runs", it.run_id, "cancel")}?wait=1`, {}))).then(refresh);
    const interrupts = isBusy() ? [] : (head?.interrupts ?? []);
    const canGoOn = !isBusy() && interrupts.length === 0 && Boolean(head?.tasks.length);
    const failure = runs[0]?.status === "interrupted" ? undefined : runs[0]?.error?.message;
    const latest = open.at(-1) ?? runs[0];
    if (latest) live.follow(latest.run_id);
    // Redrawn only when they change, or they would lose what the reader is typing.
    const key = JSON.stringify([thread?.status, open.map((it) => it.run_id), canGoOn, failure, interrupts]);
    if (key === asked) return;
    asked = key;
    const buttons = [
      open.length > 0 && button("Cancel run", cancel),
      canGoOn && button("Continue", () => run({}), { class: "primary" }),
      button("New input", newInput, { disabled: isBusy() }),
    ];
    fill(
      bar,
      h("h1", {}, graph),
      badge(thread?.status ?? "deleted"),
      h("code", {}, id),
      h("div", { class: "buttons" }, ...buttons),
    );
    const questions = interrupts.slice(0, QUESTIONS).map((interrupt) => question(interrupt, run));
    fill(
      notices,
      failure && card("The last run failed", h("p", { class: "problem" }, failure)),
      questions.length > 0 && card("Waiting for an answer", ...questions),
    );
  };

  const update = async () => {
    thread = await find();
    /** @type {Run[]} */
    const runs = thread ? await call(`${at("runs")}?limit=64`) : [];
    const version = JSON.stringify([thread, runs[0]]);
    if (version === shown || signal.aborted) return;
    if (thread) {
      head = await call(`${at("state")}?subgraphs=true&select=tasks&select=interrupts`);
      await timeline.load();
    }
    await betweenClicks();
    draw(runs);
    shown = version;
    changed();
  };

  // One update at a time, so that an older answer never replaces a newer one.
  let updating = Promise.resolve();
  const refresh = () => (updating = updating.then(update, update));

  const timeline = new Timeline(id, showSelected);
  const live = new Live(id, light, () => signal.aborted || refresh().then(showSelected).catch(report));
  signal.addEventListener("abort", () => live.stop());
  await refresh();
  void (async () => {
    while (!signal.aborted) {
      await sleep(isBusy() ? 500 : 2000);
      // The thread list reports a server that cannot be reached.
      if (!document.hidden) await refresh().catch(() => {});
    }
  })();

  const columns = [
    h("div", { class: "stack side" }, card("Graph", drawing.element), live.element),
    timeline.element,
    h("div", { class: "stack side" }, notices, chosen),
  ];
  return h("div", { class: "thread" }, bar, ...columns);
}
