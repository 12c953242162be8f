package main

import (
	"context"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rung/rung/api"
	"github.com/rung/rung/store"
	"github.com/rung/rung/tenants"
)

// unannounced is a shared store at its worst: it tells nobody of a commit.
type unannounced struct{ store.Store }

func (unannounced) Since(context.Context, uint64) ([]store.Commit, error) {
	return nil, store.ErrNoHistory
}

func (unannounced) Watch(ctx context.Context, _ func()) { <-ctx.Done() }

// Real processes show that a revocation arrives. How soon is shown here, on a clock that no load can slow.
func TestARevokedKeyIsRefusedOnAnotherNodeWithinASecond(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		shared := unannounced{must(store.Open(filepath.Join(t.TempDir(), "store")))}
		defer shared.Close()
		here, there := must(tenants.New(shared)), must(tenants.New(shared))
		ctx, stop := context.WithCancel(t.Context())
		defer synctest.Wait()
		defer stop()
		go there.Follow(ctx)
		must(here.CreateTenant(ctx, api.TenantRequest{Name: "acme"}))
		for phase := range 10 {
			key := must(here.CreateKey(ctx, "acme", api.KeyRequest{}))
			time.Sleep(time.Duration(phase) * 110 * time.Millisecond)
			running, release := must(there.Authenticate(key.Key)).Bind(ctx)
			if err := here.RevokeKey(ctx, key.ID); err != nil {
				t.Fatal(err)
			}
			time.Sleep(time.Second - time.Millisecond)
			stopped := running.Err() != nil
			if _, err := there.Authenticate(key.Key); api.CodeOf(err) != api.CodeUnauthorized || !stopped {
				t.Errorf("after a second the key gives %v, and that its run was stopped is %v", err, stopped)
			}
			release()
		}
	})
}
