package session

import (
	"context"
	"math"
	"math/rand/v2"
	"os"
	"strings"
	"sync"
	"testing"

	"github.com/rung/rung/api"
	"github.com/rung/rung/tiers"
	"github.com/rung/rung/tiers/tiertest"
)

// Callers of three sessions, with room for two, do everything at once on the real clock. No cell's effect may be lost, or happen twice.
func TestNoOrderOfCallsLosesState(t *testing.T) {
	keeper := &fakeKeeper{}
	n := &node{t: t, keeper: keeper, quota: math.MaxInt}
	m := must(Open(Options{Dir: t.TempDir(), Tiers: []tiers.Tier{keeper}, MaxRunning: 2}))
	m.freeBytes = func(string) int64 { return math.MaxInt64 }
	m.Start(n)
	r := record()
	r.Limits.QueueTimeoutMS = tiertest.Patience.Milliseconds()
	var sessions []*Session
	for range 3 {
		sessions = append(sessions, must(m.Create(t.Context(), r, defaults)))
	}
	var callers sync.WaitGroup
	for i := range 9 {
		callers.Go(func() { meddle(t, m, sessions[i%3], string(rune('a'+i)), rand.New(rand.NewPCG(1, uint64(i)))) })
	}
	callers.Wait()
	for _, s := range sessions {
		s.End()
	}
	n.ok(m.Close(t.Context()))
	if left := must(os.ReadDir(m.options.Dir)); len(left) != 1 || m.diskBytes.Load() != 0 || len(keeper.alive()) != 0 {
		t.Errorf("left %v, %d bytes and %d boxes", left, m.diskBytes.Load(), len(keeper.alive()))
	}
}

func meddle(t *testing.T, m *Manager, s *Session, interpreter string, dice *rand.Rand) {
	want := ""
	adds := func(s *Session) {
		if r := run(t.Context(), s, interpreter, "add x; write "+interpreter); r.err != nil || r.StateLost || r.stdout != want+"x" {
			t.Errorf("%s gave %q, %+v, %v; want %q", interpreter, r.stdout, r.Result, r.err, want+"x")
		}
	}
	for range 20 {
		var err error
		switch dice.IntN(8) {
		case 0:
			err = s.Pause(t.Context())
		case 1:
			var forks []api.Session
			if forks, err = s.Fork(t.Context(), 1); err == nil {
				fork, _ := m.Get(forks[0].ID)
				adds(fork)
				fork.End()
			}
		case 2:
			ctx, leave := context.WithCancel(t.Context())
			go leave()
			_ = s.Resume(ctx)
		case 3:
			_, err = s.Files().Write(t.Context(), interpreter, strings.NewReader(want), -1)
		default:
			adds(s)
			want += "x"
		}
		if err != nil {
			t.Error(err)
		}
	}
}
