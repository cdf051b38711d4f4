// Answers the cases on standard input; tests/codegen/builders.rs describes them.
import { readFileSync } from "node:fs";

import { type CalendarDate, Keys } from "./keys.js";

type Value = string | number | bigint | CalendarDate;
type Method = (...values: Value[]) => Result | undefined;
type Result = string | number | string[] | Record<string, Value>;

function text(word: string): string {
  return String.fromCodePoint(...word.split(",").filter(Boolean).map(Number));
}

function decode(word: string): Value {
  if (word.startsWith("@")) {
    const [year = 0, month = 0, day = 0] = word.slice(1).split("-").map(Number);
    return { year, month, day };
  }
  if (!word.startsWith("#")) return text(word);
  const digits = word.slice(1);
  return Number.isSafeInteger(Number(digits)) ? Number(digits) : BigInt(digits);
}

function hex(value: Value): string {
  if (typeof value === "object") {
    const date = new Date(Date.UTC(value.year, value.month - 1, value.day));
    return hex(date.toISOString().slice(0, 10));
  }
  return Buffer.from(String(value)).toString("hex");
}

function answer([action, name = "", env = "", ...words]: string[]): string {
  const keys = new Keys(text(env) || undefined);
  try {
    const method = Reflect.get(keys, name) as Method;
    const result = method.apply(keys, words.map(decode));
    if (result === undefined) return "refused";
    if (typeof result !== "object") {
      return action === "ttl" ? String(result) : hex(result);
    }
    return Object.values(result).map(hex).join(" ");
  } catch (error) {
    if (error instanceof RangeError) return "refused";
    throw error;
  }
}

const lines = readFileSync(0, "utf8").split("\n").filter(Boolean);
console.log(lines.map((line) => answer(line.split("\t"))).join("\n"));
