package dashboard_test

import (
	"encoding/json"
	"regexp"
	"strings"
	"testing"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/rung/rung/api"
	"github.com/rung/rung/gateway/metrics"
	"github.com/rung/rung/store/redistest"
	"github.com/rung/rung/wasm/wasmtest"
)

// markup would add an element with the id "injected" if it were ever parsed.
const markup = `<img id="injected" src="/x">`

func (n *node) run(key api.Key, request api.RunRequest) answer {
	return n.send("POST /run", string(must(json.Marshal(request))), "X-API-Key: "+key.Key)
}

func TestSigningInAndOutOfAnEmptyServer(t *testing.T) {
	n := start(t, nil)
	p := n.open("")
	p.fill("#admin-key", "a guess")
	p.press(kb.Enter)
	p.sees("#sign-in .error", "not the admin key")
	p.fill("#admin-key", adminKey)
	p.press(kb.Enter)

	p.sees("#room", "No rung is available")
	p.sees("#chart-rate", "No runs in this window")
	p.sees("#tenants", "No tenants yet")
	p.sees("#runs", "Nothing has run yet", "curl "+n.url+"/run")
	if kept := eval[string](p, `JSON.stringify([localStorage, sessionStorage, document.cookie, $("#admin-key").value])`); strings.Contains(kept, adminKey) {
		t.Errorf("the browser kept the admin key: %s", kept)
	}
	p.use(`nav [href="#playground"]`, kb.Enter)
	p.sees("#verdict", "No key to run as")
	p.until(`performance.getEntriesByType("resource").every((r) => r.name.startsWith(location.origin + "/"))`)

	p.do(chromedp.Reload())
	p.sees("#link", "Live")
	p.use("#sign-out", kb.Enter)
	p.sees("#sign-in")

	// A session that the server no longer takes leads back to the form.
	p.until(`localStorage["rung.session"] = "rung_session_stale"`)
	p.until(`window.stale = true, setTimeout(() => location.reload())`)
	p.until(`!window.stale && localStorage["rung.session"] === "" && $("#sign-in").checkVisibility()`)
}

func TestTheOverviewOfABusyServer(t *testing.T) {
	gvisor := api.TierStatus{Available: true, Warm: 3, Busy: 6, Slots: 8, RefillPerSecond: 8}
	n := start(t, nil, wasmtest.New(t), prop{api.GVisor, gvisor}, prop{api.MicroVM, api.TierStatus{Reason: markup}})
	key := n.tenant(api.TenantRequest{Name: "acme", Tenancy: api.TenancySingle, Quotas: &api.Quotas{ConcurrentRuns: 4}}, "")
	n.tenant(api.TenantRequest{Name: strings.Repeat("idle", 10)}, "")
	n.expect(200, "42", n.run(key, api.RunRequest{Code: "6 * 7", User: markup}))
	n.expect(200, "ZeroDivision", n.run(key, api.RunRequest{Code: "1 / 0"}))
	n.expect(503, "overloaded", n.run(key, api.RunRequest{Code: "ls", Language: "bash"}))
	n.recorder.Observe(&api.AuditRecord{Outcome: "ok", Tier: api.GVisor, TotalMS: 90, Route: api.Route{ClimbedFrom: api.Wasm, Warm: true}})

	p := n.signedIn("")
	p.use(`#window [value="1h"]`, " ")
	p.sees("#scope", "Node here, in steps of 30 s")
	p.sees("#room", "There is room on Wasm and gVisor")
	p.sees("#rung-gvisor", "3 warm · 6 busy · 0 queued", "Headroom 25%", "refills 8/s")
	p.sees("#rung-microvm", markup, "No node offers this rung")
	p.sees("#chart-rate", "3 runs, 1 failed", "Wasm 2", "gVisor 1")
	p.sees("#chart-latency", "gVisor 89 ms / 89 ms")
	p.sees("#chart-warm", "gVisor 100%")
	p.sees("#chart-climbs", "From Wasm 1")
	p.sees("#chart-refusals", "overloaded 1", "25% of requests")
	p.until(`$("#chart-rate path.area.wasm").getBBox().height > 0 && $("#chart-latency path.trace.gvisor").getTotalLength() > 0`)
	p.sees("#tenants", "acme", "0 of 4", "no limit")

	t.Run("the ladder adds up the nodes that take work", func(t *testing.T) {
		p := &page{t, p.ctx}
		node := func(id string, draining bool, status api.TierStatus) api.Node {
			status.Available, status.RefillPerSecond = true, 5
			return api.Node{ID: id, Zone: api.ZonePrivate, Draining: draining, Tiers: map[api.Tier]api.TierStatus{api.MicroVM: status}}
		}
		a, b := node("a", false, api.TierStatus{DemandPerSecond: 4.5}), node("b", false, api.TierStatus{StandIn: api.StandInEmulated})
		for want, nodes := range map[string][]api.Node{
			`Little room on MicroVM .* a private .* Headroom 10% Demand 4.5/s · refills 5/s`: {a, node("c", true, api.TierStatus{})},
			`There is room on MicroVM .* no security boundary Headroom 55% .* refills 10/s`:  {a, b},
			`Runs are queueing for MicroVM .* Headroom 0%`:                                   {a, node("c", false, api.TierStatus{Queued: 1})},
		} {
			got := eval[string](p, `(await import("/dashboard/ladder.js")).showLadder(%s, true), $("#room").innerText + " " + $("#rung-microvm").innerText`, nodes)
			if got = strings.Join(strings.Fields(got), " "); !regexp.MustCompile(want).MatchString(got) {
				t.Errorf("got %s, want %s", got, want)
			}
		}
	})
	t.Run("the arrow keys read a chart", func(t *testing.T) {
		p := &page{t, p.ctx}
		p.use("#chart-rate", kb.Home)
		p.sees("#scope", "Node here, at ")
		p.sees("#chart-rate", "0 runs")
		p.press(kb.Escape)
		p.sees("#chart-rate", "3 runs")
	})
	t.Run("a run opens to its reasons, and its user stays text", func(t *testing.T) {
		p := &page{t, p.ctx}
		p.choose("#filters [name=outcome]", "ok")
		p.until(`document.querySelectorAll("#runs details").length === 1`)
		p.use("#runs summary", kb.Enter)
		records := must(n.trail.Query(t.Context(), api.AuditQuery{Kind: api.AuditRun, Outcome: "ok"})).Records
		p.sees("#runs [open] .run-facts", append(records[0].Route.Reasons, markup, key.ID, records[0].CodeSHA256)...)
		p.sees("#runs-note", "Paused")
		p.until(`!$("#injected")`)
	})
	t.Run("every view fits a phone", func(t *testing.T) {
		p := &page{t, p.ctx}
		p.do(chromedp.EmulateViewport(340, 700))
		for _, view := range [][2]string{{"keys", "#key-list table"}, {"playground", "#verdict .steps"}, {"overview", "#runs details"}} {
			p.use(`nav [href="#`+view[0]+`"]`, kb.Enter)
			p.sees(view[1])
			if over := eval[int](p, `document.documentElement.scrollWidth - document.documentElement.clientWidth`); over > 0 {
				t.Errorf("%s is %d pixels too wide", view[0], over)
			}
		}
	})
	t.Run("the theme follows the system until one is chosen", func(t *testing.T) {
		p := &page{t, p.ctx}
		const light = `getComputedStyle($("body")).backgroundColor.match(/\d+/)[0] > 128`
		p.until(light)
		must(chromedp.Call(p.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{
			Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: "dark"}},
		}))
		p.until("!(" + light + ")")
		p.choose("#theme", "light")
		p.until(light)
	})
}

func TestManagingKeys(t *testing.T) {
	n := start(t, nil)
	p := n.signedIn("#keys")
	// shownOnce takes a new key from its dialog, and sees that the page then forgets it.
	shownOnce := func() string {
		p.sees("#secret-dialog", "only this once")
		secret := eval[string](p, `$("#secret").value`)
		p.use("#secret-dialog [data-close]", kb.Enter)
		p.until(`!$("#secret").value && !document.documentElement.outerHTML.includes(%s)`, secret)
		return secret
	}

	p.use("#new-tenant", kb.Enter)
	p.fill("#tenant-dialog [name=name]", markup)
	p.press(kb.Enter)
	p.sees("#tenant-dialog .error", "name")
	p.fill("#tenant-dialog [name=name]", "acme")
	p.press(kb.Enter)
	p.sees("#key-list", "acme has no keys")

	p.use("#new-key", kb.Enter)
	p.choose("#key-dialog [name=author]", "reviewed")
	p.choose("#key-dialog [name=days]", "30")
	p.fill("#key-dialog [name=scopes]", "network, override")
	p.press(kb.Enter)
	first := shownOnce()
	key := must(n.registry.Authenticate(first)).Key
	p.sees("#row-"+key.ID, "reviewed", "network override", "in 30 days")

	p.use("#key-list [data-action=Rotate]", kb.Enter)
	p.use("#rotate-dialog .primary", kb.Enter)
	second := shownOnce()
	p.sees("#row-"+key.ID, "rotated")
	must(n.registry.Authenticate(first))

	p.use("#row-"+key.ID+" [data-action=Revoke]", kb.Enter)
	p.use("#revoke-dialog .danger", kb.Enter)
	p.until(`!$(%s)`, "#row-"+key.ID)
	if _, err := n.registry.Authenticate(first); err == nil {
		t.Error("the revoked key still works")
	}
	if next := must(n.registry.Authenticate(second)).Key; next.Author != api.AuthorReviewed {
		t.Errorf("the rotated key is %+v", next)
	}

	p.use("#edit-quotas", kb.Enter)
	p.fill("#quota-dialog [name=concurrent_runs]", "7")
	p.press(kb.Enter)
	p.until(`!$("#quota-dialog").open`)
	if got := must(n.registry.Tenant(t.Context(), "acme")).Quotas; got != (api.Quotas{ConcurrentRuns: 7}) {
		t.Errorf("the quotas are %+v", got)
	}
	p.until(`!$("#injected")`)
}

func TestOutagesShowAndPass(t *testing.T) {
	redis := redistest.Start(t)
	n := start(t, redis)
	peer := metrics.New(metrics.Options{Node: "there", Redis: redis.Client()})
	defer peer.Close()
	peer.Observe(&api.AuditRecord{Outcome: "ok", Tier: api.MicroVM})
	p := n.signedIn("")
	p.use(`#window [value="24h"]`, " ")
	p.sees("#chart-rate", "MicroVM 1")

	redis.Stop()
	p.sees("#banner", "Redis is unreachable")
	p.sees("#scope", "Node here")
	p.sees("#chart-rate", "No runs")
	redis.Restart(false)
	p.sees("#chart-rate", "MicroVM 1")
	p.until(`!$("#banner").innerText`)

	n.door.set(true)
	p.sees("#banner", "The server is unreachable", "What you see is from")
	n.door.set(false)
	p.until(`!$("#banner").innerText`)
}

func TestAHiddenPageAsksForNothing(t *testing.T) {
	p := start(t, nil).signedIn("")
	const setHidden = `Object.defineProperty(document, "hidden", {value: %s, configurable: true}), document.dispatchEvent(new Event("visibilitychange"))`
	p.until(setHidden+`, window.asked = 0, window.fetch = ((real) => (...args) => (args[1].signal.aborted || asked++, real(...args)))(fetch)`, true)
	// Timers fire in order, so any that the page had set goes before this one.
	if asked := eval[int](p, `await new Promise((done) => setTimeout(done, 2100)), asked`); asked != 0 {
		t.Errorf("it made %d requests", asked)
	}
	p.until(setHidden, false)
	p.until(`asked > 0`)
}
