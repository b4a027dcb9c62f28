// Loads each server in turn with the same clients, checks every answer, and prints runs per second.

import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { Agent, request } from "node:http";
import { json } from "node:stream/consumers";

import { serve } from "../clients/js/server.js";

const CLIENTS = 200;
const [WARM_UP_MS, MEASURED_MS] = [2000, 8000];

const reference = (/** @type {number} */ workers) => [
  process.execPath,
  `${import.meta.dirname}/reference.js`,
  `${workers}`,
];
const SERVERS = {
  "pregel-server": undefined,
  "reference, 10 workers": reference(10),
  "reference, 200 workers": reference(200),
};
const WORKLOADS = { "no thread": () => "/runs/wait", "a new thread": () => `/threads/${randomUUID()}/runs/wait` };

/** @param {string} url @param {() => string} path @param {number} ms */
async function runsPerSecond(url, path, ms) {
  const [agent, start] = [new Agent({ keepAlive: true }), performance.now()];
  const options = { agent, method: "POST", headers: { "content-type": "application/json" } };
  let runs = 0;
  const client = async () => {
    while (performance.now() < start + ms) {
      const a = `run ${runs++}`;
      const body = JSON.stringify({ assistant_id: "doubler", input: { a }, if_not_exists: "create" });
      const response = await new Promise((resolve, reject) =>
        request(url + path(), options, resolve)
          .on("error", reject)
          .end(body),
      );
      assert.equal((await json(response)).b, a + a);
    }
  };
  await Promise.all(Array.from({ length: CLIENTS }, client));
  agent.destroy();
  return (runs / ((performance.now() - start) / 1000)).toFixed(1);
}

for (const [workload, path] of Object.entries(WORKLOADS)) {
  for (const [name, command] of Object.entries(SERVERS)) {
    const server = await serve(command, { LOG_LEVEL: "error" });
    try {
      await runsPerSecond(server.url, path, WARM_UP_MS);
      console.log(`${workload}, ${name}: ${await runsPerSecond(server.url, path, MEASURED_MS)} runs/s`);
    } finally {
      await server.stop();
    }
  }
}
