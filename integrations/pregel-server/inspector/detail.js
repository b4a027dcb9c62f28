// One checkpoint: the tasks that start from it, what changed on the way to it, and its state.

import { call, levels, parse, path } from "./api.js";
import { badge, button, card, clock, dialog, duration, form, h, json } from "./dom.js";

/** @typedef {import("./api.js").State} State */
/** @typedef {import("./api.js").Task} Task */
/** @typedef {import("./api.js").Values} Values */
/**
 * @typedef {object} Context
 * @property {string} thread
 * @property {string} graph
 * @property {boolean} isBusy
 * @property {number | undefined} length How long the step took.
 * @property {Map<string, number>} timings
 * @property {(request: object) => Promise<void>} run
 * @property {(namespace: string) => Promise<void>} enter
 */

/** The most tasks of one step that are listed. */
const TASKS = 50;

/** @param {unknown} a @param {unknown} b */
const same = (a, b) => JSON.stringify(a) === JSON.stringify(b);

/** @param {[string, ...import("./dom.js").Child[]][]} rows @param {string} otherwise */
function table(rows, otherwise) {
  if (rows.length === 0) return h("p", { class: "quiet" }, otherwise);
  return h("dl", {}, ...rows.flatMap(([name, ...value]) => [h("dt", {}, name), h("dd", {}, ...value)]));
}

/** @param {Values} values @param {string} otherwise */
const valuesTable = (values, otherwise) =>
  table(
    Object.entries(values).map(([name, value]) => [name, json(value)]),
    otherwise,
  );

/** A list that only grew shows its new items. @param {Values} before @param {Values} after */
function changes(before, after) {
  const names = Object.keys({ ...before, ...after }).filter((name) => !same(before[name], after[name]));
  const side = (/** @type {string} */ kind, /** @type {unknown} */ value) =>
    value !== undefined && h("div", { class: kind }, json(value));
  return table(
    names.map((name) => {
      const [old, now] = [before[name], after[name]];
      const grew = Array.isArray(old) && Array.isArray(now) && same(old, now.slice(0, old.length));
      return grew ? [name, side("added", now.slice(old.length))] : [name, side("removed", old), side("added", now)];
    }),
    "Nothing changed.",
  );
}

/** @param {Task} task */
export function statusOf(task) {
  return task.result ? "done" : task.error ? "error" : task.interrupts.length ? "asked" : "pending";
}

/** @param {Task} task @param {Context} context */
function taskView(task, { timings, enter }) {
  const inner = task.checkpoint?.checkpoint_ns;
  const open = inner && button("Open subgraph", () => enter(inner));
  return h(
    "article",
    { class: "task" },
    h(
      "header",
      {},
      h("code", {}, task.name),
      badge(statusOf(task)),
      open,
      h("small", {}, duration(timings.get(task.id))),
    ),
    task.error && h("p", { class: "problem" }, task.error),
    ...task.interrupts.map(({ value }) => json(value)),
    task.result && valuesTable(task.result, "It wrote nothing."),
  );
}

/** Sends the channels that the reader changed, each as a whole value. @param {State} state @param {Context} context */
async function edit({ values, checkpoint }, { thread, graph, enter }) {
  const inner = levels(checkpoint.checkpoint_ns);
  const prefix = inner.map((node) => `${node}:`).join("");
  const [schemas, drawn] = await Promise.all([
    prefix
      ? call(path(["assistants", graph, "subgraphs", inner.join("|")])).then((all) => all[inner.join("|")])
      : call(path(["assistants", graph, "schemas"])),
    call(path(["assistants", graph, "graph"], `?xray=${inner.length}`)),
  ]);
  /** @type {Record<string, import("./form.js").Schema>} */
  const channels = schemas.update_schema.properties;
  const isReducer = (/** @type {string} */ name) => channels[name]?.anyOf?.some((it) => it.properties?.$overwrite);
  const nodes = /** @type {{id: string}[]} */ (drawn.nodes)
    .flatMap(({ id }) => (id.startsWith(prefix) ? [id.slice(prefix.length)] : []))
    .filter((name) => !name.includes(":") && name !== "__end__");
  const area = h("textarea", { rows: 12, spellcheck: "false" }, JSON.stringify(values, null, 2));
  const node = h(
    "select",
    {},
    h("option", { value: "" }, "the node that ran last"),
    ...nodes.map((name) => h("option", {}, name)),
  );
  const save = async () => {
    /** @type {Values} */
    const edited = parse(area.value);
    const removed = Object.keys(values).find((name) => !(name in edited));
    if (removed) throw new Error(`An edit cannot empty the channel ${removed}.`);
    const changed = Object.entries(edited).filter(([name, value]) => !same(value, values[name]));
    const update = Object.fromEntries(
      changed.map(([name, value]) => [name, isReducer(name) ? { $overwrite: value } : value]),
    );
    await call(path(["threads", thread, "state"]), { values: update, as_node: node.value || null, checkpoint });
    box.close();
    await enter(checkpoint.checkpoint_ns);
  };
  const fields = [h("label", {}, "State", area), h("label", {}, "As if written by", node)];
  const box = dialog("Edit state", form("Save as a new checkpoint", save, fields));
}

/** @param {State} listed A checkpoint without its values. @param {Context} context */
export async function detail(listed, context) {
  /** @type {(at: import("./api.js").Address | null) => Promise<Values>} */
  const valuesAt = async (checkpoint) =>
    checkpoint
      ? (await call(path(["threads", context.thread, "state", "checkpoint"]), { checkpoint, select: ["values"] }))
          .values
      : {};
  const { tasks, checkpoint, metadata } = listed;
  const [values, before] = await Promise.all([valuesAt(checkpoint), valuesAt(listed.parent_checkpoint)]);
  const disabled = context.isBusy;
  const facts = [
    metadata.source,
    clock(listed.created_at),
    context.length && `next step took ${duration(context.length)}`,
  ];
  return card(
    `Checkpoint at step ${metadata.step}`,
    h("p", { class: "quiet", title: checkpoint.checkpoint_id ?? "" }, facts.filter(Boolean).join(" · ")),
    h(
      "div",
      { class: "buttons" },
      button("Replay from here", () => context.run({ checkpoint }), { disabled: disabled || tasks.length === 0 }),
      button("Edit state", () => edit({ ...listed, values }, context), { disabled }),
    ),
    tasks.length > 0 && h("h3", {}, "Tasks from here"),
    ...tasks.slice(0, TASKS).map((task) => taskView(task, context)),
    ...tasks
      .slice(TASKS)
      .filter((task) => task.error)
      .slice(0, TASKS)
      .map((task) => taskView(task, context)),
    tasks.length > TASKS &&
      h("p", { class: "quiet" }, `Of ${tasks.length} tasks, these are the first and those that failed.`),
    h("h3", {}, "Changes since the checkpoint before"),
    changes(before, values),
    h("h3", {}, "State"),
    valuesTable(values, "Every channel is empty."),
  );
}
