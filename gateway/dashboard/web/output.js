// A run's reply. All of it is the program's: text stays text, and markup goes to a sandboxed frame.

import { byId, empty, h } from "./dom.js";
import { NAMES, bytes, denials, duration, number, outcomeTag, tierTag } from "./format.js";

const MOST_CHARACTERS = 200_000;
const MOST_RESULTS = 30;
const MOST_FILES = 200;
const TALLEST_FRAME = 720;

const root = byId("output");
/** @type {string[]} */
let downloads = [];

/** @param {import("./dom.js").Child[]} children */
export function showOutput(...children) {
  for (const url of downloads.splice(0)) URL.revokeObjectURL(url);
  root.replaceChildren(...children.flatMap((child) => child || []));
}

/** @param {RunReply} reply */
export function showReply(reply) {
  const { route, usage, results, files } = reply;
  const facts = [
    `${duration(usage.run_ms)}, ${route.warm ? "warm" : "cold"}`,
    reply.exit_code !== 0 && `exit code ${reply.exit_code}`,
    route.climbed_from && `climbed from ${NAMES[route.climbed_from]}`,
    route.stand_in && `stand-in: ${route.stand_in}`,
    route.runtime,
    route.node,
  ];
  const urls = files.slice(0, MOST_FILES).map(download);
  const leftOut = Math.max(results.length - MOST_RESULTS, 0) + files.length - urls.length;
  showOutput(
    h("p.row", {}, outcomeTag(reply.status), tierTag(reply.tier), h("span.note", {}, facts.filter(Boolean).join(" · ")), h("code.note.push", {}, reply.id)),
    route.climbed_from && h("p.note", {}, route.reasons?.at(-1)),
    reply.stdout && text("stdout", reply.stdout),
    reply.stderr && text("stderr", reply.stderr),
    reply.truncated && h("p.note.warn", {}, "The middle of the output was cut, as it was over the limit."),
    denials(reply.denied),
    ...results.slice(0, MOST_RESULTS).map(result),
    ...urls.map((href, i) => file(files[i], href, i < MOST_RESULTS)),
    ...(reply.files_skipped ?? []).map(({ path, reason }) => h("p.note", {}, h("bdi", {}, path), ` was left out: ${reason}`)),
    leftOut > 0 && h("p.note.warn", {}, `${number(leftOut)} more results and files are not shown here.`),
    !reply.stdout && !reply.stderr && !results.length && !files.length && empty("No output", "Print something, or end with an expression."),
  );
  downloads = urls;
}

/**
 * @param {string} name
 * @param {string} content
 */
function text(name, content) {
  const cut = content.length > MOST_CHARACTERS ? `, its first ${number(MOST_CHARACTERS)} characters` : "";
  return h(`div.${name}`, {}, h("h3", {}, name + cut), h("pre", { tabindex: 0 }, content.slice(0, MOST_CHARACTERS)));
}

/** @param {Record<string, string>} bundle */
function result(bundle) {
  const raster = ["image/png", "image/jpeg", "image/gif", "image/webp"].find((type) => bundle[type]);
  if (raster) return h("img", { src: `data:${raster};base64,${bundle[raster]}`, alt: bundle["text/plain"]?.slice(0, 200) ?? "A figure" });
  const markup = bundle["image/svg+xml"] ?? bundle["text/html"];
  return markup ? frame(markup) : text("result", bundle["text/plain"] ?? Object.values(bundle)[0] ?? "");
}

/** @param {string} markup */
function frame(markup) {
  const element = document.createElement("iframe");
  // The script that this allows is the frame's own: its policy refuses the program's.
  element.sandbox.add("allow-scripts");
  element.title = "A result, in a sandboxed frame";
  element.src = "/dashboard/frame.html";
  element.addEventListener("load", () => element.contentWindow?.postMessage(markup, "*"), { once: true });
  return element;
}

addEventListener("message", ({ source, data }) => {
  for (const element of root.querySelectorAll("iframe")) {
    if (element.contentWindow === source && Number.isFinite(data)) element.height = String(Math.min(Math.max(data, 40), TALLEST_FRAME));
  }
});

/**
 * The type keeps a browser from ever showing the file as a page of this origin.
 * @param {OutputFile} file
 */
function download({ content, encoding }) {
  const data = encoding === "base64" ? Uint8Array.from(atob(content), (byte) => byte.charCodeAt(0)) : content;
  return URL.createObjectURL(new Blob([data], { type: "application/octet-stream" }));
}

/**
 * @param {OutputFile} file
 * @param {string} href
 * @param {boolean} preview
 */
function file({ path, size, content, encoding }, href, preview) {
  const kind = preview && path.toLowerCase().match(/\.(png|jpe?g|svg|html)$/)?.[1];
  const markup = kind === "svg" || kind === "html";
  return h(
    "div.file",
    {},
    h("p", {}, h("a", { href, download: path.split("/").at(-1) }, h("bdi", {}, path)), h("span.note", {}, ` ${bytes(size)}`)),
    kind && markup && encoding !== "base64" && frame(content),
    kind && !markup && encoding === "base64" && result({ [kind === "png" ? "image/png" : "image/jpeg"]: content, "text/plain": path }),
  );
}
