package session

import (
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/rung/rung/api"
)

func TestAnIDLeadsOnlyItsOwnerHome(t *testing.T) {
	id := newID("0123456789ab", "acme/1")
	if home, ok := HomeOf(id, "acme/1"); !ok || home != "0123456789ab" {
		t.Errorf("%s gave %q, %v", id, home, ok)
	}
	for id, owner := range map[string]string{id: "acme/2", id + "0": "acme/1", id[:20]: "acme/1", "": "", "ses_../" + id[7:]: "acme/1", strings.ToUpper(id): "acme/1"} {
		if _, ok := HomeOf(id, owner); ok {
			t.Errorf("%q is %q's", id, owner)
		}
	}
}

func TestLifetimes(t *testing.T) {
	onNode(t, Options{Ceilings: api.Lifetimes{IdleTimeoutMS: 600_000, LifetimeMS: 1_800_000}}, func(t *testing.T, n *node) {
		idle, busy := n.create(defaults), n.create(api.Lifetimes{LifetimeMS: 60_000})
		n.gives(idle, "py", "add a", "a", "")
		n.ok(busy.Update(api.Lifetimes{IdleTimeoutMS: 1000}))
		running, queued := n.begin(busy, "py", "wait"), n.begin(busy, "py", "")
		time.Sleep(50 * time.Second)
		n.ok(busy.Update(api.Lifetimes{LifetimeMS: 1_800_000}))
		if r := busy.Record(); r.ExpiresAt.Sub(r.CreatedAt) != 30*time.Minute || r.IdleTimeoutMS != 1000 {
			t.Errorf("the update gave %+v", r)
		}

		time.Sleep(249 * time.Second)
		n.is(idle, api.SessionRunning)
		time.Sleep(2 * time.Second)
		n.is(idle, api.SessionPaused)
		time.Sleep(298 * time.Second)
		n.find(idle.id)
		time.Sleep(time.Second)
		n.refuses(idle.Resume(t.Context()), api.CodeNotFound, "ended")

		n.check(<-running, api.StatusCancelled, "", "was ended")
		n.refuses((<-queued).err, api.CodeNotFound, "ended")
		n.reported(ActionPause, ActionExpire, ActionExpire)

		n.create(defaults)
		n.with(func() { n.deleted = true })
		time.Sleep(2 * chargeEvery * sweepPeriod)
		n.leftNothing()
	})
}

func TestAStartOnTheWrongStoreErasesNothing(t *testing.T) {
	onNode(t, Options{}, func(t *testing.T, n *node) {
		s := n.create(defaults)
		n.gives(s, "py", "add a", "a", "")
		n.with(func() { n.deleted = true })
		n = n.restart()
		time.Sleep(time.Hour)
		n.with(func() { n.deleted = false })
		n.gives(n.find(s.id), "py", "add b", "ab", "")

		time.Sleep(2 * chargeEvery * sweepPeriod)
		n.with(func() { n.deleted = true })
		time.Sleep(2 * chargeEvery * sweepPeriod)
		n.leftNothing()
	})
}

func TestBadRequestsAreRefusedByName(t *testing.T) {
	onNode(t, Options{}, func(t *testing.T, n *node) {
		most := DefaultCeilings()
		s := n.create(most)
		for field, l := range map[string]api.Lifetimes{
			"pause_after_ms": {PauseAfterMS: most.PauseAfterMS + 1}, "idle_timeout_ms": {IdleTimeoutMS: -1}, "lifetime_ms": {LifetimeMS: 1 << 62},
		} {
			_, err := n.Create(t.Context(), record(), l)
			n.refuses(err, api.CodeInvalidRequest, field)
			n.refuses(s.Update(l), api.CodeInvalidRequest, field)
		}
		for part, change := range map[string]func(*Record){
			"metadata":   func(r *Record) { r.Metadata = map[string]string{"k": strings.Repeat("v", maxMetadataBytes)} },
			"env":        func(r *Record) { r.Env = map[string]string{"k": strings.Repeat("v", maxEnvBytes)} },
			"RUNG_TIERS": func(r *Record) { r.Tier = api.MicroVM },
		} {
			r := record()
			change(&r)
			if _, err := n.Create(t.Context(), r, defaults); api.CodeOf(err) == "" || !strings.Contains(err.Error(), part) {
				t.Errorf("got %v, want %q", err, part)
			}
		}
		s.End()
		s.End()
		n.leftNothing()
	})
}

func TestEndingInTheMiddleOfASaveOrAResumeLeavesNothing(t *testing.T) {
	onNode(t, Options{}, func(t *testing.T, n *node) {
		saving, waking := n.create(defaults), n.create(defaults)
		n.ok(waking.Pause(t.Context()))
		n.keeper.with(func() {
			n.keeper.onSave = func(*fakeBox) error { <-saving.ctx.Done(); return nil }
			n.keeper.onResume = func() error { <-waking.ctx.Done(); return nil }
		})
		forked, ran := behind(func() error { _, err := saving.Fork(t.Context(), 2); return err }), n.begin(waking, "py", "")
		saving.End()
		waking.End()
		n.refuses(<-forked, api.CodeNotFound, "ended")
		n.refuses((<-ran).err, api.CodeNotFound, "ended")
		n.leftNothing()
	})
}

func TestAShutdownKeepsTheStateAndACrashNeverReplaysAnOldOne(t *testing.T) {
	onNode(t, Options{}, func(t *testing.T, n *node) {
		s := n.create(defaults)
		running, home := n.begin(s, "py", "add a; wait"), n.Home()
		n = n.restart()
		n.check(<-running, api.StatusCancelled, "a", "")
		n.refuses(s.Resume(t.Context()), api.CodeSessionUnavailable, "shutting down")
		if list := n.List("acme/1"); len(list) != 1 || n.held != 1 || n.Home() != home || len(n.List("acme/2")) != 0 {
			t.Fatalf("%s has %+v, and %d in the quota", n.Home(), list, n.held)
		}
		s = n.find(s.id)
		n.gives(s, "py", "add b; write f", "ab", "")
		n.gives(s, "sh", "add c", "c", "")

		n = n.crash()
		n.reported(ActionLost)
		s = n.find(s.id)
		n.gives(s, "py", "", "", "without saving")
		n.holds(s, "f", "f")
		n = n.restart()
		s = n.find(s.id)
		n.gives(s, "py", "", "", "")
		n.gives(s, "sh", "", "", "without saving")
	})
}

func TestWhatCannotBeReadIsLeftAloneAndWhatIsHalfDoneIsRemoved(t *testing.T) {
	onNode(t, Options{}, func(t *testing.T, n *node) {
		good, home := n.create(defaults), n.Home()
		n.gives(good, "py", "add a; write f", "a", "")
		n.ok(n.Close(t.Context()))
		whole := string(must(os.ReadFile(filepath.Join(good.dir, recordFile))))
		put := func(content string, path ...string) string {
			file := filepath.Join(n.options.Dir, filepath.Join(path...))
			n.ok(os.MkdirAll(filepath.Dir(file), 0o700))
			n.ok(os.WriteFile(file, []byte(content), 0o600))
			return file
		}
		kept := map[string]bool{put("", newID(home, "x"), "shelf", "blob"): false, put("", good.id, scratchPrefix+"1", "memory"): false}
		for _, text := range []string{"", "{}", whole, whole[:len(whole)/2], `{"format": 2, "limits": "other"}`} {
			kept[put(text, newID(home, "acme/1"), recordFile)] = true
		}
		put("damaged", homeFile)

		n = startNode(t, n.options)
		if list := n.List(""); len(list) != 1 || n.Home() != home {
			t.Fatalf("%s has %+v", n.Home(), list)
		}
		n.gives(n.find(good.id), "py", "", "a", "")
		for file, want := range kept {
			if _, err := os.Stat(file); (err == nil) != want {
				t.Errorf("%s should be kept (%v), and gives %v", file, want, err)
			}
		}
	})
}

// The record in testdata is never rewritten: a later format must still read it.
func TestFormat1IsRead(t *testing.T) {
	dir := t.TempDir()
	if err := os.CopyFS(dir, os.DirFS("testdata/format1")); err != nil {
		t.Fatal(err)
	}
	m := must(Open(Options{Dir: dir}))
	defer m.Close(t.Context())
	at := time.Date(2026, 12, 30, 3, 0, 0, 0, time.UTC)
	want := stored{
		Format: 1, Language: api.Python, Fork: true, Interpreters: map[string]string{"python": "", "bash": "lost"}, Notice: "a file is missing", ShelfBytes: 8192,
		Record: Record{Owner: "acme/1", KeyID: "key_1", Env: map[string]string{"MODE": "test"}, Grant: []byte(`{"kept":true}`), Session: api.Session{
			ID: "ses_0123456789ab00112233445566778899aabb8150a58f", Tier: api.GVisor, Route: api.Route{Score: 30, Node: "a"}, State: api.SessionPaused, Tenant: "acme", User: "ann", Image: "default",
			Limits: api.DefaultLimits(), Network: &api.Network{Allow: []string{"api.example.com"}}, Secrets: []string{"TOKEN"}, Packages: []string{"rich"},
			Metadata: map[string]string{"chat": "7"}, ForkedFrom: "ses_parent", PauseAfterMS: 1000, IdleTimeoutMS: 2000,
			CreatedAt: at, LastUsedAt: at.Add(time.Minute), ExpiresAt: at.Add(time.Hour),
		}},
	}
	if all := m.all(); len(all) != 1 || !reflect.DeepEqual(all[0].data, want) {
		t.Fatalf("got %+v, want %+v", all, want)
	}
}

// BenchmarkSweep is one second's work for 10,000 paused sessions.
func BenchmarkSweep(b *testing.B) {
	m := must(Open(Options{Dir: b.TempDir()}))
	m.hooks = &node{}
	for range 10_000 {
		r := record()
		r.ID, r.LastUsedAt, r.ExpiresAt, r.IdleTimeoutMS = newID(m.home, r.Owner), time.Now(), time.Now().Add(time.Hour), dayMS
		m.sessions[r.ID] = m.newSession(stored{Record: r})
	}
	for round := 1; b.Loop(); round++ {
		now := time.Now()
		for _, s := range m.all() {
			s.tend(now, round)
		}
	}
}
