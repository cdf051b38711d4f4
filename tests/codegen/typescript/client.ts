import { Redis } from "ioredis";

import { Keys } from "./mall.js";

const client = new Redis(Number(process.argv[2]), "127.0.0.1");
const keys = new Keys("staging");
await client.set(keys.product(2), "{}", "PX", keys.productTtlMs());
await client.set(keys.smsDaily("+4915100002"), 1, "PX", keys.smsDailyTtlMs());
await client.hset(keys.cart(2), "sku", 2);
await client.pexpire(keys.cart(2), keys.cartTtlMs());
await client.quit();
