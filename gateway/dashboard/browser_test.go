package dashboard_test

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/rung/rung/tiers/tiertest"
	"github.com/rung/rung/wasm"
)

var closeBrowser = func() {}

func TestMain(m *testing.M) {
	wasm.ServeIfWorker()
	defer func() { closeBrowser() }()
	m.Run()
}

// browser is the one Chromium that all the tests share.
var browser = sync.OnceValues(func() (context.Context, error) {
	path, err := exec.LookPath("chromium")
	if err != nil {
		return nil, fmt.Errorf("install chromium: %w", err)
	}
	allocator, free := chromedp.NewExecAllocator(context.Background(), append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(path), chromedp.StartTimeout(tiertest.Patience), chromedp.DisableGPU,
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true), chromedp.Flag("no-proxy-server", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"),
		chromedp.Flag("no-sandbox", os.Geteuid() == 0),
	)...)
	ctx, stop := chromedp.NewContext(allocator)
	closeBrowser = func() {
		stop()
		free()
	}
	return ctx, chromedp.Do(ctx)
})

// page is the dashboard in a browser profile of its own.
type page struct {
	t   *testing.T
	ctx context.Context
}

// open loads the dashboard. An uncaught exception, or a breach of the page's own policy, fails the test.
func (n *node) open(fragment string) *page {
	n.t.Helper()
	parent, err := browser()
	if err != nil {
		tiertest.Missing(n.t, err)
	}
	ctx, closeTab := chromedp.NewContext(parent, chromedp.WithNewBrowserContext())
	messages := chromedp.Console(ctx)
	var watching sync.WaitGroup
	watching.Go(func() {
		for message, err := range messages {
			if err != nil {
				return
			}
			if message.Type == chromedp.ConsoleException || strings.Contains(message.Text, "Content Security Policy") && strings.HasSuffix(message.URL, ".js") {
				n.t.Errorf("the page failed at %s:%d: %s", message.URL, message.Line+1, message.Text)
			}
		}
	})
	n.t.Cleanup(func() {
		closeTab()
		watching.Wait()
	})
	p := &page{n.t, ctx}
	p.do(chromedp.EmulateViewport(1280, 900), chromedp.Navigate(n.url+"/dashboard"+fragment))
	return p
}

// signedIn opens the dashboard, and signs in from the keyboard.
func (n *node) signedIn(fragment string) *page {
	n.t.Helper()
	p := n.open(fragment)
	p.until(`document.activeElement.id === "admin-key"`)
	p.write(adminKey)
	p.press(kb.Enter)
	p.sees("#link", "Live")
	return p
}

func (p *page) do(actions ...chromedp.Action[chromedp.Void]) {
	p.t.Helper()
	ctx, cancel := context.WithTimeout(p.ctx, tiertest.Patience)
	defer cancel()
	if err := chromedp.Do(ctx, actions...); err != nil {
		p.t.Fatal(err)
	}
}

// script fills a format's %s with arguments as JSON, and gives it $ for querySelector.
func script(format string, args ...any) string {
	quoted := make([]any, len(args))
	for i, arg := range args {
		quoted[i] = must(json.Marshal(arg))
	}
	return "(async ($) => (" + fmt.Sprintf(format, quoted...) + "))((s) => document.querySelector(s))"
}

func try[T any](ctx context.Context, source string) (T, error) {
	ctx, cancel := context.WithTimeout(ctx, tiertest.Patience)
	defer cancel()
	return chromedp.Run(ctx, chromedp.Evaluate[T](source, chromedp.EvalAwaitPromise))
}

func eval[T any](p *page, expression string, args ...any) T {
	p.t.Helper()
	value, err := try[T](p.ctx, script(expression, args...))
	if err != nil {
		p.t.Fatalf("%s: %v", script(expression, args...), err)
	}
	return value
}

// until waits for a condition. One that throws, as during a reload, isn't true yet.
func (p *page) until(condition string, args ...any) {
	p.t.Helper()
	source := script("!!("+condition+")", args...)
	for end := time.Now().Add(tiertest.Patience); ; time.Sleep(30 * time.Millisecond) {
		ok, err := try[bool](p.ctx, source)
		if ok {
			return
		}
		if time.Now().After(end) || p.ctx.Err() != nil {
			text, _ := try[string](p.ctx, "document.body.innerText")
			p.t.Fatalf("never true (%v): %s\n%s", err, source, text)
		}
	}
}

// sees waits until an element is visible, and holds all these words.
func (p *page) sees(selector string, words ...string) {
	p.t.Helper()
	p.until(`$(%[1]s).checkVisibility() && (%[2]s ?? []).every((w) => $(%[1]s).innerText.replace(/\s+/g, " ").includes(w))`, selector, words)
}

// use presses a key on a control, once that can take the focus.
func (p *page) use(selector, key string) {
	p.t.Helper()
	p.focus(selector)
	p.press(key)
}

func (p *page) focus(selector string) {
	p.t.Helper()
	p.until(`$(%[1]s).focus(), document.activeElement === $(%[1]s)`, selector)
}

func (p *page) press(keys string) {
	p.t.Helper()
	p.do(chromedp.KeyEvent(keys))
}

func (p *page) write(text string) {
	p.t.Helper()
	if _, err := chromedp.Call(p.ctx, input.InsertText, input.InsertTextParams{Text: text}); err != nil {
		p.t.Fatal(err)
	}
}

// fill replaces a field's text.
func (p *page) fill(selector, text string) {
	p.t.Helper()
	p.focus(selector)
	p.until(`$(%s).select(), true`, selector)
	p.write(text)
}

// choose picks an option, once the list has it.
func (p *page) choose(selector, value string) {
	p.t.Helper()
	p.until(`[...$(%[1]s).options].some((o) => o.value === %[2]s) &&
		($(%[1]s).value = %[2]s, $(%[1]s).dispatchEvent(new Event("change", {bubbles: true})))`, selector, value)
}
