// The page: the lists of graphs and threads, and the view that the address names.

import { call, path, startRun } from "./api.js";
import { diagram } from "./diagram.js";
import { badge, betweenClicks, button, card, clock, fill, h, reason, report, sleep } from "./dom.js";
import { inputForm } from "./form.js";
import { threadView } from "./thread.js";

const PAGE = 30;
const STATUSES = ["all", "busy", "interrupted", "error", "idle"];

const main = h("main");
const graphs = h("div", { class: "graphs" });
const filters = h("div", { class: "filters", role: "group", "aria-label": "Status" });
const threads = h("div", { class: "threads" });
const offline = h("p", { class: "problem", role: "status" });
const query = { status: "all", offset: 0 };
let [listed, listings] = ["", 0];
let leaving = new AbortController();

/** @param {string[]} segments @param {...import("./dom.js").Child} children */
const link = (segments, ...children) => h("a", { href: `#${path(segments)}` }, ...children);

function markCurrent() {
  for (const anchor of document.querySelectorAll("nav a")) {
    anchor.setAttribute("aria-current", String(anchor.getAttribute("href") === location.hash));
  }
}

/** @param {Partial<typeof query>} change */
async function listThreads(change = {}) {
  const [{ status, offset }, turn] = [Object.assign(query, change), ++listings];
  const select = ["thread_id", "status", "updated_at", "metadata"];
  const search = { status: status === "all" ? null : status, offset, limit: PAGE + 1, sort_by: "updated_at", select };
  /** @type {import("./api.js").Thread[]} */
  const found = await call("threads/search", search);
  await betweenClicks();
  const key = JSON.stringify([query, found]);
  if (turn !== listings || key === listed) return;
  listed = key;
  [...filters.children].forEach((filter, index) =>
    filter.setAttribute("aria-pressed", String(STATUSES[index] === status)),
  );
  const rows = found.slice(0, PAGE).map((thread) => {
    const facts = [h("code", {}, thread.thread_id), h("small", {}, clock(thread.updated_at))];
    return link(
      ["thread", thread.thread_id],
      h("b", {}, String(thread.metadata.graph_id ?? "no graph")),
      badge(thread.status),
      ...facts,
    );
  });
  const newer = offset > 0 && button("Newer", () => listThreads({ offset: offset - PAGE }));
  const older = found.length > PAGE && button("Older", () => listThreads({ offset: offset + PAGE }));
  fill(
    threads,
    ...rows,
    rows.length === 0 && h("p", { class: "quiet" }, "No threads."),
    h("div", { class: "buttons" }, newer, older),
  );
  markCurrent();
}

/** @param {string} graph */
async function graphView(graph) {
  const [drawing, { input_schema: schema }] = await Promise.all([
    diagram(graph),
    call(path(["assistants", graph, "schemas"])),
  ]);
  const start = async (/** @type {object} */ input) => {
    // Made here and not by the server, so that a refused input leaves no empty thread.
    const thread = Array.from(crypto.getRandomValues(new Uint8Array(8)), (byte) =>
      byte.toString(16).padStart(2, "0"),
    ).join("");
    await startRun(thread, graph, { input });
    location.hash = path(["thread", thread]);
  };
  const bar = h("header", { class: "bar" }, h("h1", {}, graph), h("span", { class: "quiet" }, schema.description));
  return h(
    "div",
    { class: "start" },
    bar,
    card("Graph", drawing.element),
    card("Start a run", inputForm(schema, start)),
  );
}

async function route() {
  leaving.abort();
  const { signal } = (leaving = new AbortController());
  markCurrent();
  try {
    const [kind, name = ""] = location.hash.slice(1).split("/").map(decodeURIComponent);
    const view = await (kind === "thread"
      ? threadView(name, signal, () => void listThreads().catch(report))
      : graphView(name));
    if (!signal.aborted) fill(main, view);
  } catch (error) {
    if (!signal.aborted) fill(main, card("This cannot be shown", h("p", { class: "problem" }, reason(error))));
  }
}

async function start() {
  fill(filters, ...STATUSES.map((status) => button(status, () => listThreads({ status, offset: 0 }))));
  const title = h(
    "p",
    { class: "brand" },
    h("img", { src: new URL("icon.svg", import.meta.url).href, alt: "" }),
    "Pregel inspector",
  );
  document.body.append(
    h("nav", {}, title, offline, h("h2", {}, "Graphs"), graphs, h("h2", {}, "Threads"), filters, threads),
    main,
  );
  /** @type {{graph_id: string}[]} */
  const assistants = await call("assistants/search", {
    limit: await call("assistants/count", {}),
    select: ["graph_id"],
  });
  fill(graphs, ...assistants.map(({ graph_id: name }) => link(["graph", name], name)));
  if (!location.hash && assistants[0]) history.replaceState(null, "", `#${path(["graph", assistants[0].graph_id])}`);
  addEventListener("hashchange", route);
  void route();
  for (;;) {
    if (!document.hidden) {
      await listThreads().then(
        () => fill(offline),
        (error) => fill(offline, `The server cannot be reached: ${reason(error)}`),
      );
    }
    await sleep(3000);
  }
}

start().catch(report);
