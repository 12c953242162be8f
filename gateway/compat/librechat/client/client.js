// Drives LibreChat's real tools, and uploads with the libraries that LibreChat uses.
// It is given NODE_PATH, LIBRECHAT_CODE_BASEURL and CODEAPI_JWT_PRIVATE_KEY.
"use strict";

const assert = require("node:assert/strict");
const crypto = require("node:crypto");
const net = require("node:net");
const { Readable } = require("node:stream");
const { test } = require("node:test");
const { pathToFileURL } = require("node:url");

const { NODE_PATH: modules, LIBRECHAT_CODE_BASEURL: base, CODEAPI_JWT_PRIVATE_KEY: privateKey } = process.env;

// No library may call anything but the server under test.
const server = new URL(base);
const connect = net.Socket.prototype.connect;
net.Socket.prototype.connect = function (...args) {
  const [to] = args.flat();
  if (to.host !== server.hostname || String(to.port) !== server.port) {
    console.error(`refused a connection to ${to.host}:${to.port}`);
    process.exit(1);
  }
  return connect.apply(this, args);
};

const axios = require("axios");
const Form = require("form-data");

// The package's own entry point would load every model provider, and tracing.
const tools = (name) => import(pathToFileURL(`${modules}/@librechat/agents/dist/esm/tools/${name}.mjs`).href);

function signedFor(user) {
  const now = Math.floor(Date.now() / 1000);
  const text = [
    { alg: "EdDSA", typ: "JWT", kid: "lc-codeapi-2026-05" },
    { iss: "librechat", aud: "codeapi", sub: user, iat: now, nbf: now, exp: now + 300, jti: "reused", tenant_id: "legacy", role: "USER" },
  ].map((part) => Buffer.from(JSON.stringify(part)).toString("base64url")).join(".");
  return { Authorization: `Bearer ${text}.${crypto.sign(null, Buffer.from(text), privateKey).toString("base64url")}` };
}

/** Calls a tool as LibreChat's graph does, and gives what the model reads and the files that the app shows. */
async function call(tool, args, injected = {}) {
  const message = await tool.invoke({ type: "tool_call", id: "call_1", name: tool.name, args, ...injected });
  return { text: message.content, files: message.artifact.files ?? [] };
}

async function code(user, lang, source, files = []) {
  const { createCodeExecutionTool } = await tools("CodeExecutor");
  return call(createCodeExecutionTool({ user_id: user, files, authHeaders: () => signedFor(user) }), { lang, code: source });
}

async function bash(user, command, files) {
  const { createBashExecutionTool } = await tools("BashExecutor");
  return call(createBashExecutionTool({ authHeaders: () => signedFor(user) }), { command }, { _injected_files: files });
}

/** Gives the references by which a tool is handed the files. */
async function upload(user, route, fields, files) {
  const form = new Form();
  Object.entries(fields).forEach(([name, value]) => form.append(name, String(value)));
  for (const [name, content] of Object.entries(files)) {
    form.append("file", Readable.from([content]), name.includes("/") ? { filepath: name } : { filename: name });
  }
  const headers = { "Content-Type": "multipart/form-data", "User-Id": user, ...signedFor(user) };
  const { data } = await axios.post(base + route, form, { headers });
  assert.equal(data.message, "success");
  const { kind, id, version } = fields;
  return data.files.map((f) => ({ id: f.fileId, name: f.filename, storage_session_id: data.storage_session_id, kind, resource_id: id, version }));
}

async function download(user, file) {
  const url = `${base}/download/${file.storage_session_id}/${file.id}?kind=user&id=${user}`;
  return (await axios.get(url, { headers: signedFor(user), responseType: "arraybuffer" })).data;
}

const named = (files) => files.map((f) => f.name + (f.inherited ? " (inherited)" : "")).sort();

test("the code tool shows output, values and errors", async () => {
  assert.equal((await code("ann", "py", "print('héllo')\n6 * 7")).text, "stdout:\nhéllo\n42");
  assert.equal((await code("ann", "ts", "const n: number = 2; console.log(n + 2)")).text, "stdout:\n4");
  assert.match((await code("ann", "py", "1 / 0")).text, /stderr:\n[^]*ZeroDivisionError/);
  assert.match((await code("ann", "f90", "end")).text, /stderr:\nrung: the code was not run: .*"f90".*"python"/);
});

test("files go in, come out, and go on to the next call", async () => {
  const sales = await upload("ann", "/upload", { kind: "user", id: "ann" }, { "ventes d'été.csv": "1\n2\n" });
  const skill = await upload("bob", "/upload/batch", { kind: "skill", id: "sums", version: 3, read_only: true }, {
    "sums/SKILL.md": "# Sums", "sums/bin/sum.py": "import sys\nprint(sum(map(int, sys.stdin)))",
  });
  const first = await bash("ann", "cd /mnt/data; python3 sums/bin/sum.py < ventes*.csv > total.txt; echo no > sums/SKILL.md", [...sales, ...skill]);
  assert.match(first.text, /SKILL.md: (Permission denied|Read-only)[^]*1 persisted file/);
  assert.deepEqual(named(first.files), ["sums/SKILL.md (inherited)", "sums/bin/sum.py (inherited)", "total.txt", "ventes d'été.csv (inherited)"]);
  const total = { ...first.files.find((f) => !f.inherited), kind: "user" };
  assert.equal(String(await download("ann", total)), "3\n");

  const second = await code("ann", "py", "print('more', file=open('/mnt/data/total.txt', 'a'), flush=True)", [total]);
  assert.deepEqual(named(second.files), ["total.txt"]);
  assert.equal(String(await download("ann", second.files[0])), "3\nmore\n");

  await assert.rejects(download("bob", total), { status: 404 });
  const stolen = await bash("bob", "ls /mnt/data", [total, ...skill]);
  assert.match(stolen.text, /^stdout:\nsums\n\nstderr:\nrung: "total.txt" is not in \/mnt\/data: there is no such file for this user/);
});

test("a chart that is shown comes as a picture", async () => {
  const { files } = await code("ann", "py", "import matplotlib.pyplot as plt\nplt.plot([1, 2])\nplt.show()");
  assert.match(named(files).join(), /^figure-[0-9a-f]{8}\.png$/);
  assert.equal((await download("ann", files[0])).toString("latin1", 1, 4), "PNG");
});

test("what isn't offered or allowed says why", async () => {
  const { createProgrammaticToolCallingTool } = await tools("ProgrammaticToolCalling");
  const programmatic = createProgrammaticToolCallingTool({ authHeaders: () => signedFor("ann") });
  const injected = { toolMap: new Map([["weather", {}]]), toolDefs: [{ name: "weather" }] };
  await assert.rejects(call(programmatic, { code: "await weather()" }, injected), /doesn't support \/exec\/programmatic/);
  const { createCodeExecutionTool } = await tools("CodeExecutor");
  await assert.rejects(call(createCodeExecutionTool({}), { lang: "py", code: "1" }), /401.*CODEAPI_JWT_ENABLED/);
});
