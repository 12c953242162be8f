package gateway

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rung/rung/api"
	"github.com/rung/rung/dispatch"
	"github.com/rung/rung/tiers"
	"github.com/rung/rung/wasm/wasmtest"
)

func (r *rig) batch(body string, headers ...string) reply {
	r.t.Helper()
	return r.call(r.key, "POST /run/batch", strings.NewReader(body), headers...)
}

// openBatch returns once the headers have come.
func (r *rig) openBatch(body string) io.ReadCloser {
	r.t.Helper()
	request := must(http.NewRequest(http.MethodPost, "http://"+r.addr+"/run/batch", strings.NewReader(body)))
	request.Header.Set(headerAPIKey, r.key)
	response := must(r.client.Do(request)) //nolint:bodyclose // The clean-up closes it.
	r.t.Cleanup(func() { response.Body.Close() })
	if response.StatusCode != http.StatusOK {
		r.t.Fatalf("got %d %s", response.StatusCode, must(io.ReadAll(response.Body)))
	}
	return response.Body
}

// linesOf holds a reply to having one line for each of n runs, as described, and sorts them.
func linesOf(t testing.TB, body []byte, n int) []api.BatchLine {
	t.Helper()
	lines, seen := make([]api.BatchLine, n), map[int]bool{}
	for text := range strings.Lines(string(body)) {
		var line api.BatchLine
		var loose any
		if json.Unmarshal([]byte(text), &line) != nil || json.Unmarshal([]byte(text), &loose) != nil || seen[line.Index] || !strings.HasSuffix(text, "\n") {
			t.Fatalf("a bad or repeated line: %.300q", text)
		}
		if err := description().Components.Schemas["BatchLine"].Value.VisitJSON(loose); err != nil {
			t.Fatalf("%.1000v", err)
		}
		lines[line.Index], seen[line.Index] = line, true
	}
	if len(seen) != n {
		t.Fatalf("got %d lines, want %d: %.500s", len(seen), n, body)
	}
	return lines
}

// gist is a line's output, or else its error.
func gist(line api.BatchLine) string {
	if line.Error != nil {
		return line.Error.Error()
	}
	return string(line.Status) + ": " + line.Stdout
}

func runsOf(n int, run string) string { return "[" + strings.Repeat(run+",", n-1) + run + "]" }

func TestABatchOnWasm(t *testing.T) {
	r := serveRungs(t, 0, wasmtest.New(t))
	const patient = `"limits":{"timeout_ms":600000,"memory_mb":200}`

	t.Run("each run is laid over the base, and a bad one fails alone", func(t *testing.T) {
		const base = `{"code":"import os, sys\nprint(repr(sys.stdin.read()), sys.argv[1:], os.getenv('A'), os.getenv('B'), {f: open(f).read() for f in sorted(os.listdir())})",
			"stdin":"in","args":["x"],"env":{"A":"1"},"files":[{"path":"f","content":"YmFzZQ==","encoding":"base64"}],` + patient + `}`
		cases := [][2]string{
			{`{}`, `ok: 'in' ['x'] 1 None {'f': 'base'}`},
			{`{"stdin":null,"args":null,"env":{},"files":[],"language":"","limits":{"timeout_ms":0}}`, `ok: 'in' ['x'] 1 None {'f': 'base'}`},
			{`{"stdin":"","args":[],"env":{"A":""}}`, `ok: '' []  None {'f': 'base'}`},
			{`{"stdin":"own","args":["y","z"],"env":{"B":"2"}}`, `ok: 'own' ['y', 'z'] 1 2 {'f': 'base'}`},
			{`{"files":[{"path":"g","content":"own"}]}`, `ok: 'in' ['x'] 1 None {'f': 'base', 'g': 'own'}`},
			{`{"files":[{"path":"/workspace/./f","content":"own"}]}`, `ok: 'in' ['x'] 1 None {'f': 'own'}`},
			{`{"code":"open('f', 'w').write('spoilt'); print('wrote')"}`, "ok: wrote"},
			{`{"language":"js","code":"console.log(process.env.A)"}`, "ok: 1"},
			{`{"code":"bytearray(300 << 20)","limits":{"output_bytes":9999}}`, "memory_limit"},
			{`{"code":"raise SystemExit(3)"}`, "error: "},
			{`{"code":""}`, "invalid_request: code: is missing or empty"},
			{`{"language":"wasm"}`, "invalid_request: code:"},
			{`{"language":"cobol"}`, "invalid_request: language:"},
			{`{"limits":{"memory_mb":99999}}`, "invalid_request: limits.memory_mb:"},
			{`{"risk":{"reach":"far"}}`, "invalid_request: risk.reach:"},
			{`{"files":[{"path":"ok"},{"path":"../x"}]}`, "invalid_request: files[1].path:"},
			{`{"files":[{"path":"f/g"}]}`, `invalid_request: files: the base's "f" is a folder in the path of files[0]`},
			{`{"session":"s"}`, "invalid_request: session: a batch's runs are isolated"},
			{`{"language":"bash","code":"true"}`, "tier_unavailable: the program needs the language bash"},
			{`{"code":"__import__('num' + 'py')"}`, "tier_unavailable: the program needs the module numpy"},
			{`{}`, `ok: 'in' ['x'] 1 None {'f': 'base'}`},
		}
		var runs []string
		for _, c := range cases {
			runs = append(runs, c[0])
		}
		got := r.in(t).batch(`{"base":` + base + `,"runs":[` + strings.Join(runs, ",") + `]}`).is(200)
		for i, line := range linesOf(t, got.body, len(cases)) {
			if !strings.HasPrefix(gist(line), cases[i][1]) {
				t.Errorf("%s gave %q, want %q", cases[i][0], gist(line), cases[i][1])
			}
			if want := fmt.Sprintf("%s_%d", got.header.Get("X-Request-Id"), i); line.Error == nil && line.ID != want {
				t.Errorf("the id is %s, want %s", line.ID, want)
			}
		}
	})

	t.Run("runs share nothing, wait for quotas, and are each audited", func(t *testing.T) {
		const n = 200
		r := r.in(t)
		r.admin("PATCH /admin/tenants/default", `{"quotas":{"concurrent_runs":2}}`).is(200)
		var runs []string
		for i := range n {
			runs = append(runs, fmt.Sprintf(`{"stdin":"%d"}`, i))
		}
		got := r.batch(`{"base":{"code":"import sys\nsys.seen = getattr(sys, 'seen', '') + input()\nprint(sys.seen)",`+patient+`},"runs":[`+strings.Join(runs, ",")+`]}`,
			"X-Rung-User: ann", "X-Rung-Tier: wasm").is(200)
		for i, line := range linesOf(t, got.body, n) {
			if want := fmt.Sprintf("ok: %d\n", i); gist(line) != want {
				t.Fatalf("got %q, want %q", gist(line), want)
			}
		}
		records := decoded[api.AuditPage](r.admin("GET /admin/audit?limit=1000", ""), 200).Records
		records = slices.DeleteFunc(records, func(record api.AuditRecord) bool { return record.User != "ann" })
		if len(records) != n || records[0].Pin != api.Wasm || records[0].CodeSHA256 == "" {
			t.Errorf("got %d records, such as %+v", len(records), records[:min(1, len(records))])
		}
	})
}

func TestABadBatchIsRefusedWhole(t *testing.T) {
	r, _ := serve(t, 0)
	for body, words := range map[string]string{
		``:                                                "runs: is missing or empty",
		`{"base":{"code":"1"},"runs":[]}`:                 "runs: is missing or empty",
		`{"code":"1"}`:                                    `did you mean "base.code"`,
		`[{"code":"1"}]`:                                  "must be a JSON object",
		`{"runs":[{},null]}`:                              "runs[1]: must be an object",
		`{"runs":[{},{"limits":{"x":1}}]}`:                "runs[1].limits.x: unknown field",
		`{"runs":[{}],"concurrency":-1}`:                  "concurrency: -1 is negative",
		`{"runs":[{}],"base":{"session":"s"}}`:            "base.session: a batch's runs are isolated",
		`{"runs":[{}],"base":{"language":"cobol"}}`:       "base.language:",
		`{"runs":[{}],"base":{"limits":{"cpus":99}}}`:     "base.limits.cpus:",
		`{"runs":[{}],"base":{"files":[{"path":"../"}]}}`: "base.files[0].path:",
	} {
		r.batch(body).refused(400, api.CodeInvalidRequest, words)
	}
	r.batch(`{"runs":[{},{"user":"bob"}]}`, "X-Rung-User: ann").refused(400, api.CodeInvalidRequest, "runs[1].user:")
	r.batch(`{"runs":[{}]}`, "X-Rung-Tier: docker").refused(400, api.CodeInvalidRequest, api.HeaderTier)
	r.batch(`{"runs":[{}],"base":{"risk":{"reach":"private"}}}`, "X-Rung-Tier: wasm").refused(403, api.CodeTierNotAllowed, "wasm")
	r.batch(`{"runs":`+runsOf(api.MaxBatchRuns+1, "{}")+`}`).refused(413, api.CodeTooLarge, "runs: has over 100000 entries")
	r.key = decoded[api.Key](r.admin("POST /admin/tenants/default/keys", ""), 201).Key
	r.batch(`{"runs":[{}],"base":{"secrets":["S"]}}`).refused(403, api.CodeForbidden, "secret")

	lines := linesOf(t, r.batch(`{"base":{"code":"hi","risk":{"reach":"public"}},"runs":[{"secrets":["S"]},{"risk":{"reach":"none"}},{"code":"panic"},{"code":"fault"}]}`).is(200).body, 4)
	if lines[0].Error.Code != api.CodeForbidden || lines[1].Route.Reach != api.ReachPublic {
		t.Errorf("got %v and %+v", lines[0].Error, lines[1].RunReply)
	}
	for _, line := range lines[2:] {
		if line.Error.Code != api.CodeInternal || strings.Contains(line.Error.Message, "private") || !strings.Contains(r.logged.String(), fmt.Sprintf("runs[%d]: ", line.Index)) {
			t.Errorf("got %v, and logged %.500s", line.Error, r.logged.String())
		}
	}
}

// held starts a batch of ten runs, and returns while the first is held and the others haven't begun.
func held(t *testing.T, silence time.Duration) (*rig, *puppet, io.ReadCloser) {
	p := newPuppet()
	r := assemble(t, 0, dispatch.Options{Tiers: []tiers.Tier{p}})
	r.silence = silence
	body := r.listen().openBatch(`{"concurrency":1,"base":{"code":"hold"},"runs":` + runsOf(10, "{}") + `}`)
	await(t, p.holding)
	return r, p, body
}

// endsWith checks the first run's line, and that of each of the others.
func endsWith(t *testing.T, body io.Reader, first, others string) {
	t.Helper()
	for i, line := range linesOf(t, must(io.ReadAll(body)), 10) {
		if want := []string{first, others}[min(i, 1)]; !strings.HasPrefix(gist(line), want) {
			t.Errorf("run %d gave %q, want %q", i, gist(line), want)
		}
	}
}

func TestABatchThatIsStoppedStillAnswersForEachRun(t *testing.T) {
	t.Run("by its key's revocation", func(t *testing.T) {
		r, _, body := held(t, silence)
		r.admin("DELETE /admin/keys/"+must(r.tenants.Authenticate(r.key)).Key.ID, "").is(204)
		endsWith(t, body, "cancelled", "unauthorized: the API key")
	})
	t.Run("by the end of a drain", func(t *testing.T) {
		r, _, body := held(t, silence)
		go func() { _ = r.Shutdown(ended()) }()
		endsWith(t, body, "cancelled", "overloaded: the server is shutting down")
	})
	t.Run("during a drain", func(t *testing.T) {
		t.Parallel()
		r, p, body := held(t, silence)
		drained := make(chan error, 1)
		go func() { drained <- r.Shutdown(context.Background()) }()
		lines := bufio.NewReader(body)
		var unbegun string
		for range 9 {
			unbegun += must(lines.ReadString('\n'))
		}
		p.resume <- struct{}{}
		endsWith(t, io.MultiReader(strings.NewReader(unbegun), lines), "ok: hold", errUnbegun.Error())
		if err := await(t, drained); err != nil {
			t.Error(err)
		}
	})
}

func TestABatchHasHeartbeatsAndEndsWithItsClient(t *testing.T) {
	r, p, body := held(t, time.Millisecond)
	lines := bufio.NewReader(body)
	if beats := string(must(lines.Peek(2))); beats != "  " {
		t.Errorf("the heartbeats are %q", beats)
	}
	p.resume <- struct{}{}
	if line := linesOf(t, must(lines.ReadBytes('\n')), 1)[0]; gist(line) != "ok: hold" {
		t.Errorf("got %s", gist(line))
	}
	await(t, p.holding)
	body.Close()
	await(t, p.cancelled)
	if err := r.Shutdown(context.Background()); err != nil || len(p.holding) > 0 || r.bodies.total != 0 {
		t.Errorf("%v, with %d more runs begun and %d bytes held", err, len(p.holding), r.bodies.total)
	}
}

func TestATenantsOpenBatchesAreBounded(t *testing.T) {
	r, _, body := held(t, time.Hour)
	r.batches.mu.Lock()
	for tenant := range r.batches.byTenant {
		r.batches.byTenant[tenant] += maxOpenBatches - 1
	}
	r.batches.mu.Unlock()
	const another = `{"runs": [{"code": "quick"}]}`
	if got := r.batch(another); got.status != http.StatusTooManyRequests || !strings.Contains(string(got.body), "batches open") {
		t.Errorf("one too many got %d %s", got.status, got.body)
	}
	body.Close()
	eventually(t, func() bool { return r.batch(another).status == http.StatusOK })
}
