// Drives the real piston-client. It is given PISTON_URL, PISTON_KEY and PATIENCE_MS.
"use strict";

const assert = require("node:assert/strict");
const { test } = require("node:test");

test("runtimes and execute", async () => {
  const { piston } = await import(require.resolve("piston-client"));
  const { PISTON_URL: server, PISTON_KEY: key, PATIENCE_MS: patience } = process.env;
  const client = piston({ server: `${server}/key/${key}/` });
  const patient = { runTimeout: Number(patience) };

  const runtimes = await client.runtimes();
  assert.deepEqual(
    runtimes.map((runtime) => runtime.language),
    ["bash", "javascript", "python", "typescript"],
  );
  assert.match(runtimes[2].version, /^3\.\d+\.\d+$/);
  assert.ok(runtimes[2].aliases.includes("py"));

  const echo = await client.execute("python", "import sys; print(sys.argv[1:], input())", { ...patient, stdin: "né 😀" });
  assert.equal(echo.language, "python");
  assert.match(echo.version, /^3\./);
  const { output, code, signal, status } = echo.run;
  assert.deepEqual([output, code, signal, status], ["['1', '2', '3'] né 😀\n", 0, null, null]);

  const thrown = await client.execute("js", "console.log('a'); throw new Error('b')", patient);
  assert.deepEqual([thrown.language, thrown.run.stdout, thrown.run.code, thrown.run.status], ["javascript", "a\n", 1, "RE"]);
  assert.match(thrown.run.output, /^a\n[^]*Error: b/);

  const files = [
    { name: "main.sh", content: "cat data.txt file2.code" },
    { name: "data.txt", content: "6869", encoding: "hex" },
    { content: "IQ==", encoding: "base64" },
  ];
  assert.equal((await client.execute({ language: "bash", files, ...patient })).run.stdout, "hi!");

  const { run: stopped } = await client.execute("python", "while True: pass", { runTimeout: 50 });
  assert.deepEqual([stopped.code, stopped.signal, stopped.status], [null, "SIGKILL", "TO"]);

  assert.match((await client.execute("rust", "fn main() {}")).message, /"bash" "javascript" "python" "typescript"/);
  assert.match((await piston({ server }).execute("python", "1")).message, /no API key/);
});
