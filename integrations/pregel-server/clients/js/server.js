// Starts a server program in a temporary folder.

import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";

/**
 * @param {string[]} command A program that prints "Serving on URL". The default is the `serve` example.
 * @param {Record<string, string>} env
 * @returns {Promise<{url: string, stop: () => Promise<void>}>}
 */
export async function serve([program, ...args] = [process.env.PREGEL_SERVE, "--port", "0"], env = {}) {
  const cwd = await mkdtemp(join(tmpdir(), "pregel-server-"));
  const child = spawn(program, args, { cwd, env: { ...process.env, ...env }, stdio: ["ignore", "pipe", "inherit"] });
  const exited = once(child, "exit");
  const url = await new Promise((resolve, reject) => {
    createInterface(child.stdout).on(
      "line",
      (line) => line.startsWith("Serving on ") && resolve(line.split(" ").pop()),
    );
    exited.then(() => reject(new Error(`${program} ended before it served`)), reject);
  });
  const stop = async () => {
    child.kill("SIGKILL");
    await exited;
    await rm(cwd, { recursive: true });
  };
  return { url, stop };
}
