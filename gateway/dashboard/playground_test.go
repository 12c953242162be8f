package dashboard_test

import (
	"context"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/chromedp/cdproto/target"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/rung/rung/api"
	"github.com/rung/rung/wasm/wasmtest"
)

// play runs code, and waits for its reply or refusal.
func (p *page) play(code string) {
	p.t.Helper()
	if code != "" {
		p.fill("#play textarea", code)
	}
	p.until(`$("#output").replaceChildren(), true`)
	p.use("#run", kb.Enter)
	p.until(`$("#output").innerText && $("#stop").hidden`)
}

// frame reaches into the sandboxed frame, which the page itself can't.
func (p *page) frame(url string) *page {
	p.t.Helper()
	p.until(`$("#output iframe").height > 0`)
	targets := must(chromedp.Targets(p.ctx))
	i := slices.IndexFunc(targets, func(info *target.Info) bool { return info.URL == url+"/dashboard/frame.html" })
	if i < 0 {
		p.t.Fatal("the frame has no process of its own")
	}
	// Ending this context would close the whole page, so it is left to end with it.
	ctx, _ := chromedp.NewContext(context.WithoutCancel(p.ctx), chromedp.WithTargetID(targets[i].TargetID))
	if err := chromedp.Do(ctx); err != nil {
		p.t.Fatal(err)
	}
	return &page{p.t, ctx}
}

func TestThePlayground(t *testing.T) {
	up := api.TierStatus{Available: true}
	n := start(t, nil, wasmtest.New(t), prop{api.GVisor, up}, prop{api.MicroVM, up})
	key := n.tenant(api.TenantRequest{Name: "acme", Tenancy: api.TenancySingle}, api.AuthorReviewed)
	strict := n.tenant(api.TenantRequest{Name: "strict", Wasm: new(false)}, "")
	const busy = `(await (await fetch("/capacity", {headers: {"X-API-Key": %s}})).json()).nodes[0].tiers.wasm.busy === %s`
	whole := n.signedIn("#playground")
	in := func(name string, test func(t *testing.T, p *page)) {
		t.Run(name, func(t *testing.T) { test(t, &page{t, whole.ctx}) })
	}

	in("the verdict follows the factors", func(t *testing.T, p *page) {
		p.sees("#verdict", "Runs on Wasm", "risk 10")
		p.until(`$("#factors [value=trusted]").disabled`)
		p.use("#factors [value=private]", " ")
		p.sees("#verdict", "Runs on gVisor", "risk 35", "Wasm not allowed")
		p.use("#factors [value=multi]", " ")
		p.sees("#verdict", "Runs on MicroVM", "risk 65", "gVisor not allowed")
		p.choose("#play [name=pin]", "wasm")
		p.sees("#verdict", "Refused: tier not allowed")
		p.choose("#play [name=pin]", "")

		p.choose("#play [name=tenant]", "strict")
		p.sees("#verdict", "Runs on MicroVM", "risk 60")
		p.play("")
		p.sees("#output", "Refused: overloaded")
		p.choose("#play [name=tenant]", "acme")
		p.sees("#verdict", "Runs on Wasm", "risk 10")
		p.choose("#play [name=example]", "example-plot.py")
		p.sees("#verdict", "Runs on gVisor")
	})
	in("a run is the key's, and the admin's too", func(t *testing.T, p *page) {
		p.choose("#play [name=example]", "example-primes.py")
		p.sees("#verdict", "Runs on Wasm")
		p.play("")
		p.sees("#output", "168 primes, ending with [983, 991, 997]")
		id := eval[string](p, `$("#output code").innerText`)
		var kinds []string
		for _, record := range must(n.trail.Query(t.Context(), api.AuditQuery{Key: key.ID})).Records {
			if record.ID == id && record.Tenant == "acme" && record.Outcome == "ok" {
				kinds = append(kinds, string(record.Kind)+" "+record.Action)
			}
		}
		if slices.Sort(kinds); !slices.Equal(kinds, []string{"admin playground.run", "run "}) {
			t.Errorf("%s has the records %q", id, kinds)
		}
		if refused := must(n.trail.Query(t.Context(), api.AuditQuery{Key: strict.ID, Outcome: "overloaded"})).Records; len(refused) != 2 {
			t.Errorf("the refusal has the records %+v", refused)
		}
	})
	in("output and file names stay text", func(t *testing.T, p *page) {
		p.play("text = '" + markup + "'\nprint(text)\nopen('<b id=injected>.txt', 'w').write(text)\nraise ValueError(text)")
		p.sees("#output .stdout", markup)
		p.sees("#output .stderr", "ValueError: "+markup)
		p.sees("#output .file", "<b id=injected>.txt")
		p.until(`!$("#injected")`)
	})
	in("a PNG shows as an image", func(t *testing.T, p *page) {
		p.play(`import struct, zlib
def chunk(body): return struct.pack(">I", len(body) - 4) + body + struct.pack(">I", zlib.crc32(body))
class Picture:
    def _repr_png_(self):
        head = b"IHDR" + struct.pack(">IIBBBBB", 7, 1, 8, 0, 0, 0, 0)
        return b"\x89PNG\r\n\x1a\n" + chunk(head) + chunk(b"IDAT" + zlib.compress(bytes(8))) + chunk(b"IEND")
Picture()`)
		p.until(`$("#output img").naturalWidth === 7`)
	})
	in("an SVG chart shows in the frame", func(t *testing.T, p *page) {
		p.choose("#play [name=example]", "example-svg.py")
		p.until(`$("#play textarea").value.includes("Histogram")`)
		p.play("")
		p.until(`$("#output iframe").height > 180 && !$("#output svg")`)
	})
	in("stop cancels a run", func(t *testing.T, p *page) {
		p.until(busy, adminKey, 0)
		p.fill("#play textarea", "import time\ntime.sleep(600)")
		p.use("#run", kb.Enter)
		p.until(busy, adminKey, 1)
		p.use("#stop", kb.Enter)
		p.sees("#output", "Stopped")
		p.until(busy, adminKey, 0)
	})
	in("HTML runs no script and reaches nothing", func(t *testing.T, p *page) {
		var hits atomic.Int64
		elsewhere := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { hits.Add(1) }))
		defer elsewhere.Close()
		p.play(strings.ReplaceAll(`class Page:
    def _repr_html_(self):
        return """<meta http-equiv="refresh" content="0;URL"><link rel="stylesheet" href="URL">
<table id="injected" style="background: url(URL)"><tr><td>a cell</table><a href="URL">a link</a>
<img src="URL" onerror="window.ran = true"><script>window.ran = true</script>"""
Page()`, "URL", elsewhere.URL))
		frame := p.frame(n.url)
		frame.sees("#injected", "a cell")
		frame.until(`$("img").complete && !$("a").dispatchEvent(new MouseEvent("click", {cancelable: true}))`)
		if origin := eval[string](frame, `origin`); origin != "null" || eval[bool](frame, `"ran" in window`) || hits.Load() > 0 {
			t.Errorf("the frame has the origin %s, made %d requests, or ran a script", origin, hits.Load())
		}
		p.until(`!$("#injected") && $("#output iframe").contentDocument === null`)
	})
	in("quotas hold", func(t *testing.T, p *page) {
		p.until(busy, adminKey, 0)
		quotas := &api.Quotas{ConcurrentRuns: 1}
		must(n.registry.PatchTenant(t.Context(), "acme", api.TenantRequest{Quotas: quotas}))
		p.until(`fetch("/run", {method: "POST", headers: {"X-API-Key": %s}, body: '{"code": "import time; time.sleep(600)"}'}).catch(() => {})`, key.Key)
		p.until(busy, adminKey, 1)
		p.play("1")
		p.sees("#output", "Refused: ", "concurrent")
	})
}
