// The HTML report in headless Chromium: its figures, and working in it.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { env } from "node:process";
import { test } from "node:test";
import { MALL, SAVED_AT, assertTable, audit, dump, file, folder, many, newPage, open, readJson, rowsOf, start, startRedis } from "./support.mjs";

const SHOP = file("toml", ["cart", "page", "old", "job"].map((name, index) => `keys.${name} = {pattern = '${name}:{id:int}', ttl = '${["2d", "12h", "30m", "90s"][index]}', owner = '${name}-team'}`).join("\n"));
const SUMS = { Keys: (row) => row.keys, Memory: (row) => row.memory, "No TTL": (row) => row.no_ttl };
const column = async (page, table, title) => (await rowsOf(page, table)).map((row) => row[title]);
const sortBy = (page, table, title) => page.locator(`[data-table=${table}] th`).getByRole("button", { name: new RegExp(`^${title}`) }).click();
const waitForText = (page, selector, hasText) => page.locator(selector, { hasText }).waitFor({ timeout: 120_000 });

test("figures equal the JSON's, and read as in the text", async (context) => {
  const { page, report, json } = await open(context, [...MALL, "--by", "tenant"]);
  const families = report.families.filter((family) => family.keys > 0);
  await assertTable(page, "families", families, SUMS);
  await assertTable(page, "by-tenant", report.breakdown.rows, { tenant: (row) => row.value, ...SUMS });
  await assertTable(page, "biggest", report.biggest, { Key: (key) => key.key, Database: (key) => key.db, Length: (key) => key.len, Memory: (key) => key.memory });
  await assertTable(page, "storms", families.flatMap((family) => family.storms), { Keys: (storm) => storm.keys, "Refills a second": (storm) => storm.peak_per_second });
  const cards = await page.locator("#figures strong").allTextContents();
  const text = readFileSync(audit("txt", [...MALL, "--all"]), "utf8");
  assert.ok(text.includes(`${cards[0]} keys, ${cards[1]} (estimate)`) && text.includes(cards[3]));
  for (const row of await rowsOf(page, "families", true)) {
    assert.match(text, new RegExp(` ${[row.Keys, row.Memory, row.Share, row["No TTL"], row["Time left"]].join(" +")}\n`));
  }
  assert.ok(text.includes((await column(page, "storms", "When"))[0].replace(", ", " (")));
  assert.ok(readFileSync(audit("txt", [json]), "utf8").includes(await page.locator("#account-body p").first().textContent()));
});

test("sizes round as in the text", async (context) => {
  const report = readJson(audit("json", MALL));
  const sizes = [1280, 1792, 102_348, 102_349, 102_912, 1_048_575, 5 << 18];
  report.biggest = sizes.map((memory) => ({ ...report.biggest[0], memory }));
  const { page, json } = await open(context, [file("json", JSON.stringify(report))]);
  const lines = readFileSync(audit("txt", [json, "--all"]), "utf8").split("BIGGEST KEYS")[1].split("\n").slice(1, 1 + sizes.length);
  assert.deepEqual((await rowsOf(page, "biggest", true)).map((row) => row.Memory), lines.map((line) => line.split(/ {2,}/).pop()));
});

test("a search narrows every list, and finds a real key's family", async (context) => {
  const { page, report } = await open(context, MALL);
  await page.getByRole("searchbox").fill("CHECKOUT");
  const own = report.families.filter((family) => family.owner === "checkout" && family.keys > 0).map((family) => family.name);
  assert.deepEqual(await column(page, "families", "Family"), own);
  assert.equal(await page.locator("#finding-list details").count(), report.findings.filter((finding) => finding.owner === "checkout").length);
  assert.equal((await rowsOf(page, "biggest")).length, report.biggest.filter((key) => own.includes(key.family)).length);
  for (const [key, family] of [["mall:cart:user:31337", "cart"], ["prod:mall:cache:product:77777", "product"]]) {
    await page.getByRole("searchbox").fill(key);
    assert.deepEqual(await column(page, "families", "Family"), [family]);
  }
  await page.getByRole("searchbox").fill("nothing here");
  for (const panel of ["#findings", "#families", "#biggest"]) assert.match(await page.locator(panel).textContent(), /matches “nothing here”/);
});

test("a link and the Back button bring back the view", async (context) => {
  const { page } = await open(context, MALL);
  const seen = async (tab) => [await tab.getByRole("searchbox").inputValue(), await column(tab, "families", "Family"), await tab.locator("#crumbs").textContent()];
  const views = [await seen(page)];
  const steps = [
    () => page.getByRole("searchbox").pressSequentially("mall"),
    () => sortBy(page, "families", "Keys"),
    () => page.locator("#treemap").getByRole("button", { name: "mall:cart" }).click(),
  ];
  for (const step of steps) {
    await step();
    assert.notDeepEqual(await seen(page), views.at(-1));
    views.push(await seen(page));
  }
  await page.getByRole("link", { name: "Families" }).click();
  const shared = await newPage(context, page.url().split("#")[0]);
  await shared.goto("about:blank");
  await shared.goto(page.url());
  assert.deepEqual(await seen(shared), views.pop());
  while (views.length > 0) {
    await page.goBack();
    assert.deepEqual(await seen(page), views.pop());
  }
});

test("dark, by keyboard", async (context) => {
  const { page } = await open(context, MALL, { colorScheme: "dark", permissions: ["clipboard-read"] });
  const press = async (...keys) => {
    for (const key of keys) await page.keyboard.press(key);
  };
  await press("Tab", "Enter", "ArrowDown");
  assert.deepEqual(await rowsOf(page, "selection"), [{ Family: "cart", Owner: "checkout", Keys: 201, Memory: 324016 }]);
  await press("ArrowDown", "ArrowRight", "ArrowRight", "ArrowLeft");
  assert.match(await page.locator("#tree :focus").textContent(), /^cache:product/);
  await press("Escape");
  assert.equal(await page.locator("#crumbs").textContent(), "All keys › mall");
  await press("Tab", "ArrowRight", "ArrowLeft", "Enter", "Tab", "Enter");
  assert.equal(await page.evaluate("navigator.clipboard.readText()"), "mall:cart:user:{uid:int}");
  const background = () => page.evaluate("getComputedStyle(document.body).backgroundColor");
  assert.equal(await background(), "rgb(17, 20, 24)");
  await page.locator("#theme").press("Enter");
  assert.equal(await background(), "rgb(246, 247, 249)");
});

test("phone", async (context) => {
  const { page } = await open(context, [...MALL, "--baseline", "tests/fixtures/report-format-1.json"], { viewport: { width: 390, height: 800 }, hasTouch: true });
  await page.locator("#treemap").getByRole("button", { name: "mall:cart" }).tap();
  assert.match(await page.locator("#selection").innerText(), /201 keys[^]*checkout/);
  const rightmost = await page.locator("td, th, svg, .copy").evaluateAll((all) => Math.max(...all.map((each) => each.getBoundingClientRect().right)));
  assert.ok(rightmost <= 390, `${rightmost}`);
  assert.equal(await page.evaluate("document.documentElement.scrollWidth"), 390);
});

test("print has everything, within the paper", async (context) => {
  const { page, report } = await open(context, [`new=${MALL[0]}`, "tests/fixtures/report-format-1.json", "--no-schema"]);
  assert.ok(report.findings.length > 9);
  // Printing lays the page out anew, with no chance for the script to redraw.
  await page.evaluate("dispatchEvent(new Event('beforeprint'))");
  await page.emulateMedia({ media: "print" });
  await page.locator("body").evaluate((body) => (body.style.width = "700px"));
  const shown = await page.locator("#findings").innerText();
  assert.equal(await page.locator("#finding-list details[open]").count(), report.findings.length);
  assert.ok(report.findings.every((finding) => shown.includes(finding.remedy)));
  assert.equal((await rowsOf(page, "families")).length, report.families.filter((family) => family.keys > 0).length);
  const overhang = await page.locator("td, svg, #treemap button").evaluateAll((all) => Math.max(...all.map((each) => each.getBoundingClientRect().right - each.ownerDocument.body.getBoundingClientRect().right)));
  assert.ok(overhang <= 0, `${overhang}`);
  assert.equal(await page.evaluate("getComputedStyle(document.querySelector('#treemap button')).printColorAdjust"), "exact");
});

test("a baseline puts the most growth in memory first, and unknown is not 0", async (context) => {
  const before = audit("json", [dump([["cart:1", 60], ["old:1", 60], ["stray", 0], ...many(500, (id) => [`page:${id}`, 60, "x".repeat(99)])]), "-s", SHOP]);
  const now = dump([["cart:1", 60, "x".repeat(16000)], ...many(510, (id) => [`page:${id}`, 60, "x".repeat(99)])]);
  const { page, report } = await open(context, [now, "-s", SHOP, "--baseline", before]);
  assert.deepEqual((await column(page, "families", "Family")).map((name) => name.split(" ")[0]), report.baseline.growth.map((growth) => growth.family));
  assert.equal((await column(page, "families", "Family"))[0], "cart");
  await assertTable(page, "families", report.baseline.growth, { Growth: (growth) => growth.memory, "Key growth": (growth) => growth.keys });
  const partial = await open(context, [now, join(folder, "missing.rdb"), "-s", SHOP, "--baseline", before]);
  assert.deepEqual(await column(partial.page, "families", "Growth"), ["unknown", "unknown"]);
});

test("every storm is listed, the next first, and TTLs sort by length", async (context) => {
  const bursts = many(12, (hour) => many(1100 + 100 * hour, (id) => [`page:${hour * 10000 + id}`, 1800 + 3600 * hour])).flat();
  const { page } = await open(context, [dump([...bursts, ["cart:1", 9], ["old:1", 9], ["job:1", 9]]), "-s", SHOP]);
  const storms = await rowsOf(page, "storms");
  assert.deepEqual([storms.length, storms[0].Keys, storms[0].When.split(",")[0]], [12, 1100, "in 30m"]);
  await sortBy(page, "families", "TTL policy");
  assert.deepEqual(await column(page, "families", "TTL policy"), ["1m30s", "30m", "12h", "2d"]);
});

test("a sample shows its margins", async (context) => {
  const keys = many(6000, (id) => [`${id % 3 ? "cart" : "page"}:${id}`, 0]);
  const { url } = await startRedis(context, "sampled", dump(keys));
  const { page, report, json } = await open(context, [url, "-s", SHOP, "--sample", "600"]);
  await assertTable(page, "families", report.families.filter((family) => family.keys > 0), SUMS);
  const text = readFileSync(audit("txt", [json]), "utf8").replace(/ +/g, " ");
  for (const row of await rowsOf(page, "families", true)) assert.ok(row.Keys.includes("±") && text.includes(`${row.Keys} ${row.Memory}`), text);
  assert.doesNotMatch(await page.locator("#figures").textContent(), /as the server counts/);
});

test("a fleet, its trends, advice and code lines", async (context) => {
  const history = join(folder, "history");
  const on = (day) => {
    const [eu, us] = [1, 3].map((scale) => dump([...many(20 + day * scale, (id) => [`cart:${id}`, 0]), [day < 8 ? "old:1" : "job:1", 60]], SAVED_AT + day * 86400));
    return [`eu=${eu}`, `us=${us}`, "-s", SHOP, "--history", history];
  };
  [0, 2, 4, 6].forEach((day) => audit("json", on(day)));
  const report = readJson(audit("json", [...on(9), `ap=${join(folder, "missing.rdb")}`]));
  report.families[0].written_at = ["src/Cart.java:63"];
  const change = { kind: "compress", family: "cart", owner: "cart-team", saves: 4096, in_total: true, settings: {}, how: "Compress <b>", command: "echo", cost: "CPU" };
  const advice = { format: 1, complete: true, sources: ["eu"], server: null, keys: 1, memory: 1, saves_together: 4096, advice: [change], values: [], left_out: [] };
  const { page } = await open(context, [file("json", JSON.stringify(report))], { extra: ["--advice", file("json", JSON.stringify(advice))] });
  const growthOf = (name) => report.history.instances.find((series) => series.name === name).memory_growth;
  await assertTable(page, "instances", report.instances, { Instance: (row) => row.name, Keys: (row) => row.totals?.keys, Memory: (row) => row.totals?.memory, Growth: (row) => growthOf(row.name) });
  assert.equal((await column(page, "instances", "Instance"))[0], "ap");
  const growth = { Memory: (series) => series.memory.at(-1), Growth: (series) => series.memory_growth, "Key growth": (series) => series.keys_growth };
  await assertTable(page, "trend-owner", report.history.owners, { Owner: (series) => series.name, ...growth });
  await assertTable(page, "trend-family", report.history.families, { Family: (series) => series.name, ...growth });
  await assertTable(page, "new", report.history.new, { "New family": (row) => row.family, Keys: (row) => row.keys, "First seen": (row) => row.at_ms });
  await assertTable(page, "vanished", report.history.vanished, { "Vanished family": (row) => row.family, Memory: (row) => row.memory });
  await assertTable(page, "advice", [change], { Family: (row) => row.family, Saves: (row) => row.saves });
  for (const panel of ["#findings", "#families"]) assert.match(await page.locator(panel).textContent(), /src\/Cart.java:63/);
  await page.locator("#fleet").getByRole("button", { name: "eu", exact: true }).click();
  await assertTable(page, "families", report.families.flatMap((family) => family.instances ?? []).filter((share) => share.instance === "eu"), SUMS);
  assert.equal(await page.locator("#finding-list details").count(), report.findings.filter((finding) => finding.instance === "eu").length);
  await page.goBack();
});

test("an open tab follows an outage and the recovery", async (context) => {
  const redis = await startRedis(context, "served", dump([["cart:1", 0]]));
  const serve = await start(context, env.KEYWARD, ["serve", redis.url, "-s", SHOP, "--listen", "0", "--interval", "1s", "--timeout", "2s"], /(http:\S+)\n/);
  const page = await newPage(context, serve.match[1], { viewport: { width: 1200, height: 500 } });
  await waitForText(page, "#age", /^Audited/);
  await page.getByRole("searchbox").fill("cart");
  await redis.stop();
  await waitForText(page, "#failure", "The last audit failed");
  await page.reload();
  await page.locator("footer").scrollIntoViewIfNeeded();
  assert.ok((await page.locator("#failure").boundingBox()).y >= 0);
  await page.locator("summary").first().click();
  await startRedis(context, "served", dump([["cart:1", 0], ["cart:2", 0]]));
  await waitForText(page, "#age", "Audits work again");
  assert.deepEqual([await column(page, "families", "Keys"), await page.locator("#failure").isVisible()], [[2], false]);
  assert.deepEqual([await page.getByRole("searchbox").inputValue(), await page.locator("details[open]").count()], ["cart", 1]);
  await serve.stop();
  await waitForText(page, "#failure", "does not answer");
});

test("hostile names", async (context) => {
  const names = ["</script><img src=x onerror=alert(1)>", "<!--<script>", "=cmd()", "\x1b[2J", "bad:\xff\xfe", "/*DATA*/", "__proto__"];
  const { page } = await open(context, [dump(names.map((name) => [name, 0])), "--no-schema"]);
  assert.equal(await page.locator("img").count(), 0);
  assert.equal(await page.locator("#biggest-table code", { hasText: names[0] }).count(), 1);
  await page.goto(`${page.url()}#q=<img src=x>&at=:nowhere&sort-families=-none&rows-findings=x`);
  assert.equal(await page.locator("img").count(), 0);
});

test("with no keys, each panel says so", async (context) => {
  const { page } = await open(context, [dump([]), "--no-schema"]);
  assert.match(await page.locator("#findings").textContent(), /No findings/);
  for (const panel of ["#keyspace", "#expiry", "#families", "#biggest"]) assert.match(await page.locator(panel).innerText(), /There are no keys/);
});

test("2,000 families, and no error is left out", async (context) => {
  const families = many(2000, (index) => `shop:team${index % 40}:Thing${index}`);
  const tables = families.map((name, index) => `keys.family_${index} = {pattern = '${name}:{id:int}', ttl = '9d', owner = 'team${index % 40}'}`);
  const keys = families.flatMap((name) => many(60, (id) => [`${name}:${id}`, id && Math.ceil(1.29 ** id)]));
  const { page, bytes, report } = await open(context, [dump(keys), "-s", file("toml", tables.join("\n"))]);
  assert.ok(bytes < 5_000_000, `${bytes} bytes`);
  await page.getByRole("searchbox").fill("error");
  const errors = report.findings.filter((finding) => finding.severity === "error").length;
  assert.ok(errors >= 2000 && (await page.locator("#matches").textContent()).includes(`${errors.toLocaleString("en")} findings`));
  await page.getByRole("searchbox").fill("family_1999");
  assert.equal((await rowsOf(page, "families")).length, 1);
});
