// BullMQ with a real worker: results, failures, delays, priorities, flows, schedulers, limits and events.
const assert = require("node:assert");
const { setTimeout: sleep } = require("node:timers/promises");
const { FlowProducer, Queue, QueueEvents, Worker } = require("bullmq");

async function main() {
  const url = new URL(String(process.env.REDIS_URL));
  const connection = { host: url.hostname, port: Number(url.port), username: url.username, password: url.password };
  const queue = new Queue("mail", { connection });
  const events = new QueueEvents("mail", { connection });
  const flows = new FlowProducer({ connection });
  await events.waitUntilReady();

  await queue.pause();
  const jobs = [
    await queue.add("plain", {}),
    await queue.add("later", {}, { delay: 500 }),
    await queue.add("urgent", {}, { priority: 1, jobId: "order-7" }),
    await queue.add("once", {}, { deduplication: { id: "user:7" } }),
    (await flows.add({ name: "parent", queueName: "mail", children: [{ name: "child", queueName: "mail" }] })).job,
  ];
  const failing = await queue.add("failing", {}, { attempts: 2, backoff: 100 });
  await queue.upsertJobScheduler("nightly", { pattern: "0 3 * * *" });
  await queue.resume();

  /** @param {import("bullmq").Job} job */
  async function work(job) {
    await job.log("started");
    await job.updateProgress(50);
    await sleep(200);
    if (job.name === "failing") throw new Error("on purpose");
    return job.name;
  }
  const limiter = { max: 100, duration: 1000 };
  const worker = new Worker("mail", work, { connection, limiter, metrics: { maxDataPoints: 10 } });
  for (const job of jobs) assert.equal(await job.waitUntilFinished(events), job.name);
  await assert.rejects(failing.waitUntilFinished(events), /on purpose/);
  assert.deepEqual(await queue.getJobCounts("completed", "failed"), { completed: 6, failed: 1 });
  assert.equal((await queue.clean(0, 1, "completed")).length, 1);
  await Promise.all([worker, events, flows, queue].map((part) => part.close()));
}

main();
