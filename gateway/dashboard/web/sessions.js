// Every tenant's sessions: find one, and end it.

import { ask } from "./dialogs.js";
import { byId, empty, find, h, offer, patch, table, values } from "./dom.js";
import { ago, tierTag } from "./format.js";
import { Failure, call, get } from "./server.js";

const PAGE = 50;
/** A list is fetched whole, so a long one is fetched less often. */
const REST_MS_EACH = 4;

const root = byId("session-list");
const filters = find("#session-filters", HTMLFormElement);
/** @type {Session[]} Newest first. */
let all = [];
let now = "";
let page = 0;
let due = 0;

/** @type {View} */
export const sessions = {
  async refresh(signal, stats) {
    if (performance.now() < due) return;
    /** @type {{sessions: Session[], unreachable?: string[]}} */
    const { sessions: list, unreachable = [] } = await get("/admin/sessions", signal);
    [all, now, due] = [list.toReversed(), stats.now, performance.now() + list.length * REST_MS_EACH];
    const running = all.filter(({ state }) => state === "running").length;
    patch(byId("session-count"), `${count(running)} running, ${count(all.length - running)} paused`);
    const missing = `No answer from ${unreachable.join(", ")}: the sessions there are missing from this list.`;
    patch(byId("session-missing"), unreachable.length > 0 && h("p.note.warn", {}, missing));
    const chooser = find("[name=tenant]", HTMLSelectElement, filters);
    // The chosen tenant stays when its last session ends, or others' would take its rows.
    const tenants = [...new Set([chooser.value, ...all.map(({ tenant }) => tenant)])].filter(Boolean).sort();
    offer(chooser, [["", "All tenants"], ...tenants.map((name) => [name])]);
    show();
  },
};

/** @param {number} n */
const count = (n) => n.toLocaleString("en");

function show() {
  if (!all.length) return patch(root, empty("No sessions", "A session keeps its state between runs. ", h("code", {}, "POST /sessions"), " makes one."));
  const { tenant, state, text } = values(filters);
  const sought = text.trim().toLowerCase();
  const found = all.filter(
    (s) => (!tenant || s.tenant === tenant) && (!state || s.state === state) && [s.id, s.user, s.route.node].some((field) => field?.toLowerCase().includes(sought)),
  );
  if (!found.length) return patch(root, empty("No session matches", "Loosen the filters above."));
  const last = Math.ceil(found.length / PAGE) - 1;
  page = Math.min(page, last);
  const rows = found.slice(page * PAGE, (page + 1) * PAGE);
  patch(
    root,
    table(["Session", "Tenant", "User", "Rung", "Node", "State", "Last used", "Expires", "Actions"], rows.map(row)),
    last > 0 &&
      h(
        "div.row.pager",
        {},
        h("span.note", {}, `${count(page * PAGE + 1)} to ${count(page * PAGE + rows.length)} of ${count(found.length)}`),
        h("button.push", { "data-step": -1, disabled: page === 0 }, "Newer"),
        h("button", { "data-step": 1, disabled: page === last }, "Older"),
      ),
  );
}

/**
 * @param {string} tag
 * @param {string} text
 */
const clipped = (tag, text) => h(`${tag}.clipped`, { title: text }, text);

/** @param {Session} session */
function row(session) {
  const { id, busy, user } = session;
  const idleEnd = busy ? Infinity : Date.parse(session.last_used_at) + session.idle_timeout_ms;
  const end = new Date(Math.min(Date.parse(session.expires_at), idleEnd));
  return {
    id: `row-${id}`,
    cells: [
      clipped("code", id),
      clipped("span", session.tenant),
      user ? clipped("bdi", user) : h("span.note", {}, "–"),
      tierTag(session.tier),
      clipped("span", session.route.node),
      h(`span.tag.${session.state === "running" ? "good" : ""}`, {}, busy ? "busy" : session.state),
      busy ? "now" : ago(session.last_used_at, now),
      ago(end.toISOString(), now),
      h("span.actions", {}, h("button", { "data-action": "End", "data-session": id, "aria-label": `End ${id}` }, "End")),
    ],
  };
}

/** @param {string} id */
async function end(id) {
  try {
    await call("DELETE", `/admin/sessions/${encodeURIComponent(id)}`);
  } catch (error) {
    if (!(error instanceof Failure && error.code === "not_found")) throw error;
  }
  due = 0;
}

root.addEventListener("click", ({ target }) => {
  const { session, step } = target instanceof HTMLButtonElement ? target.dataset : {};
  if (session) ask("end-dialog", session, () => end(session));
  if (step) {
    page += Number(step);
    show();
  }
});
filters.addEventListener("submit", (event) => event.preventDefault());
for (const type of ["input", "change"]) {
  filters.addEventListener(type, () => {
    page = 0;
    show();
  });
}
