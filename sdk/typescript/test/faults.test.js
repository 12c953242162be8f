// Servers that misbehave, as faults_test.go makes them.

import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import fs from "node:fs/promises";
import { Readable } from "node:stream";
import { buffer } from "node:stream/consumers";
import { mock, test } from "node:test";
import timers from "node:timers/promises";
import { inspect } from "node:util";

import { APIError, Client, TransportError } from "rung-client";

const KEY = "rung_never_shown";
const wait = mock.method(timers, "setTimeout", async () => {});

function faulty(fault, options) {
  const name = randomUUID();
  return {
    client: new Client({ url: `${process.env.FAULTS_URL}/${fault}/${name}`, apiKey: KEY, ...options }),
    seen: async () => (await fetch(`${process.env.FAULTS_URL}/seen/${name}`, { headers: { connection: "close" } })).json(),
  };
}

test("retries wait as told, and end", async () => {
  const { client, seen } = faulty("overloaded");
  wait.mock.resetCalls();
  await assert.rejects(client.run("1"), APIError);
  assert.deepEqual(await seen(), Array(4).fill('{"code":"1"}'));
  assert.deepEqual(wait.mock.calls.map((call) => Math.floor(call.arguments[0] / 1000)), [7, 7, 7]);
});

test("a batch that lacks a line is an error", async () => {
  for (const fault of ["short", "cut", "twice"]) {
    const got = [];
    await assert.rejects(async () => {
      for await (const { error } of faulty(fault).client.batch([{}, {}], { code: "1" })) got.push(error.message);
    }, TransportError);
    // What a connection holds unread when it is cut is lost with it.
    if (fault !== "cut") assert.deepEqual(got, ["é😀"]);
  }
});

test("what is never repeated", async () => {
  for (const [fault, type, options] of [
    ["overloaded", APIError, { maxRetryWaitMs: 6000 }],
    ["session_unavailable", APIError],
    ["cut", TransportError],
    ["proxy", TransportError],
  ]) {
    const { client, seen } = faulty(fault, options);
    await assert.rejects(client.run("1"), type);
    assert.equal((await seen()).length, 1, fault);
  }
});

test("only an upload that can be rewound is repeated", async () => {
  await fs.writeFile("local", "data");
  for (const [send, times] of [
    [(files) => files.write("file", new Blob(["data"])), 2],
    [(files) => files.upload("local"), 2],
    [(files) => files.write("file", Readable.from(["data"])), 1],
  ]) {
    const { client, seen } = faulty("rate_limited", { maxRetries: 1 });
    await assert.rejects(send((await client.getSession("ses_fake")).files), APIError);
    assert.deepEqual(await seen(), Array(times).fill("data"));
  }
});

test("a stream that ends badly throws", async () => {
  for (const [fault, code] of [["cut", "transport"], ["short", "transport"], ["overloaded", "overloaded"]]) {
    const { client, seen } = faulty(fault);
    await assert.rejects(async () => {
      for await (const event of client.stream("1")) assert.deepEqual(event, { kind: "stdout", text: "é😀" });
    }, { code, requestId: "req_fake" });
    assert.equal((await seen()).length, 1, fault);
  }
});

test("a download that is cut keeps the old file", async () => {
  const { files } = await faulty("cut").client.getSession("ses_fake");
  await assert.rejects(files.read("file"), TransportError);
  await assert.rejects(files.open("file").then(buffer), TransportError);
  const folder = await fs.mkdtemp("download-");
  await fs.writeFile(`${folder}/old`, "old");
  await assert.rejects(files.download("file", `${folder}/old`), TransportError);
  assert.deepEqual([await fs.readdir(folder), await fs.readFile(`${folder}/old`, "utf8")], [["old"], "old"]);
});

test("a later server may add fields and events", async () => {
  const { client } = faulty("later");
  assert.equal((await client.run("1")).status, "ok");
  const events = [];
  for await (const event of client.stream("1")) events.push(event.text ?? event.kind);
  assert.deepEqual(events, ["é😀", "done"]);
});

test("the key never shows", async () => {
  const { client } = faulty("proxy");
  const shown = [client, await client.getSession("ses_fake")];
  for (const call of [() => client.run("1"), () => faulty("cut").client.run("1"), () => new Client({ url: KEY }), () => new Client({ apiKey: `${KEY}\r\nx` })]) {
    await assert.rejects(async () => call(), (error) => shown.push(error) > 0);
  }
  assert.ok(!inspect(shown, { depth: Infinity, showHidden: true }).includes(KEY));
});
