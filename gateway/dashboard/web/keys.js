// One tenant's keys: list, create, rotate and revoke.

import { ask } from "./dialogs.js";
import { byId, empty, find, h, offer, patch, table } from "./dom.js";
import { ago } from "./format.js";
import { refresh } from "./poll.js";
import { call, tenantKeys } from "./server.js";

const root = byId("key-list");
const chooser = find("#key-tenant", HTMLSelectElement);
/** @type {Tenant | undefined} */
let shown;

/** @type {View} */
export const keys = {
  async refresh(signal, { now }) {
    const { tenant, keys: list } = await tenantKeys((tenants) => {
      offer(chooser, tenants.map(({ name }) => [name]), "default");
      return chooser.value;
    }, signal);
    shown = tenant;
    for (const id of ["key-tenant", "edit-quotas", "new-key"]) byId(id).toggleAttribute("disabled", !tenant);
    patch(byId("key-policy"), tenant && `${tenant.name}: tenancy ${tenant.tenancy}${tenant.wasm ? "" : ", Wasm off"}`);
    if (!tenant) return patch(root, empty("No tenants yet", "A tenant is a group of keys under one policy. Start with New tenant."));
    if (!list.length) return patch(root, empty(`${tenant.name} has no keys`, "It can run nothing until you make one with New key."));
    patch(root, table(["Key", "Author", "Reach", "Scopes", "Created", "Last used", "Expires", "Actions"], list.map((key) => row(key, now))));
  },
};

/**
 * @param {Key} key
 * @param {string} now
 */
function row(key, now) {
  const none = (/** @type {string} */ word) => h("span.note", {}, word);
  const button = (/** @type {string} */ action, disabled = false) =>
    h("button", { "data-action": action, "data-key": key.id, "aria-label": `${action} ${key.id}`, disabled }, action);
  const expired = key.expires_at !== undefined && Date.parse(key.expires_at) <= Date.parse(now);
  return {
    id: `row-${key.id}`,
    cells: [
      [h("code", {}, key.id), " ", key.replaced_by && h("span.tag", { title: `Replaced by ${key.replaced_by}` }, "rotated")],
      key.author,
      key.reach,
      key.scopes?.length ? h("span.tags", {}, key.scopes.map((scope) => h(`span.tag.${scope === "override" ? "warn" : ""}`, {}, scope))) : none("none"),
      ago(key.created_at, now),
      key.last_used_at ? ago(key.last_used_at, now) : none("never"),
      expired ? h("span.tag.bad", {}, "expired") : key.expires_at ? ago(key.expires_at, now) : none("never"),
      h("span.actions", {}, button("Rotate", !!key.replaced_by), button("Revoke")),
    ],
  };
}

/** @param {Tenant} tenant */
const pathOf = (tenant) => `/admin/tenants/${encodeURIComponent(tenant.name)}`;

chooser.addEventListener("change", () => {
  shown = undefined;
  patch(root);
  refresh();
});

root.addEventListener("click", ({ target }) => {
  const { action, key } = target instanceof HTMLButtonElement ? target.dataset : {};
  if (!key) return;
  const path = `/admin/keys/${encodeURIComponent(key)}`;
  if (action === "Revoke") return ask("revoke-dialog", key, () => call("DELETE", path));
  ask("rotate-dialog", key, async ({ overlap }) => (await call("POST", `${path}/rotate`, { body: { overlap_ms: Number(overlap) } })).key);
});

byId("new-key").addEventListener("click", () => {
  const tenant = shown;
  if (!tenant) return;
  ask("key-dialog", tenant.name, async ({ author, reach, scopes, days }) => {
    const expires_at = days ? new Date(Date.now() + Number(days) * 864e5) : undefined;
    const body = { author, reach, scopes: scopes.split(/[\s,]+/).filter(Boolean), expires_at };
    return (await call("POST", `${pathOf(tenant)}/keys`, { body })).key;
  });
});

byId("new-tenant").addEventListener("click", () =>
  ask("tenant-dialog", "", async (body) => {
    const { name } = await call("POST", "/admin/tenants", { body });
    shown = undefined;
    offer(chooser, [[name]]);
  }),
);

byId("edit-quotas").addEventListener("click", () => {
  const tenant = shown;
  if (!tenant) return;
  const save = async (/** @type {Record<string, string>} */ fields) => {
    const quotas = { ...tenant.quotas, ...Object.fromEntries(Object.entries(fields).map(([name, value]) => [name, Number(value)])) };
    await call("PATCH", pathOf(tenant), { body: { quotas } });
  };
  ask("quota-dialog", tenant.name, save, { ...tenant.quotas });
});
