package dashboard_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/rung/rung/api"
	"github.com/rung/rung/client"
	"github.com/rung/rung/gvisor/gvisortest"
)

func TestSessionsAreListedAndEnded(t *testing.T) {
	n, ctx := start(t, nil, gvisortest.New(t)), t.Context()
	key := n.tenant(api.TenantRequest{Name: "acme", Tenancy: api.TenancySingle, Quotas: &api.Quotas{Sessions: 5}}, "")
	user := must(client.New(n.url, key.Key))
	defer user.Close()
	p := n.signedIn("#sessions")
	p.sees("#session-list", "No sessions")

	// The idle timeout comes before the end of its lifetime.
	lifetimes := api.Lifetimes{PauseAfterMS: 24 * time.Hour.Milliseconds(), IdleTimeoutMS: 72 * time.Hour.Milliseconds()}
	id := must(user.CreateSession(ctx, api.SessionRequest{User: markup, Lifetimes: lifetimes})).ID
	n.expect(200, "42", n.run(key, api.RunRequest{Code: "echo 42", Language: "bash", Session: id, User: markup}))
	p.sees("#row-"+id, id, "acme", markup, "gVisor", "here", "running", "in 3 days")
	must(user.Pause(ctx, id))
	p.sees("#row-"+id, "paused")
	p.sees("#session-count", "0 running, 1 paused")

	n.trail.Record(api.AuditRecord{
		Kind: api.AuditRun, ID: "run_denied", Tenant: "acme", Outcome: "error", Secrets: []string{"TOKEN"},
		Denied: []api.Denial{{Host: markup, Rule: "not_allowed", Message: "ask for " + markup, Count: 3}},
	})
	p.use(`nav [href="#overview"]`, kb.Enter)
	p.sees("#tenants", "Sessions", "1 of 5")
	// Making and pausing the session are on record too, and are no runs.
	p.until(`$("#record-run_denied") && document.querySelectorAll("#runs details").length === 2`)
	p.use("#record-run_denied summary", kb.Enter)
	p.sees("#record-run_denied .run-facts", "Denied connections", markup+" not allowed 3 times", "ask for "+markup, "TOKEN")
	p.use("#runs details:not([open]) summary", kb.Enter)
	p.sees("#runs", id)

	p.use(`nav [href="#sessions"]`, kb.Enter)
	p.use("#session-list [data-action=End]", kb.Enter)
	p.sees("#end-dialog", id)
	p.use("#end-dialog [data-close]", kb.Enter)
	must(user.Session(ctx, id))
	p.use("#session-list [data-action=End]", kb.Enter)
	p.use("#end-dialog .danger", kb.Enter)
	p.sees("#session-list", "No sessions")
	if _, err := user.Session(ctx, id); api.CodeOf(err) != api.CodeNotFound {
		t.Errorf("the ended session gives %v", err)
	}
	p.until(`!$("#injected")`)
}

func TestThousandsOfSessionsAndALostNode(t *testing.T) {
	list := api.SessionList{Unreachable: []string{"far", markup}}
	for i := range 3000 {
		list.Sessions = append(list.Sessions, api.Session{
			ID: fmt.Sprintf("ses_%044d", i), Tenant: fmt.Sprint("tenant", i%3), User: fmt.Sprint("User ", i, "."), Tier: api.MicroVM,
			Route: api.Route{Node: "near"}, State: api.SessionPaused, IdleTimeoutMS: 1e8, LastUsedAt: time.Now(), ExpiresAt: time.Now().Add(time.Hour),
		})
	}
	list.Sessions[2999].State, list.Sessions[2999].Busy, list.Sessions[2999].User = api.SessionRunning, true, fmt.Sprintf("%0256d", 0)
	p := start(t, nil).signedIn("")
	eval[bool](p, `window.fetch = ((real, list) => async (path, how) => path === "/admin/sessions" ? Response.json(list) : real(path, how))(fetch, %s), true`, list)
	rows := func(count int) {
		t.Helper()
		p.until(`document.querySelectorAll("#session-list tbody tr").length === %s`, count)
	}

	p.use(`nav [href="#sessions"]`, kb.Enter)
	p.sees("#session-count", "1 running, 2,999 paused")
	p.sees("#session-missing", "No answer from far, "+markup)
	p.sees("#session-list tbody tr", list.Sessions[2999].ID, "busy")
	rows(50)
	for _, width := range []int64{340, 880} {
		p.do(chromedp.EmulateViewport(width, 700))
		if over := eval[int](p, `document.documentElement.scrollWidth - document.documentElement.clientWidth`); over > 0 {
			t.Errorf("at %d pixels it is %d too wide", width, over)
		}
	}
	p.use(`#session-list [data-step="1"]`, kb.Enter)
	p.sees("#session-list", "51 to 100 of 3,000", "User 2949.")
	p.choose("#session-filters [name=tenant]", "tenant1")
	p.sees("#session-list", "1 to 50 of 1,000")
	p.fill("#session-filters [name=text]", "user 7.")
	rows(1)
	p.choose("#session-filters [name=state]", "running")
	p.sees("#session-list", "No session matches")
	p.until(`!$("#injected")`)
}
