// What the browser tests share: Chromium, dumps, servers, and ways to read a page.
// .ci/checks/html.sh runs the tests; SCREENSHOTS names a folder to save pictures in.
import assert from "node:assert/strict";
import { Buffer } from "node:buffer";
import { spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, readFileSync, rmSync, statSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { env } from "node:process";
import { after } from "node:test";

const { chromium } = createRequire(import.meta.url)("playwright-core");
const quiet = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"];
const browser = await chromium.launch({ executablePath: env.CHROMIUM, args: quiet });
export const folder = mkdtempSync(join(tmpdir(), "keyward-html-"));
after(async () => {
  await browser.close();
  rmSync(folder, { recursive: true });
});

export const MALL = ["examples/mall/dump.rdb", "-s", "examples/mall/keyward.toml"];
export const SAVED_AT = 1800000000;
let files = 0;

/** A new file with this content. */
export function file(ending, content) {
  const path = join(folder, `${files++}.${ending}`);
  writeFileSync(path, content);
  return path;
}

/** A dump of short strings, from pairs of a name and the seconds that it has left. */
export function dump(keys, savedAt = SAVED_AT) {
  const text = (bytes) => Buffer.concat([Buffer.from([0x40 | (bytes.length >> 8), bytes.length & 255]), bytes]);
  const records = keys.map(([name, seconds, value = "x"]) => {
    const expiry = Buffer.alloc(seconds ? 9 : 0, 0xfc);
    if (seconds) expiry.writeBigInt64LE(BigInt((savedAt + seconds) * 1000), 1);
    return Buffer.concat([expiry, Buffer.from([0]), text(Buffer.from(name, "latin1")), text(Buffer.from(value))]);
  });
  const head = Buffer.from(`REDIS0009\xfa\x05ctime\x0a${savedAt}`, "latin1");
  return file("rdb", Buffer.concat([head, ...records, Buffer.from([0xff]), Buffer.alloc(8)]));
}

/** So many keys, from a function of their number. */
export const many = (length, key) => Array.from({ length }, (_, id) => key(id));

/** Audits into a new file with this ending, and returns its path. An incomplete audit writes one too, and says why. */
export function audit(ending, args) {
  const path = join(folder, `${files++}.${ending}`);
  const { stderr } = spawnSync(env.KEYWARD, ["audit", ...args, "-o", path], { encoding: "utf8" });
  assert.match(stderr, /^(error: incomplete: .*missing\.rdb.*\n)?$/);
  return path;
}

export const readJson = (path) => JSON.parse(readFileSync(path, "utf8"));

/** A tab that fails the test on any script error or dialog, and on any request that is not to `origin`. */
export async function newPage(context, origin, options = {}) {
  const page = await browser.newPage({ viewport: { width: 1200, height: 900 }, ...options });
  const faults = [];
  page.on("request", (request) => request.url().startsWith(origin) || faults.push(request.url()));
  // A served page may load before the first audit, and asks for its status while the server is gone.
  page.on("console", (message) => message.text().startsWith("Failed to load resource") || faults.push(message.text()));
  page.on("pageerror", (error) => faults.push(error.stack));
  page.on("dialog", (dialog) => faults.push(dialog.message()) && dialog.dismiss());
  context.after(async () => {
    if (env.SCREENSHOTS) await page.screenshot({ path: join(env.SCREENSHOTS, `${context.name}.png`), fullPage: true });
    await page.close();
    assert.deepEqual(faults, []);
  });
  await page.goto(origin);
  return page;
}

/** Audits once, and opens the page that is made from that JSON report. */
export async function open(context, args, { extra = [], ...options } = {}) {
  const json = audit("json", args);
  const html = audit("html", [json, ...extra]);
  return { page: await newPage(context, `file://${html}`, options), bytes: statSync(html).size, json, report: readJson(json) };
}

/** A table's rows, as objects by column title. A cell gives its exact figure if it has one, or else its first line. */
export function rowsOf(page, table, asText = false) {
  const read = (rows, asText) =>
    rows.map((row) => {
      const value = (cell) => (!asText && cell.querySelector("data") ? Number(cell.querySelector("data").value) : cell.innerText.split("\n")[0]);
      return Object.fromEntries([...row.cells].map((cell) => [cell.dataset.title, value(cell)]));
    });
  return page.locator(`[data-table="${table}"] tbody tr`).evaluateAll(read, asText);
}

/** Asserts that these columns of a table hold what the functions give for the entries, in any order of rows. */
export async function assertTable(page, table, entries, columns) {
  const shown = (await rowsOf(page, table)).map((row) => JSON.stringify(Object.keys(columns).map((title) => row[title])));
  const expected = entries.map((entry) => JSON.stringify(Object.values(columns).map((value) => value(entry) ?? "unknown")));
  assert.ok(expected.length > 0, table);
  assert.deepEqual(shown.sort(), expected.sort());
}

/** Starts a program that ends with the test, and waits for output that matches. Gives the match, and a way to stop it. */
export async function start(context, program, args, ready) {
  const child = spawn(program, args, { stdio: ["ignore", "pipe", "ignore"] });
  const exited = once(child, "exit");
  const stop = () => (child.kill(), exited);
  context.after(stop);
  let output = "";
  const match = await new Promise((resolve, reject) => {
    child.stdout.on("data", (chunk) => ready.test((output += chunk)) && resolve(output.match(ready)));
    exited.then(() => reject(new Error(output)));
  });
  return { match, stop };
}

/** A server that holds a dump's keys, on the socket of this name. */
export async function startRedis(context, name, dumpPath) {
  const socket = join(folder, `${name}.sock`);
  const args = ["--port", "0", "--unixsocket", socket, "--save", "", "--maxmemory", "64mb", "--dir", folder, "--dbfilename", dumpPath.split("/").pop()];
  return { url: `unix://${socket}`, ...(await start(context, "redis-server", args, /ready to accept/i)) };
}
