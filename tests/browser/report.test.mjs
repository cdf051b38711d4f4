// The HTML report in headless Chromium. .ci/checks/html.sh runs it; SCREENSHOTS names a folder to save pictures in.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { mkdtempSync, rmSync, statSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { env } from "node:process";
import { Buffer } from "node:buffer";
import { after, test } from "node:test";

const { chromium } = createRequire(import.meta.url)("playwright-core");
const quiet = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"];
const browser = await chromium.launch({ executablePath: env.CHROMIUM, args: quiet });
const folder = mkdtempSync(join(tmpdir(), "keyward-html-"));
after(async () => {
  await browser.close();
  rmSync(folder, { recursive: true });
});

const MALL = ["examples/mall/dump.rdb", "-s", "examples/mall/keyward.toml"];
const SAVED_AT = 1800000000;

/** A dump of short strings, from pairs of a name and the seconds that it has left. */
function dump(keys) {
  const text = (bytes) => Buffer.concat([Buffer.from([0x40 | (bytes.length >> 8), bytes.length & 255]), bytes]);
  const records = keys.map(([name, seconds]) => {
    const expiry = Buffer.alloc(seconds ? 9 : 0, 0xfc);
    if (seconds) expiry.writeBigInt64LE(BigInt((SAVED_AT + seconds) * 1000), 1);
    return Buffer.concat([expiry, Buffer.from([0]), text(Buffer.from(name, "latin1")), Buffer.from([1, 120])]);
  });
  const head = Buffer.from(`REDIS0009\xfa\x05ctime\x0a${SAVED_AT}`, "latin1");
  const path = join(folder, "dump.rdb");
  writeFileSync(path, Buffer.concat([head, ...records, Buffer.from([0xff]), Buffer.alloc(8)]));
  return path;
}

/** Opens an audit's page, and fails the test on any request, dialog or console error. */
async function open(context, audit, options = {}) {
  const file = join(folder, "report.html");
  execFileSync(env.KEYWARD, ["audit", ...audit, "--fail-on", "never", "-o", file]);
  const page = await browser.newPage({ viewport: { width: 1200, height: 900 }, ...options });
  const faults = [];
  page.on("request", (request) => request.url().endsWith("report.html") || faults.push(request.url()));
  page.on("console", (message) => faults.push(message.text()));
  page.on("pageerror", (error) => faults.push(error.message));
  page.on("dialog", (dialog) => faults.push(dialog.message()) && dialog.dismiss());
  context.after(() => assert.deepEqual(faults, []));
  await page.goto(`file://${file}`);
  if (env.SCREENSHOTS) await page.screenshot({ path: join(env.SCREENSHOTS, `${context.name}.png`), fullPage: true });
  return { page, bytes: statSync(file).size };
}

test("light", async (context) => {
  const { page } = await open(context, MALL);
  const firstFamily = () => page.locator("#family-table tbody strong").first().textContent();
  assert.equal(await firstFamily(), "cart");
  await page.locator("#family-table").getByRole("button", { name: "Keys" }).click();
  assert.equal(await firstFamily(), "product");
  await page.getByRole("searchbox").fill("ANALYTICS");
  assert.equal(await firstFamily(), "sales_rank");
  assert.equal(await page.locator("#forecast path.storm").count(), 1);
  assert.equal(await page.locator("#forecast-jittered path.storm").count(), 0);
  await page.locator("#treemap").getByRole("button", { name: "mall:cart" }).click();
  assert.match(await page.locator("#tree [aria-current=true]").textContent(), /^cart/);
  assert.equal(await page.locator("#forecast path.storm").count(), 0);
});

test("dark, by keyboard", async (context) => {
  const { page } = await open(context, [...MALL, "--baseline", "tests/fixtures/report-format-1.json"], { colorScheme: "dark" });
  const background = () => page.locator("body").evaluate((body) => body.ownerDocument.defaultView.getComputedStyle(body).backgroundColor);
  assert.equal(await background(), "rgb(17, 20, 24)");
  await page.locator("#theme").press("Enter");
  assert.equal(await background(), "rgb(246, 247, 249)");
  await page.locator("#tree button").first().focus();
  for (const key of ["Tab", "Tab", "Enter"]) await page.keyboard.press(key);
  assert.match(await page.locator("#crumbs").textContent(), /mall › cache:product/);
  await page.keyboard.press("Escape");
  assert.equal(await page.locator("#crumbs").textContent(), "All keys › mall");
  assert.match(await page.locator("#tree :focus").textContent(), /^mall/);
});

test("phone", async (context) => {
  const { page } = await open(context, MALL, { viewport: { width: 360, height: 740 } });
  assert.equal(await page.locator("html").evaluate((html) => html.scrollWidth), 360);
});

test("hostile names", async (context) => {
  const names = ["</script><img src=x onerror=alert(1)>", "<!--<script>", "=cmd()", "\x1b[2J", "bad:\xff\xfe", "/*DATA*/", "__proto__"];
  const { page } = await open(context, [dump(names.map((name) => [name, 0])), "--no-schema"]);
  assert.equal(await page.locator("img").count(), 0);
  assert.equal(await page.locator("#biggest-table code", { hasText: names[0] }).count(), 1);
});

test("no keys", async (context) => {
  const { page } = await open(context, [dump([]), "--no-schema"]);
  assert.match(await page.locator("#findings").textContent(), /No findings/);
});

test("2,000 families", async (context) => {
  const families = Array.from({ length: 2000 }, (_, index) => `shop:team${index % 40}:Thing${index}`);
  const schema = join(folder, "keyward.toml");
  const tables = families.map((name, index) => `keys.family_${index} = {pattern = '${name}:{id:int}', ttl = '9d', owner = 'team${index % 40}'}`);
  writeFileSync(schema, tables.join("\n"));
  const keys = families.flatMap((name) => Array.from({ length: 60 }, (_, id) => [`${name}:${id}`, id && Math.ceil(1.29 ** id)]));
  const { page, bytes } = await open(context, [dump(keys), "-s", schema]);
  assert.ok(bytes < 2_000_000, `${bytes} bytes`);
  await page.getByRole("searchbox").fill("family_1999");
  assert.equal(await page.locator("#family-table tbody tr").count(), 1);
});
