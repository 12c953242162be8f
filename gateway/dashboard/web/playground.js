// Explains and runs code as a tenant's key.

import { byId, empty, find, h, offer, values } from "./dom.js";
import { words } from "./format.js";
import { showOutput, showReply } from "./output.js";
import { refresh } from "./poll.js";
import { Failure, call, messageOf, tenantKeys } from "./server.js";
import { showNoVerdict, showVerdict, startFrom } from "./verdict.js";

const TYPING_PAUSE_MS = 250;

/** Each is a file beside this one, and a label. */
const EXAMPLES = [
  ["example-primes.py", "A pure function"],
  ["example-svg.py", "An SVG chart"],
  ["example-plot.py", "pandas and matplotlib"],
  ["example-shell.sh", "A shell"],
];

const form = find("#play", HTMLFormElement);
const code = find("[name=code]", HTMLTextAreaElement, form);
const select = (/** @type {string} */ name) => find(`[name=${name}]`, HTMLSelectElement, form);

/** The key and the factors that it starts from, when they were last shown. */
let basis = "";
/** Whether the verdict on show answers the form as it is. */
let settled = false;
let explaining = new AbortController();
let typing = 0;
/** @type {AbortController | undefined} */
let running;
let untouched = true;

/** @type {View} */
export const playground = {
  async refresh(signal, { now }) {
    const { tenant, keys } = await tenantKeys((tenants) => {
      offer(select("tenant"), tenants.map(({ name }) => [name]), "default");
      return select("tenant").value;
    }, signal);
    const usable = keys.filter((key) => !key.expires_at || Date.parse(key.expires_at) > Date.parse(now));
    offer(select("key"), usable.map(({ id }) => [id]));
    const key = usable.find(({ id }) => id === select("key").value);
    byId("run").toggleAttribute("disabled", !key);
    const next = [key?.id, tenant?.tenancy, tenant?.wasm].join();
    if (next !== basis) {
      [basis, settled] = [next, false];
      if (tenant && key) startFrom({ author: key.author, reach: key.reach, tenancy: tenant.tenancy });
    }
    if (untouched) await loadExample();
    if (!settled) await explain();
  },
};

/**
 * @param {"explain" | "run"} verb
 * @param {AbortSignal} signal
 */
function send(verb, signal) {
  const { key, language, author, reach, tenancy, pin } = values(form);
  const body = { language, code: code.value, risk: { author, reach, tenancy } };
  return call("POST", `/dashboard/keys/${encodeURIComponent(key)}/${verb}`, { body, signal, headers: pin ? { "X-Rung-Tier": pin } : {} });
}

/** @param {unknown} error */
const titleOf = (error) => (error instanceof Failure && error.code !== "unreachable" ? `Refused: ${words(error.code)}` : "No answer");

async function explain() {
  explaining.abort();
  const { signal } = (explaining = new AbortController());
  settled = true;
  if (!select("key").value) return showNoVerdict("No key to run as", "Make one under ", h("a", { href: "#keys" }, "Keys"), ".");
  if (!code.value.trim()) return showNoVerdict("Nothing to judge", "Write some code, or pick an example.");
  try {
    const explanation = await send("explain", signal);
    showVerdict(explanation);
    // A rung that is missing now may be ready soon.
    settled = explanation.tier !== "";
  } catch (error) {
    if (signal.aborted) return;
    showNoVerdict(titleOf(error), messageOf(error));
    settled = error instanceof Failure && error.code !== "unreachable";
  }
}

async function loadExample() {
  const [name, before] = [select("example").value, code.value];
  const response = await fetch(`/dashboard/${name}`).catch(() => undefined);
  const source = response?.ok && (await response.text());
  if (!source || name !== select("example").value || code.value !== before) return;
  untouched = false;
  code.value = source;
  select("language").value = name.endsWith(".sh") ? "bash" : "python";
}

/** @param {SubmitEvent} event */
async function run(event) {
  event.preventDefault();
  if (running || !select("key").value) return;
  const { signal } = (running = new AbortController());
  byId("stop").hidden = false;
  showOutput(empty("Running…"));
  try {
    showReply(await send("run", signal));
  } catch (error) {
    showOutput(signal.aborted ? empty("Stopped", "The run was cancelled.") : empty(titleOf(error), messageOf(error)));
  } finally {
    running = undefined;
    if (document.activeElement === byId("stop")) byId("run").focus();
    byId("stop").hidden = true;
  }
  byId("output").scrollIntoView({ block: "nearest" });
}

offer(select("example"), EXAMPLES);
showOutput(empty("Output shows here", "Text, tables, charts and files, with the rung that made them."));
form.addEventListener("submit", run);
byId("stop").addEventListener("click", () => running?.abort());
form.addEventListener("keydown", (event) => {
  if (event.key !== "Enter" || !(event.ctrlKey || event.metaKey)) return;
  event.preventDefault();
  form.requestSubmit();
});
code.addEventListener("input", () => {
  untouched = false;
  clearTimeout(typing);
  typing = setTimeout(explain, TYPING_PAUSE_MS);
});
form.addEventListener("change", async ({ target }) => {
  // Nothing may run as the last tenant's key while the next one's are fetched.
  if (target === select("tenant")) {
    offer(select("key"), []);
    basis = "";
  }
  if (target === select("tenant") || target === select("key")) return refresh();
  if (target === select("example")) await loadExample();
  if (target !== code) explain();
});
