// Runs, against the real server. sdk_test.go starts it.

import assert from "node:assert/strict";
import { test } from "node:test";
import timers from "node:timers/promises";

import { APIError, Client } from "rung-client";

const client = new Client();

test("a run takes and gives everything", async () => {
  const code = `import os, sys
print(input(), sys.argv[1], os.environ['A'], open('é.txt').read())
open('out.bin', 'wb').write(open('in.bin', 'rb').read()[::-1])`;
  const files = [{ path: "in.bin", content: new Uint8Array([0, 255]) }, { path: "é.txt", content: "😀", read_only: true }];
  const reply = await client.run(code, { stdin: "in", args: ["arg"], env: { A: "env" }, files, tier: "wasm" });
  assert.deepEqual([reply.status, reply.tier, reply.stdout, reply.results], ["ok", "wasm", "in arg env 😀\n", [{ "text/plain": "2" }]]);
  assert.deepEqual(reply.files.map((file) => [file.path, ...Buffer.from(file.content, file.encoding)]), [["out.bin", 255, 0]]);
});

test("a program that fails is a reply", async () => {
  const reply = await client.run("null.x", { language: "typescript" });
  assert.deepEqual([reply.status, reply.exception.name], ["error", "TypeError"]);
});

test("a batch gives each run its reply or its error", async () => {
  const runs = [{ stdin: "é" }, { stdin: "b", files: [{ path: "f", content: new Uint8Array([255]) }] }, { code: "" }];
  const base = { code: "print(input(), open('f', 'rb').read())", files: [{ path: "f", content: new Uint8Array([0]) }] };
  const got = [];
  for await (const { index, reply, error } of client.batch(runs, { ...base, tier: "wasm", concurrency: 2 })) got[index] = error?.code ?? reply.stdout;
  assert.deepEqual(got, ["é b'\\x00'\n", "b b'\\xff'\n", "invalid_request"]);
  assert.equal((await client.batch([]).next()).done, true);
  await assert.rejects(client.batch([{ cod: "1" }]).next(), /runs\[0\]\.cod: unknown/);
});

test("a silent run outlasts the timeout of idle connections", async () => {
  assert.equal((await client.run("sleep 4.5", { language: "bash" })).status, "ok");
});

test("explain follows the pin and the risk", async () => {
  assert.equal((await client.explain("1")).tier, "wasm");
  const { tier, route } = await client.explain("1", { tier: "gvisor", risk: { author: "model" } });
  assert.deepEqual([tier, route.score], ["gvisor", 30]);
});

test("a stream through a proxy with TLS", async () => {
  const events = [];
  const code = "import sys\nprint('é' * 200_000)\nprint('b', file=sys.stderr)\n7";
  for await (const event of new Client({ url: process.env.TLS_URL }).stream(code)) events.push(event);
  const text = (kind) => events.flatMap((event) => (event.kind === kind ? [event.text] : [])).join("");
  assert.deepEqual([events[0].kind, events[0].tier, events.at(-1).kind, events.at(-1).reply.status], ["route", "wasm", "done", "ok"]);
  assert.deepEqual([text("stdout"), text("stderr")], [`${"é".repeat(200_000)}\n`, "b\n"]);
  assert.deepEqual(events.find(({ kind }) => kind === "result").result, { "text/plain": "7" });
});

test("refusals are typed", async () => {
  for (const [call, code, status, message] of [
    [() => client.run("1", { langauge: "js" }), "invalid_request", 400, /language/],
    [() => client.stream("1", { packages: ["six"] }).next(), "forbidden", 403, /packages/],
    [() => client.getSession("ses_none"), "not_found", 404, /session/],
    [() => new Client({ apiKey: "rung_wrong" }).run("#".repeat(2e6)), "unauthorized", 401, /key/],
  ]) {
    await assert.rejects(call, { name: "APIError", code, status, message, requestId: /^(run|req)_/ });
  }
});

test("network and secrets", async () => {
  const [hosts, expires_at] = [["api.example.com"], new Date((Math.floor(Date.now() / 1000) + 7200) * 1000)];
  const sealed = await client.seal("a-sealed-value", { hosts, expires_at });
  assert.deepEqual(new Date(sealed.expires_at), expires_at);
  const reply = await client.run('echo "${STORED:+stored} ${SEALED:+sealed}"; curl -s "$OTHER" >/dev/null', {
    language: "bash",
    env: { OTHER: process.env.FAULTS_URL },
    network: { allow: hosts },
    secrets: ["STORED"],
    sealed_secrets: { SEALED: sealed.token },
  });
  assert.deepEqual([reply.stdout, reply.route.reach], ["stored sealed\n", "secrets"]);
  assert.deepEqual(reply.denied.map(({ host }) => `http://${host}`), [process.env.FAULTS_URL]);
});

test("a spent quota is waited out", async (t) => {
  const apiKey = process.env.ONE_SESSION_KEY;
  const hasty = new Client({ apiKey, maxRetries: 0 });
  const first = await hasty.createSession();
  const error = await hasty.createSession().catch((thrown) => thrown);
  assert.ok(error instanceof APIError);
  assert.deepEqual([error.code, error.status, error.retryAfterMs], ["quota_exceeded", 429, 1000]);

  // The place is freed only once the client waits.
  const wait = t.mock.method(timers, "setTimeout", () => first[Symbol.asyncDispose]());
  const second = await new Client({ apiKey, maxRetries: 1000 }).createSession();
  await second.end();
  assert.notEqual(second.id, first.id);
  assert.ok(wait.mock.calls[0].arguments[0] >= 1000);
});
