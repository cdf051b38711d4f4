// express-session on connect-redis: a session is made, and found again by its cookie.
const assert = require("node:assert");
const { once } = require("node:events");
const { RedisStore } = require("connect-redis");
const express = require("express");
const session = require("express-session");
const { createClient } = require("redis");

async function main() {
  const client = await createClient({ url: process.env.REDIS_URL }).connect();
  const app = express();
  app.use(session({ store: new RedisStore({ client }), secret: "test", resave: false, saveUninitialized: true }));
  app.get("/", (request, response) => void response.send(request.sessionID));
  const server = app.listen(0, "127.0.0.1");
  await once(server, "listening");
  const { port } = /** @type {import("node:net").AddressInfo} */ (server.address());

  const first = await fetch(`http://127.0.0.1:${port}`);
  const id = await first.text();
  const cookie = String(first.headers.get("set-cookie")).split(";")[0];
  const second = await fetch(`http://127.0.0.1:${port}`, { headers: { cookie } });
  assert.equal(await second.text(), id);
  server.close();
  await client.close();
}

main();
