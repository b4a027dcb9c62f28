// The inspector in headless Chromium, whose path is in CHROMIUM. With SCREENSHOTS set, each view is saved there.

import assert from "node:assert/strict";
import { after, test } from "node:test";

import { Client } from "@langchain/langgraph-sdk";
import { chromium } from "playwright-core";

import { serve } from "./server.js";

/** @typedef {import("playwright-core").Page} Page */

const TOKEN = "a-token-for-these-tests";
const LAPTOP = { width: 1366, height: 768 };

const server = await serve(undefined, { PREGEL_TOKEN: TOKEN });
after(server.stop);
const browser = await chromium.launch({
  executablePath: process.env.CHROMIUM,
  args: ["--disable-gpu", "--disable-quic"],
});
after(() => browser.close());
const client = new Client({ apiUrl: server.url, apiKey: TOKEN });

/** A test on a new page, which fails if the page throws or asks another server. */
function onPage(
  /** @type {string} */ name,
  /** @type {string} */ hash,
  /** @type {(page: Page) => Promise<void>} */ steps,
) {
  test(name, async (t) => {
    const page = await browser.newPage({ viewport: LAPTOP });
    t.after(() => page.close());
    page.setDefaultTimeout(60_000);
    const faults = [];
    page.on("pageerror", (error) => faults.push(error));
    page.on("request", (request) => request.url().startsWith(server.url) || faults.push(request.url()));
    await page.goto(`${server.url}/#${hash}`);
    await page.getByLabel("Token", { exact: true }).fill(TOKEN);
    await click(page, "Connect");
    await steps(page);
    assert.deepEqual([...faults, ...(await page.locator(".toast").allTextContents())], []);
  });
}

/** @param {Page} page @param {string} name */
const click = (page, name) => page.getByRole("button", { name, exact: true }).click();
/** @param {Page} page @param {string} selector @param {string} [hasText] */
const see = (page, selector, hasText) => page.locator(selector, { hasText }).first().waitFor();
/** @param {Page} page @param {string} status */
const settled = (page, status) => see(page, ".bar .badge", status);

/** @param {Page} page @param {Record<string, string>} fields */
async function start(page, fields) {
  for (const [name, text] of Object.entries(fields)) await page.locator(`[name=${name}]`).fill(text);
  await click(page, "Run");
}

/** Checks that the view fits both widths. @param {Page} page @param {string} name */
async function look(page, name) {
  for (const size of [{ width: 390, height: 800 }, LAPTOP]) {
    await page.setViewportSize(size);
    assert.ok(await page.evaluate(() => document.documentElement.scrollWidth <= innerWidth), `${name} is too wide`);
    const folder = process.env.SCREENSHOTS;
    if (folder) await page.screenshot({ path: `${folder}/${name}-${size.width}.png`, fullPage: true });
  }
}

onPage("a run pauses, takes an answer, and is edited and replayed as a fork", "graph/approval", async (page) => {
  await see(page, "[data-node=review]");
  await look(page, "start");
  await start(page, { order: "A7", amount: "120" });
  await see(page, ".asked", "Refund $120 for A7?");
  await see(page, "[data-node=review][data-status=asked]");

  await page.locator("[name=answer]").fill("perhaps");
  await click(page, "Answer");
  await see(page, ".problem", "asked for a `bool`");
  await click(page, "Yes");
  await see(page, ".added", "Refunded $120 for A7.");
  await settled(page, "idle");

  await page.locator("[data-step='0']").click();
  await see(page, "h2", "Checkpoint at step 0");
  await click(page, "Edit state");
  await page.locator("dialog textarea").fill('{"order": "A7", "amount": "less"}');
  await click(page, "Save as a new checkpoint");
  await see(page, "dialog .problem", "field `amount`");
  await look(page, "edit");
  await page.locator("dialog textarea").fill('{"order": "A7", "amount": 20}');
  await click(page, "Save as a new checkpoint");
  await see(page, ".timeline .badge", "update");
  await click(page, "Continue");
  await see(page, ".added", "Refunded $20 for A7.");
  await settled(page, "idle");

  await page.locator("[data-step='0']").click();
  await see(page, "h2", "Checkpoint at step 0");
  await click(page, "Replay from here");
  await see(page, ".timeline .badge", "fork");
  await see(page, ".asked", "Refund $120 for A7?");
  await look(page, "forks");
});

onPage("a running node is lit, and its run can be cancelled", "graph/counter", async (page) => {
  await start(page, { to: "1", pause_ms: "3600000" });
  await see(page, "[data-node=tick][data-status=busy]");
  await click(page, "Cancel run");
  await settled(page, "interrupted");
  await click(page, "New input");
  await start(page, { to: "0" });
  await see(page, ".task .problem", "there is nothing to count");
  await click(page, "error");
  await page.locator(".threads a").nth(1).waitFor({ state: "detached" });
  await see(page, ".threads a .badge", "error");
  await look(page, "error");
});

onPage("an agent's tokens are shown, and markup stays text", "graph/agent", async (page) => {
  const markup = "<b id=made>bold</b>";
  await start(page, { messages: markup });
  await see(page, ".output p", "18 °C");
  await see(page, "dd", markup);
  await settled(page, "idle");
  assert.equal(await page.locator("#made").count(), 0);
  await look(page, "agent");
});

onPage("a subgraph's question and checkpoints can be reached", "graph/returns", async (page) => {
  await start(page, { order: "B2", items: "3" });
  await see(page, "[data-node='refund:review'][data-status=asked]");
  await look(page, "subgraph");
  await click(page, "Open subgraph");
  await see(page, ".timeline code", "review");
  await click(page, "No");
  await see(page, ".added", "Declined the refund for B2.");
});

onPage("a thread of 10,000 steps is shown a page at a time", "graph/weather", async (page) => {
  await see(page, "[data-node=respond]");
  await look(page, "channels");
  const options = { input: { to: 10_000 }, durability: "async", ifNotExists: "create" };
  assert.deepEqual(await client.runs.wait("long", "counter", options), { count: 10_000 });
  await page.locator(".threads a", { hasText: "long" }).click();
  await see(page, "[data-step='10000']");
  await click(page, "Older");
  await see(page, "[data-step='9950']");
  await page.getByLabel("Go to step").fill("77");
  await page.keyboard.press("Enter");
  await see(page, "h2", "Checkpoint at step 77");
  await see(page, ".added", "77");
  assert.ok((await page.locator("*").count()) < 1500);
  await look(page, "long");
});
