// Signs in, switches between the views, and says when they are out of date.

import { byId, find, h, patch } from "./dom.js";
import { clock } from "./format.js";
import { keys } from "./keys.js";
import { overview } from "./overview.js";
import { playground } from "./playground.js";
import { poll, refresh } from "./poll.js";
import { Failure, get, keepSession, messageOf, recall, remember, signIn, signOut, signedIn } from "./server.js";
import { sessions } from "./sessions.js";

/** @type {Map<string, View>} */
const VIEWS = new Map(Object.entries({ overview, sessions, keys, playground }));

const viewName = () => (VIEWS.has(location.hash.slice(1)) ? location.hash.slice(1) : "overview");

function showView() {
  for (const name of VIEWS.keys()) {
    byId(`view-${name}`).hidden = name !== viewName();
    find(`nav [href="#${name}"]`, HTMLElement).ariaCurrent = name === viewName() ? "page" : null;
  }
}

/**
 * @param {"good" | "warn" | "bad"} level
 * @param {string} label
 * @param {string} [advice]
 */
function showLink(level, label, advice) {
  byId("app").dataset.link = level;
  byId("link").className = `light ${level}`;
  patch(byId("link"), label);
  patch(byId("banner"), advice && h(`p.${level}`, {}, h("strong", {}, `${label}. `), advice));
  document.title = advice ? `${label} · Rung` : "Rung";
}

let lastHeard = 0;

/** @param {AbortSignal} signal */
async function update(signal) {
  try {
    await keepSession(signal);
    /** @type {Stats} */
    const stats = await get(`/admin/stats?window=${find("#window :checked", HTMLInputElement).value}`, signal);
    if (stats.local) {
      const figures = `Traffic and quotas are ${stats.node}'s alone, and other nodes are as last heard.`;
      showLink("warn", "Redis is unreachable", `${figures} Keys can't be changed, and work only for RUNG_REDIS_GRACE.`);
    }
    await VIEWS.get(viewName())?.refresh(signal, stats);
    lastHeard = Date.now();
    if (!stats.local) showLink("good", "Live");
  } catch (error) {
    if (signal.aborted) return;
    const code = error instanceof Failure ? error.code : "";
    if (code === "unauthorized" || !signedIn()) return signOut();
    const since = lastHeard ? ` What you see is from ${clock(lastHeard)}.` : "";
    showLink("bad", code === "unreachable" ? "The server is unreachable" : "Not updating", `${code === "unreachable" ? "" : `${messageOf(error)}. `}Trying again every few seconds.${since}`);
  }
}

function start() {
  byId("sign-in").hidden = true;
  byId("app").hidden = false;
  showView();
  addEventListener("hashchange", () => {
    showView();
    refresh();
  });
  poll(update);
}

const theme = find("#theme", HTMLSelectElement);
document.documentElement.dataset.theme = theme.value = recall("rung.theme");
theme.addEventListener("change", () => remember("rung.theme", (document.documentElement.dataset.theme = theme.value)));
byId("sign-out").addEventListener("click", signOut);
byId("window").addEventListener("change", refresh);

const form = find("#sign-in", HTMLFormElement);
const key = find("#admin-key", HTMLInputElement);
form.addEventListener("submit", async (event) => {
  event.preventDefault();
  const alert = find(".error", HTMLElement, form);
  patch(alert);
  try {
    await signIn(key.value.trim());
    form.reset();
    start();
  } catch (error) {
    patch(alert, messageOf(error));
    key.select();
  }
});

if (signedIn()) {
  start();
} else {
  form.hidden = false;
  key.focus();
}
