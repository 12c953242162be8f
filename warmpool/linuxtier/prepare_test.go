package linuxtier_test

import (
	"context"
	"errors"
	"io"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rung/rung/api"
	"github.com/rung/rung/image"
	"github.com/rung/rung/image/imagetest"
	"github.com/rung/rung/tiers"
	"github.com/rung/rung/warmpool/linuxtier"
)

// These tests are of backends that never work. The gvisor and microvm packages test the rest, on real ones.

type prepare func(ctx context.Context, progress func(string)) error

// mute is a backend whose machines start but never answer.
type mute struct {
	linuxtier.Backend
	prepare       prepare
	booted, alive atomic.Int32
}

func (b *mute) Prepare(ctx context.Context, _ linuxtier.Host, progress func(string)) (linuxtier.Traits, error) {
	return linuxtier.Traits{Backend: "mute 1.0", Patience: 20 * time.Millisecond}, b.prepare(ctx, progress)
}

func (b *mute) Size(api.Limits) (linuxtier.Size, error) { return linuxtier.Size{}, nil }

func (b *mute) Boot(context.Context, linuxtier.Plan) (linuxtier.Machine, error) {
	b.booted.Add(1)
	b.alive.Add(1)
	return &muteMachine{backend: b, done: make(chan struct{})}, nil
}

type muteMachine struct {
	linuxtier.Machine
	backend *mute
	done    chan struct{}
}

func (m *muteMachine) Done() <-chan struct{} { return m.done }

func (m *muteMachine) Err() error { return nil }

func (m *muteMachine) Channel(context.Context) (io.ReadWriteCloser, error) {
	conn, _ := net.Pipe()
	return conn, nil
}

func (m *muteMachine) Destroy() error {
	m.backend.alive.Add(-1)
	close(m.done)
	return nil
}

func failing(err error) *mute {
	return &mute{prepare: func(context.Context, func(string)) error { return err }}
}

func options(t *testing.T) linuxtier.Options {
	dir := t.TempDir()
	agent := filepath.Join(dir, "agent")
	if err := os.WriteFile(agent, nil, 0o644); err != nil {
		t.Fatal(err)
	}
	return linuxtier.Options{CacheDir: dir, StateDir: dir, AgentPath: agent, Images: image.Open(dir, dir)}
}

func expectRefusal(t *testing.T, tier tiers.Tier, lacking bool, part string) {
	t.Helper()
	if s := tier.Status(); s.Available || s.Lacking != lacking || !strings.Contains(s.Reason, part) {
		t.Errorf("the status is %+v, without %q", s, part)
	}
	if _, err := tier.Acquire(t.Context(), tiers.Spec{}); api.CodeOf(err) != api.CodeTierUnavailable || !strings.Contains(err.Error(), part) {
		t.Errorf("a request got %v, without %q", err, part)
	}
}

func TestARequestIsToldHowFarSetUpIs(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		o := options(t)
		tier := linuxtier.New(api.GVisor, o, &mute{prepare: func(ctx context.Context, progress func(string)) error {
			progress("compiling in /home/ann/src")
			<-ctx.Done()
			return ctx.Err()
		}})
		synctest.Wait()
		expectRefusal(t, tier, false, "being set up: compiling in …/src")
		if err := tier.Close(); err != nil {
			t.Error(err)
		}
		expectRefusal(t, tier, false, "shutting down")
		if left, _ := filepath.Glob(filepath.Join(o.StateDir, "gvisor", "rung-*")); len(left) > 0 {
			t.Errorf("an interrupted set-up left %v", left)
		}
	})
}

func TestAFaultIsRetriedAndNeverPicksTheNextBackend(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var tries atomic.Int32
		tier := linuxtier.New(api.MicroVM, options(t), &mute{prepare: func(context.Context, func(string)) error {
			if tries.Add(1) < 3 {
				return &os.PathError{Op: "write", Path: "/home/ann/kernel", Err: syscall.ENOSPC}
			}
			return linuxtier.Lack(errors.New("no KVM"))
		}}, failing(linuxtier.Lack(errors.New("no QEMU"))))
		defer tier.Close()
		synctest.Wait()
		expectRefusal(t, tier, false, "write …/kernel: no space left on device; free some disk")
		time.Sleep(time.Hour)
		if expectRefusal(t, tier, true, "no KVM; no QEMU"); tries.Load() != 3 {
			t.Errorf("%d tries", tries.Load())
		}
	})
}

func TestABackendThatNeverAnswersIsLackingAndLeavesNoMachine(t *testing.T) {
	o, backend := options(t), failing(nil)
	o.Images = imagetest.Store(t)
	tier := linuxtier.New(api.MicroVM, o, backend)
	defer tier.Close()
	if err := tier.Wait(t.Context()); !linuxtier.IsLack(err) {
		t.Fatal(err)
	}
	expectRefusal(t, tier, true, "mute 1.0 can't start a sandbox on this host: no answer within")
	if backend.booted.Load() != 1 || backend.alive.Load() != 0 {
		t.Errorf("%d machines were booted, and %d live on", backend.booted.Load(), backend.alive.Load())
	}
}

// stillborn is a backend whose machines fail to start.
type stillborn struct{ *mute }

func (b stillborn) Prepare(context.Context, linuxtier.Host, func(string)) (linuxtier.Traits, error) {
	return linuxtier.Traits{Patience: time.Hour}, nil
}

func (b stillborn) Boot(context.Context, linuxtier.Plan) (linuxtier.Machine, error) {
	b.booted.Add(1)
	return nil, errors.New("killed")
}

func TestOneDeadMachineDoesNotRuleABackendOut(t *testing.T) {
	o, backend := options(t), stillborn{&mute{}}
	o.Images = imagetest.Store(t)
	if status := linuxtier.Check(t.Context(), api.MicroVM, o, backend); !status.Lacking || backend.booted.Load() != 3 {
		t.Errorf("after %d boots the status is %+v", backend.booted.Load(), status)
	}
}

func TestACheckInstallsNothing(t *testing.T) {
	o := options(t)
	if s := linuxtier.Check(t.Context(), api.GVisor, o, failing(nil)); s.Available || s.Lacking || !strings.Contains(s.Reason, "rung setup") {
		t.Errorf("without an image: %+v", s)
	}
	o.AgentPath += "-absent"
	if s := linuxtier.Check(t.Context(), api.GVisor, o, failing(nil)); s.Available || !strings.Contains(s.Reason, "make build") {
		t.Errorf("without an agent: %+v", s)
	}
}
