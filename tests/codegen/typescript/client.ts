import { Redis } from "ioredis";

import { Keys } from "./mall.js";
import { Keys as ShortKeys } from "./short.js";

const client = new Redis(Number(process.argv[2]), "127.0.0.1");
const keys = new Keys("staging");
await client.set(keys.product(2), "{}", "PX", keys.productTtlMs());
await client.set(keys.smsDaily("+4915100002"), 1, "PX", keys.smsDailyTtlMs());
await client.quit();

const short = new ShortKeys("staging");
const prefixed = client.duplicate({ keyPrefix: short.clientPrefix() });
await prefixed.hset(short.cart(2), "sku", 2);
await prefixed.pexpire(short.cart(2), short.cartTtlMs());
const [found = ""] = await prefixed.keys(short.cartScanPattern());
if (short.parseCart(found) === undefined) throw new Error(found);
await prefixed.quit();
