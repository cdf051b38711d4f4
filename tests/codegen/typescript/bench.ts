// For the benchmark: bench.js builder|plain ROUNDS KIND...
import { Keys } from "./mall.js";

const [mode, rounds, ...kinds] = process.argv.slice(2);
const keys = new Keys("staging");
const prefix = keys.envPrefix;
let total = 0;

function time<T>(
  kind: string,
  value: (n: number) => T,
  builder: (value: T) => string,
  plain: (value: T) => string,
): void {
  if (!kinds.includes(kind)) return;
  const values = Array.from({ length: 90 }, (_, n) => value(n + 10));
  const make = mode === "builder" ? builder : plain;
  for (let left = Number(rounds); left > 0; left--) {
    // A joined string is only put together when it is read, as a client does.
    for (const each of values) total += Buffer.byteLength(make(each));
  }
}

time(
  "int",
  (n) => 1_000_000 + n,
  (id) => keys.product(id),
  (id) => `${prefix}mall:cache:product:${String(id)}`,
);
time(
  "segment",
  (n) => `new-checkout-${String(n)}`,
  (name) => keys.switchKey(name),
  (name) => `${prefix}mall:switch:${name}`,
);
time(
  "phone",
  (n) => `+49151000000${String(n)}`,
  (phone) => keys.smsDaily(phone),
  (phone) => `${prefix}mall:limit:sms:${phone}:daily`,
);
time(
  "uuid",
  (n) => `3f2b8c1e-9a4d-4e7f-8b6a-0c5d1e2f3a${String(n)}`,
  (token) => keys.session(token),
  (token) => `${prefix}mall:session:token:${token}`,
);
console.log(total);
