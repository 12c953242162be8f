// The first view: whether there is room, who is using it, and why each run went where it did.

import { showCharts } from "./charts.js";
import { byId, empty, patch } from "./dom.js";
import { showLadder } from "./ladder.js";
import { runsQuery, showRuns, showTenantFilter } from "./runs.js";
import { get, messageOf } from "./server.js";
import { showTenants } from "./tenants.js";

/** @type {View} */
export const overview = {
  async refresh(signal, stats) {
    /**
     * One part's failure leaves the others live, and takes nothing from a reader.
     * @param {string} id
     * @param {string} path
     * @param {(reply: any) => void} show
     */
    const part = (id, path, show) =>
      get(path, signal).then(show, (error) => {
        if (!signal.aborted && !byId(id).querySelector("[open], :focus-visible")) patch(byId(id), empty("Not available now", messageOf(error)));
      });

    showCharts(stats);
    await Promise.all([
      Promise.all([get("/capacity", signal), get("/admin/settings", signal)]).then(([{ nodes }, { zoning }]) => showLadder(nodes, zoning)),
      part("tenants", "/admin/quotas", ({ tenants }) => {
        showTenants(tenants);
        showTenantFilter(tenants);
      }),
      part("runs", `/admin/audit?${runsQuery()}`, ({ records }) => showRuns(records)),
    ]);
  },
};
