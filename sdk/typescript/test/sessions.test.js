// Sessions and their files, on the real server's gVisor.

import assert from "node:assert/strict";
import fs from "node:fs/promises";
import { Readable } from "node:stream";
import { buffer } from "node:stream/consumers";
import { after, test } from "node:test";

import { Client } from "rung-client";

const LOOP = "import time\nprint('looping', flush=True)\nwhile True: time.sleep(0.05)";
const NOT_FOUND = { code: "not_found" };

const user = "Zoë & 李";
const client = new Client();
const session = await client.createSession({ user, metadata: { chat: "1" }, limits: { workspace_mb: 16 } });
const { files } = session;
after(() => session.end());

test("it is found again by its user", async () => {
  await session.run("found = 1");
  const again = await client.getSession(session.id, { user });
  assert.equal((await again.run("print(found)")).stdout, "1\n");
  assert.deepEqual([again.info.tier, again.info.metadata], ["gvisor", { chat: "1" }]);
  assert.equal((await again.update({ idle_timeout_ms: 7_200_000 })).idle_timeout_ms, 7_200_000);
  assert.deepEqual((await client.listSessions({ user })).sessions.map(({ id }) => id), [session.id]);
  assert.deepEqual(await client.listSessions({ user: "another" }), { sessions: [], unreachable: [] });
  await assert.rejects(client.getSession(session.id, { user: "another" }), NOT_FOUND);
  await assert.rejects((await client.getSession(session.id)).run("1"), NOT_FOUND);
});

test("pause and fork", async () => {
  await session.run("n = 1");
  assert.equal((await session.pause()).state, "paused");
  const [first, second] = await session.fork(2);
  assert.equal(first.info.forked_from, session.id);
  assert.equal((await first.run("n += 1; print(n)")).stdout, "2\n");
  await second.end();
  for (const fork of [first, second]) await fork[Symbol.asyncDispose]();
  await assert.rejects(first.refresh(), NOT_FOUND);
  assert.equal((await session.resume()).state, "running");
  assert.equal((await session.run("print(n)")).stdout, "1\n");
});

test("an interrupt ends a stream", async () => {
  let event;
  for await (event of session.stream(LOOP)) if (event.kind === "stdout") await session.interrupt();
  assert.equal(event.reply.status, "cancelled");
});

test("leaving a stream cancels its run, as a signal does", async () => {
  const limits = { timeout_ms: 600_000 };
  for await (const { kind } of session.stream(LOOP, { limits })) if (kind === "stdout") break;
  const stop = new AbortController();
  await assert.rejects(async () => {
    for await (const { kind } of session.stream(LOOP, { limits, signal: stop.signal })) if (kind === "stdout") stop.abort(new Error("enough"));
  }, { message: "enough" });
  // This waits behind the loops, which would have ended by their timeouts only after ten minutes.
  assert.ok((await session.run("1")).usage.queue_ms < 500_000);
});

test("every kind of source", async () => {
  const data = Buffer.alloc(700_000, "é\0\xff7");
  const sources = [data, new Uint8Array(data).buffer, new Blob([data]), new Blob([data]).stream(), Readable.from([data.subarray(0, 5), "", data.subarray(5)])];
  for (const source of sources) {
    assert.equal((await files.write("source", source)).size, data.length);
    assert.ok(data.equals(await buffer(await files.open("/workspace/source"))));
  }
  await (await files.open("source")).cancel();
  await files.write("source", "é");
  assert.deepEqual([...(await files.read("source"))], [0xc3, 0xa9]);
});

test("local files and names", async () => {
  const name = "数据 #1?%2F+😀.csv";
  for (const content of ["", "a,b\n".repeat(100_000)]) {
    await fs.writeFile(name, content);
    assert.equal((await files.upload(`./${name}`)).path, name);
    await files.download(name, "copy");
    assert.equal(await fs.readFile("copy", "utf8"), content);
  }
  assert.equal((await session.run(`print(len(open('${name}').read()))`)).stdout, "400000\n");
});

test("folders", async () => {
  assert.equal((await files.mkdir("top/empty")).type, "folder");
  await files.write("top/é/file", "");
  const listed = (await files.list("top", { depth: 2 })).files.map(({ path, type }) => `${type} ${path}`);
  assert.deepEqual(listed, ["folder top/empty", "folder top/é", "file top/é/file"]);
  assert.ok((await files.list()).files.some(({ path }) => path === "top"));
  await assert.rejects(files.read("top"), /is a folder/);
  await assert.rejects(files.write("top/", ""), /names a folder/);
  await assert.rejects(files.delete("top/../.."), /leaves the workspace/);
  await files.delete("top");
  await assert.rejects(files.read("top/é/file"), NOT_FOUND);
});

test("an upload that fails leaves nothing", async () => {
  async function* failing() {
    yield Buffer.alloc(300_000);
    throw new Error("the source failed");
  }
  async function* endless() {
    for (;;) yield Buffer.alloc(1 << 20);
  }
  await assert.rejects(files.write("failed", failing()), { name: "Error", message: "the source failed" });
  await assert.rejects(files.write("failed", endless()), { code: "workspace_full" });
  await assert.rejects(files.read("failed"), NOT_FOUND);
});
