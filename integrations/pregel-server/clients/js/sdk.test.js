// The JavaScript SDK against the server.

import assert from "node:assert/strict";
import { once } from "node:events";
import { connect, createServer } from "node:net";
import { after, test } from "node:test";

import { Client } from "@langchain/langgraph-sdk";

import { serve } from "./server.js";

const server = await serve();
after(server.stop);
const client = new Client({ apiUrl: server.url, apiKey: null });
const newThread = async () => (await client.threads.create()).thread_id;

/** @template T @param {AsyncIterable<T>} stream */
async function all(stream) {
  const parts = [];
  for await (const part of stream) parts.push(part);
  return parts;
}

test("runs wait, stream and go on in the background", async () => {
  assert.deepEqual(await client.runs.wait(null, "doubler", { input: { a: "foo" } }), { b: "foofoo" });
  const thread = await newThread();
  let created;
  const options = { input: { a: "x" }, streamMode: ["values", "updates"], onRunCreated: (run) => (created = run) };
  const parts = await all(client.runs.stream(thread, "doubler", options));
  assert.deepEqual(
    parts.map((part) => part.event),
    ["metadata", "updates", "values", "end"],
  );
  assert.deepEqual(created, { thread_id: thread, run_id: parts[0].data.run_id });
  const run = await client.runs.create(thread, "doubler", { input: { a: "y" } });
  assert.deepEqual(await client.runs.join(thread, run.run_id), { b: "yy" });
});

test("a question is answered, and history forks", async () => {
  const thread = await newThread();
  const paused = await client.runs.wait(thread, "approval", { input: { order: "A7", amount: 120 } });
  assert.equal(paused.__interrupt__[0].value, "Refund $120 for A7?");
  // `useStream` resumes like this, with the checkpoint that it shows.
  const { checkpoint } = await client.threads.getState(thread);
  const resumed = await client.runs.wait(thread, "approval", { input: null, command: { resume: true }, checkpoint });
  assert.deepEqual(resumed, { outcome: "Refunded $120 for A7." });

  const history = await client.threads.getHistory(thread);
  assert.deepEqual(
    history.map((state) => state.next),
    [[], ["pay"], ["review"], ["__start__"]],
  );
  const before = { configurable: history[1].checkpoint };
  assert.deepEqual(await client.threads.getHistory(thread, { before }), history.slice(2));
  const fork = await client.threads.updateState(thread, { values: { amount: 20 }, checkpoint: history[2].checkpoint });
  const replayed = await client.runs.wait(thread, "approval", { checkpointId: fork.configurable.checkpoint_id });
  assert.deepEqual(replayed, { outcome: "Refunded $20 for A7." });
});

test("subgraph events name their namespace", async () => {
  const options = { input: { order: "B2", items: 1 }, streamMode: "updates", streamSubgraphs: true };
  const parts = await all(client.runs.stream(await newThread(), "returns", options));
  const inside = parts.filter((part) => part.event.startsWith("updates|refund:"));
  assert.deepEqual(
    inside.flatMap((part) => Object.keys(part.data)),
    ["review", "pay"],
  );
});

test("an agent's tokens add up to its answer", async () => {
  const thread = await newThread();
  const input = { messages: [{ type: "human", content: "How is it in Oslo?" }] };
  const parts = await all(client.runs.stream(thread, "agent", { input, streamMode: "messages-tuple" }));
  const answer = (await client.threads.getState(thread)).values.messages.at(-1);
  const chunks = parts.filter((part) => part.event === "messages" && part.data[0].id === answer.id);
  assert.equal(chunks.map((part) => part.data[0].content).join(""), answer.content);
  assert.equal(chunks[0].data[1].langgraph_node, "model");
});

test("a run is cancelled, or rolled back by the next", async () => {
  const [thread, input] = [await newThread(), { to: 1, pause_ms: 3_600_000 }];
  const run = await client.runs.create(thread, "counter", { input });
  await client.runs.cancel(thread, run.run_id, true);
  await client.runs.create(thread, "counter", { input });
  const last = await client.runs.wait(thread, "counter", { input: { to: 2 }, multitaskStrategy: "rollback" });
  assert.deepEqual(last, { count: 2 });
  assert.deepEqual(
    (await client.runs.list(thread)).map((it) => it.status),
    ["success", "interrupted"],
  );
});

test("a stream whose connection is cut reconnects without a gap", async (t) => {
  let cuts = 0;
  const proxy = createServer((near) => {
    const far = connect(Number(new URL(server.url).port), "127.0.0.1");
    let left = 1200;
    near.on("error", () => {}).pipe(far);
    far
      .on("error", () => {})
      .on("data", (chunk) => {
        near.write(chunk.subarray(0, left));
        if ((left -= chunk.length) > 0) return;
        cuts += 1;
        far.destroy();
        near.end();
      });
  }).listen(0, "127.0.0.1");
  await once(proxy, "listening");
  t.after(() => proxy.close());

  const through = new Client({ apiUrl: `http://127.0.0.1:${proxy.address().port}`, apiKey: null });
  const options = { input: { to: 60, pause_ms: 5 }, streamMode: "custom", reconnectDelayMs: () => 10 };
  const parts = await all(through.runs.stream(await newThread(), "counter", options));
  const counts = parts.filter((part) => part.event === "custom").map((part) => part.data);
  assert.deepEqual(
    counts,
    Array.from({ length: 60 }, (_, index) => index + 1),
  );
  assert.ok(cuts >= 2);
});

test("the store keeps items", async () => {
  await client.store.putItem(["users", "ada"], "tea", { cups: 3 });
  assert.deepEqual((await client.store.getItem(["users", "ada"], "tea")).value, { cups: 3 });
  assert.deepEqual((await client.store.listNamespaces()).namespaces, [["users", "ada"]]);
  await client.store.deleteItem(["users", "ada"], "tea");
  assert.equal(await client.store.getItem(["users", "ada"], "tea"), null);
});
