package client_test

import (
	"context"
	"errors"
	"net"
	"os"
	"path/filepath"
	"testing"

	"github.com/rung/rung/api"
	"github.com/rung/rung/dispatch"
	"github.com/rung/rung/gateway"
	"github.com/rung/rung/gateway/metrics"
	"github.com/rung/rung/internal/cachedir"
	"github.com/rung/rung/store"
	"github.com/rung/rung/store/ledger"
	"github.com/rung/rung/tenants"
	"github.com/rung/rung/tenants/audit"
	"github.com/rung/rung/tenants/quota"
	"github.com/rung/rung/tiers"
	"github.com/rung/rung/tiers/tiertest"
	"github.com/rung/rung/wasm"
)

// TestMain points RUNG_URL and RUNG_API_KEY at a real server, for the examples.
func TestMain(m *testing.M) {
	wasm.ServeIfWorker()
	ctx := context.Background()
	dir := must(os.MkdirTemp("", "rung-client-"))
	defer func() { _ = os.RemoveAll(dir) }()
	db := must(store.Open(filepath.Join(dir, "rung.db")))
	defer func() { _ = db.Close() }()
	registry := must(tenants.New(db))
	books := must(ledger.OpenBolt(filepath.Join(dir, "ledger.db")))
	meter, trail, recorder := quota.New(books, quota.Options{}), audit.New(books, audit.Options{}), metrics.New(metrics.Options{})
	defer func() { _ = errors.Join(recorder.Close(), trail.Close(), meter.Close(), books.Close()) }()
	tier := must(wasm.New(ctx, wasm.Options{CacheDir: must(cachedir.Default())}, nil))
	defer func() { _ = tier.Close() }()

	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	server := gateway.New(gateway.Options{
		Dispatcher: dispatch.New(dispatch.Options{Tiers: []tiers.Tier{tier}}), Tenants: registry, Meter: meter, Audit: trail, Metrics: recorder,
	})
	go func() { _ = server.Serve(listener) }()
	defer func() { _ = server.Shutdown(ctx) }()
	must(0, os.Setenv("RUNG_URL", "http://"+listener.Addr().String()))
	tenant := must(registry.CreateTenant(ctx, api.TenantRequest{Name: "examples", Tenancy: api.TenancySingle}))
	patient := api.Defaults{Limits: tiertest.Patient(api.RunRequest{}).Limits}
	must(0, os.Setenv("RUNG_API_KEY", must(registry.CreateKey(ctx, tenant.Name, api.KeyRequest{Defaults: patient})).Key))
	m.Run()
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
