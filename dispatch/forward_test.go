package dispatch

import (
	"bytes"
	"fmt"
	"io"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/rung/rung/api"
	"github.com/rung/rung/store/redistest"
	"github.com/rung/rung/tiers"
	"github.com/rung/rung/warmpool"
)

// onRead is an endless file that calls a function at each read.
type onRead func()

func (f onRead) Read(p []byte) (int, error) { f(); return copy(p, "a"), nil }

func TestFilesAndOutputArriveWholeOrNotAtAll(t *testing.T) {
	t.Parallel()
	bothWays(t, func(t *testing.T, s, home *site) {
		s.open(api.SessionRequest{})
		files, sent := s.Files(s.on()), bytes.Repeat([]byte("\xff\x00abc"), 1<<20)
		equal(s.rig, must(files.Write(t.Context(), "a", bytes.NewReader(sent), -1)).Size, int64(len(sent)))
		content, info, err := files.Open(t.Context(), "a")
		if err != nil || info.Size != int64(len(sent)) || !bytes.Equal(must(io.ReadAll(content)), sent) || content.Close() != nil {
			t.Errorf("the download differs: %+v, %v", info, err)
		}
		s.recorded(`"outcome":"ok","detail":"5242880 bytes"`)

		if _, err := files.Write(t.Context(), "b", io.MultiReader(bytes.NewReader(sent), iotest.ErrReader(io.ErrUnexpectedEOF)), -1); err == nil {
			t.Error("an upload that broke off succeeded")
		}
		await(t, "the upload has ended", func() bool { return !must(s.Session(t.Context(), s.on())).Busy })
		if _, placed := home.linux[api.GVisor].files.Load("b"); placed {
			t.Error("an upload that broke off was put in place")
		}

		output := tiers.NewCollector(10)
		equal(s.rig, must(s.Processes(s.on()).Follow(t.Context(), 7, output)), 7)
		equal(s.rig, output.Reply(&tiers.Outcome{}).Stdout, "東")
	})
}

func TestACellStopsForItsReaderAnInterruptOrARevocation(t *testing.T) {
	t.Parallel()
	bothWays(t, func(t *testing.T, s, _ *site) {
		s.open(api.SessionRequest{})
		stopBy := func(stop func() error) *api.RunReply {
			var kinds []api.EventKind
			s.Emit = func(e api.Event) error {
				if kinds = append(kinds, e.Kind); e.Kind == api.EventStdout {
					return stop()
				}
				return nil
			}
			reply := s.runs("wait")
			equal(s.rig, fmt.Sprintln(kinds, reply.Status, reply.Stdout, reply.Usage.CPUMS), "[route stdout] cancelled waiting 1000\n")
			return reply
		}
		stopBy(func() error { return io.ErrClosedPipe })
		stopBy(func() error { return only(s.Interrupt(t.Context(), s.on())) })
		reply := stopBy(func() error { return s.registry.RevokeKey(t.Context(), s.Caller.Key.ID) })
		s.mentions(strings.Join(reply.Route.Reasons, "\n"), "the key was revoked")

		s.Caller, s.Emit = s.key(api.KeyRequest{}), nil
		if reasons := strings.Join(s.runs("1").Route.Reasons, "\n"); strings.Contains(reasons, "revoked") {
			t.Errorf("the session's route has changed: %s", reasons)
		}
	})
}

func TestARevocationStopsTransfers(t *testing.T) {
	t.Parallel()
	bothWays(t, func(t *testing.T, s, _ *site) {
		s.open(api.SessionRequest{})
		files := s.Files(s.on())
		must(files.Write(t.Context(), "a", strings.NewReader("abc"), 3))
		content, _, _ := files.Open(t.Context(), "a")
		defer content.Close()
		revoke := onRead(func() { _ = s.registry.RevokeKey(t.Context(), s.Caller.Key.ID) })
		s.fails(only(files.Write(t.Context(), "b", revoke, -1)), api.CodeUnauthorized, "revoked")
		await(t, "the download has stopped", func() bool { return only(content.Read(nil)) != nil })
		s.fails(only(io.ReadAll(content)), api.CodeUnauthorized, "revoked")
	})
}

func TestSessionsAcrossNodes(t *testing.T) {
	t.Parallel()
	redis, ctx := redistest.Start(t), t.Context()
	first := newSite(t)
	first.options.Tiers = first.options.Tiers[:1]
	first.start(redis)
	vms, full := first.neighbour("vms", api.GVisor, api.MicroVM).start(redis), first.neighbour("full", api.GVisor)
	full.gvisor.refusal = warmpool.Overloaded(api.GVisor, "is full")
	full.start(redis)

	patient := api.SessionRequest{Limits: api.Limits{QueueTimeoutMS: 600_000}}
	made := full.open(patient)
	equal(full.rig, made.Route.Node, "vms")
	full.mentions(strings.Join(made.Route.Reasons, "\n"), "node vms holds it: node full")
	// The first node may not have heard of the others yet.
	first.Body = full.Body
	equal(first.rig, first.runs("1").Route.Node, "vms")
	first.recorded(`"node":"n1"`, made.ID)

	full.gvisor.refusal = nil
	own := full.open(patient)
	equal(full.rig, own.Route.Node, "full")
	listed := func(list *api.SessionList) (text string) {
		for _, s := range list.Sessions {
			text += s.Route.Node + " "
		}
		return fmt.Sprint(text, list.Unreachable)
	}
	equal(first.rig, listed(must(first.Sessions(ctx, first.on()))), "vms full []")
	equal(first.rig, listed(must(vms.AllSessions(ctx))), "vms full []")
	equal(first.rig, first.EndAnySession(ctx, own.ID), nil)
	first.fails(first.EndAnySession(ctx, own.ID), api.CodeNotFound)

	equal(first.rig, vms.options.Cluster.Drain(ctx), nil)
	first.refuses(api.CodeSessionUnavailable, "node vms", "draining")
	equal(first.rig, listed(must(first.Sessions(ctx, first.on()))), "[vms]")
	equal(first.rig, vms.options.Cluster.Close(), nil)
	first.options.Cluster.Refresh(ctx)
	first.refuses(api.CodeSessionUnavailable, "is gone")
	vms.start(redis)
	equal(first.rig, first.runs("1").Session, made.ID)
}
