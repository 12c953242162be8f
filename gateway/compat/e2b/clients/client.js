"use strict";
// Drives the JavaScript SDK, set up only by its three variables, against a real server.

const assert = require("node:assert/strict");
const { Blob } = require("node:buffer");
const process = require("node:process");
const { before, test } = require("node:test");
const { CommandExitError, Sandbox, TimeoutError } = require("@e2b/code-interpreter");

// Without these the SDK would call E2B's own hosts.
for (const name of ["E2B_API_URL", "E2B_SANDBOX_URL"]) assert.match(process.env[name], /^http:\/\/127\.0\.0\.1:/);

// The SDK leaves a refused request's timer running, which would keep Node alive. Zero sets none.
const LONG = { timeoutMs: 3_600_000, requestTimeoutMs: 0 };
const metadata = { "a b&": "c=%41+é" };
let box;

before(async () => {
  box = await Sandbox.create({ ...LONG, metadata, envs: { MADE: "with" }, allowInternetAccess: false });
});

test("code streams, keeps state and fails", async () => {
  let heard = "";
  const onStdout = (message) => (heard += message.line);
  const ran = await box.runCode("x = 41\nprint('é😀' * 100_000)\nx + 1", { ...LONG, onStdout });
  assert.ok(heard === "é😀".repeat(100_000) + "\n");
  assert.deepEqual([ran.text, ran.executionCount, ran.error], ["42", 1, undefined]);
  assert.equal((await box.runCode("y", LONG)).error.name, "NameError");
  await assert.rejects(box.runCode("import time; time.sleep(1e6)", { ...LONG, timeoutMs: 100 }), TimeoutError);
  assert.equal((await box.runCode("x", LONG)).text, "41");
  await assert.rejects(box.runCode("1", { ...LONG, language: "cobol" }), /cobol.*python/);
});

test("contexts", async () => {
  const context = await box.createCodeContext({ language: "js", cwd: "/tmp" });
  assert.equal((await box.runCode("process.cwd() + process.env.MADE", { ...LONG, context })).text, "/tmpwith");
  assert.deepEqual((await box.listCodeContexts()).at(-1), { id: context.id, language: "javascript", cwd: "/tmp" });
  await box.restartCodeContext(context);
  await box.removeCodeContext(context);
  await assert.rejects(box.runCode("1", { ...LONG, context }), /no context/);
});

test("commands", async () => {
  const ran = await box.commands.run("echo $A $PWD", { ...LONG, envs: { A: "a" } });
  assert.equal(ran.stdout, "a /home/user\n");
  await assert.rejects(box.commands.run("exit 3", LONG), (e) => e instanceof CommandExitError && e.exitCode === 3);
  await assert.rejects(box.commands.run("sleep 1000000", { ...LONG, timeoutMs: 100 }), TimeoutError);

  const cat = await box.commands.run("cat", { ...LONG, background: true, stdin: true });
  assert.ok((await box.commands.list()).some((p) => p.pid === cat.pid));
  await box.commands.sendStdin(cat.pid, "typed");
  await box.commands.closeStdin(cat.pid);
  assert.equal((await cat.wait()).stdout, "typed");

  const sleeper = await box.commands.run("sleep 1000000", { ...LONG, background: true });
  await sleeper.disconnect();
  const again = await box.commands.connect(sleeper.pid, LONG);
  assert.equal(await again.kill(), true);
  await assert.rejects(again.wait(), CommandExitError);
});

test("files", async () => {
  const names = ['/home/user/d/"é"', "/tmp/b"];
  await box.files.write(names.map((path) => ({ path, data: path })));
  for (const name of names) assert.equal(await box.files.read(name), name);
  await box.files.write("d/streamed", new Blob(["x".repeat(1 << 20)]).stream(), { gzip: true });
  assert.equal((await box.files.getInfo("d/streamed")).size, 1 << 20);
  await box.files.write("d/empty", "");
  assert.equal(await box.files.read("d/empty"), "");
  assert.deepEqual([await box.files.makeDir("d/e"), await box.files.makeDir("d/e")], [true, false]);
  await box.files.rename("d/empty", "d/e/moved");
  await box.files.remove("d/streamed");
  const listed = await box.files.list("d", { depth: 2 });
  assert.deepEqual(
    listed.map((entry) => `${entry.type} ${entry.name}`),
    ['file "é"', "dir e", "file moved"],
  );
  assert.equal(await box.files.exists("d/streamed"), false);
  await assert.rejects(box.files.read("/etc/passwd"), /outside the workspace/);
});

test("what isn't supported says so", async () => {
  await assert.rejects(box.pty.create({ ...LONG, cols: 1, rows: 1, onData() {} }), /support PTYs/);
  await assert.rejects(
    box.files.watchDir(".", () => {}, LONG),
    /support watching/,
  );
  await assert.rejects(box.getMetrics(), /support metrics/);
  await assert.rejects(box.createSnapshot(), /support snapshots/);
});

test("pause, list, connect and kill", async () => {
  assert.deepEqual([await box.pause(), await box.pause(), await box.isRunning()], [true, false, false]);
  const listed = await Sandbox.list({ query: { metadata, state: ["paused"] }, requestTimeoutMs: 0 }).nextItems();
  assert.deepEqual(
    listed.map((item) => [item.sandboxId, item.metadata]),
    [[box.sandboxId, metadata]],
  );
  const again = await Sandbox.connect(box.sandboxId, LONG);
  assert.equal((await again.runCode("x", LONG)).text, "41");
  await again.setTimeout(2 * LONG.timeoutMs);
  assert.ok((await again.getInfo()).endAt > Date.now() + LONG.timeoutMs);
  assert.deepEqual([await again.kill(), await again.kill(), await again.isRunning()], [true, false, false]);
  await assert.rejects(again.runCode("1", LONG), TimeoutError);
});
