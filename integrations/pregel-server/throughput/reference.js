// Serves `doubler` with the reference server, on loopback. The argument is its number of workers.

import { startServer } from "@langchain/langgraph-api/server";

const graphs = { doubler: `${new URL("doubler.js", import.meta.url).pathname}:graph` };
const { host } = await startServer({ host: "127.0.0.1", port: 0, nWorkers: Number(process.argv[2]), cwd: ".", graphs });
console.log(`Serving on http://${host}`);
