package cluster

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/rung/rung/api"
	"github.com/rung/rung/store/redistest"
)

func TestARunCrossesEncryptedAndOnlyOnTheSendersWord(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	b, wire := joinByWire(t, server, "b")
	a := join(t, server, "a")

	a.seat(t, "unused").Release()
	eventually(t, "an unused sandbox is given up", func() bool { return b.held.Load() == 0 })
	code := strings.Repeat("a tenant's <code> ", 300_000)
	if reply, err := a.seat(t, code).Run(t.Context(), nil); err != nil || reply.Stdout != code || b.begun.Load() != 1 {
		t.Errorf("%d programs began, and the last gave %v", b.begun.Load(), err)
	}
	if wire.saw("a tenant's") {
		t.Error("the code crossed in clear text")
	}

	_, err := a.hand(t.Context(), a.Peers()[0], "refuse")
	if refusal, ok := err.(*api.Error); !ok || refusal.Code != api.CodeOverloaded || refusal.RetryAfter != time.Second { //nolint:errorlint // It must be bare.
		t.Errorf("a refusal came back as %#v", err)
	}
	_, err = a.seat(t, "fault").Run(t.Context(), nil)
	wantError(t, err, api.CodeInternal, "on node b; its log has the cause, under run_1")
}

func TestACancelledRunStopsOnThePeerAndKeepsItsOutput(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	b, a := join(t, server, "b"), join(t, server, "a")
	ctx, cancel := context.WithCancel(t.Context())
	go func() {
		for b.begun.Load() == 0 && ctx.Err() == nil {
			time.Sleep(time.Millisecond)
		}
		cancel()
	}()
	if reply, err := a.seat(t, "wait").Run(ctx, nil); err != nil || reply.Status != api.StatusCancelled || reply.Stdout != "wait" {
		t.Errorf("got %+v, %v", reply, err)
	}
}

func TestALostPeerGivesAClearErrorAndBothEndsLetGo(t *testing.T) {
	t.Parallel()
	impatient := func(o *Options) { o.Silence = 2 * time.Second }
	for name, lose := range map[string]func(*wire){"it dies": (*wire).cut, "it hangs": func(w *wire) { w.silent.Store(true) }} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			server := redistest.Start(t)
			b, wire := joinByWire(t, server, "b", impatient)
			a := join(t, server, "a", impatient)
			var peer *Peer
			ended := make(chan error, 1)
			// A stalled machine may make such impatient nodes lose each other early.
			eventually(t, "the program begins", func() bool {
				peers := a.Peers()
				if len(peers) == 0 {
					return false
				}
				peer = peers[0]
				seat, err := a.hand(t.Context(), peer, "wait")
				if err != nil {
					return false
				}
				go func() { _, err := seat.Run(t.Context(), nil); ended <- err }()
				eventually(t, "it begins or fails", func() bool { return b.begun.Load() > 0 || len(ended) > 0 })
				return b.begun.Load() > 0 || <-ended == nil
			})
			lose(wire)
			wantError(t, <-ended, api.CodeInternal, "node b died or stopped answering")
			eventually(t, "the program is stopped", func() bool { return b.cancelled.Load() == b.begun.Load() && b.held.Load() == 0 })

			wire.silent.Store(true)
			_, err := a.hand(t.Context(), peer, "more")
			wantError(t, err, api.CodeTierUnavailable, "the program didn't run")
		})
	}
}

func TestADrainingNodeTakesNoMoreAndFinishesWhatItHas(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	b, a := join(t, server, "b"), join(t, server, "a")
	seat := a.seat(t, "wait")
	drained := make(chan error, 1)
	go func() { drained <- b.Drain(t.Context()) }()
	eventually(t, "its peer knows", func() bool { return a.Peers()[0].Draining() })
	_, err := a.hand(t.Context(), a.Peers()[0], "more")
	wantError(t, err, api.CodeTierUnavailable, "node b is draining")
	if len(drained) > 0 {
		t.Error("it didn't wait for its run")
	}
	close(b.finish)
	if reply, err := seat.Run(t.Context(), nil); err != nil || reply.Status != api.StatusOK || <-drained != nil {
		t.Errorf("got %+v, %v", reply, err)
	}
	_ = b.Close()
	eventually(t, "it has left", func() bool { return len(a.Peers()) == 0 })
}

func TestClosingCancelsAPeersRunAndSaysWhy(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	b, a := join(t, server, "b"), join(t, server, "a")
	go func() {
		for b.begun.Load() == 0 && t.Context().Err() == nil {
			time.Sleep(time.Millisecond)
		}
		b.cancel()
	}()
	reply, err := a.seat(t, "wait").Run(t.Context(), nil)
	if err != nil || reply.Status != api.StatusCancelled || !strings.Contains(strings.Join(reply.Route.Reasons, ""), "node b shut down") {
		t.Errorf("got %+v, %v", reply, err)
	}
}
