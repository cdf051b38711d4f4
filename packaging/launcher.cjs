#!/usr/bin/env node
// The `keyward` command of the npm package. It runs the binary, which is in a package of its own for each platform.
"use strict";

const { spawn } = require("node:child_process");

/** keyward's exit code for a job that could not be finished. Node's own 1 would read as "findings". */
const INCOMPLETE = 2;

/**
 * @param {string} message
 * @returns {never}
 */
function fail(message) {
  console.error(`error: ${message}`);
  process.exit(INCOMPLETE);
}

/** @returns {string} */
function findBinary() {
  const name = `keyward-redis-${process.platform}-${process.arch}`;
  try {
    return require.resolve(`${name}/keyward${process.platform === "win32" ? ".exe" : ""}`);
  } catch {
    return fail(`${name} is not installed. It is an optional dependency; on Linux it needs glibc`);
  }
}

// Ctrl-C reaches the binary from the terminal. Passing it on would make a second one, which quits without tidying up.
for (const signal of ["SIGINT", "SIGBREAK"]) process.on(signal, () => {});
process.on("SIGTERM", () => child.kill("SIGTERM"));

const child = spawn(findBinary(), process.argv.slice(2), { stdio: "inherit" });
child.on("error", (error) => fail(`can't start keyward: ${error.message}`));
child.on("exit", (code, signal) => (code === null ? fail(`keyward was ended by ${signal}`) : process.exit(code)));
