package main

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"os/exec"
	"strconv"
	"strings"
	"time"

	"github.com/rung/rung/api"
	"github.com/rung/rung/internal/child"
)

// redis compares a node on Redis, under every quota, with one on the embedded store under none. Both keep the audit trail.
func (b *bench) redis(ctx context.Context) error {
	url, stopRedis, err := b.startRedis(ctx)
	if err != nil {
		return err
	}
	defer stopRedis()
	shared, err := b.serve(ctx, "wasm", "RUNG_REDIS_URL="+url, "RUNG_CLUSTER_KEY="+rand.Text()+rand.Text())
	if err != nil {
		return err
	}
	defer shared.stop()
	embedded, err := b.serve(ctx, "wasm")
	if err != nil {
		return err
	}
	defer embedded.stop()
	quotas := api.Quotas{RequestsPerMinute: 200_000, ConcurrentRuns: 16, CPUSecondsPerDay: 3600}
	if _, err := shared.admin.PatchTenant(ctx, "default", api.TenantRequest{Quotas: &quotas}); err != nil {
		return err
	}

	const each = 100
	var with, without samples
	for round := range 3 + sized(b, 40, 3) {
		if round == 3 {
			with, without = nil, nil // Those only warmed up.
		}
		if err := cmp.Or(with.take(each, shared.summing(python, api.Wasm)), without.take(each, embedded.summing(python, api.Wasm))); err != nil {
			return err
		}
	}
	if err := shared.accountedFor(ctx, 3*each+len(with)); err != nil {
		return err
	}
	got, baseline := with.percentile(50), without.percentile(50)
	b.report.add(
		row{"Wasm p50 with Redis, quotas and audit", millis(got), millis(baseline), "at most 1.15x the embedded's", 100*got <= 115*baseline},
		row{name: "The same, p99", got: millis(with.percentile(99)), baseline: millis(without.percentile(99))},
	)
	b.report.note("%d runs on each, in turns of %d; Redis on loopback, with appendfsync always", len(with), each)
	return nil
}

// accountedFor checks that what was timed was counted and audited.
func (s *server) accountedFor(ctx context.Context, runs int) error {
	usage, usageErr := s.admin.Usage(ctx, api.UsageQuery{})
	trail, trailErr := s.admin.Audit(ctx, api.AuditQuery{Kind: api.AuditRun, Limit: 1})
	if err := errors.Join(usageErr, trailErr); err != nil {
		return err
	}
	var counted int64
	for _, row := range usage.Rows {
		counted += row.Runs
	}
	if counted != int64(runs) || len(trail.Records) == 0 {
		return fmt.Errorf("after %d runs, usage counts %d and the audit trail gives %v", runs, counted, trail.Records)
	}
	return nil
}

// startRedis runs a Redis of the benchmark's own, with the persistence that the manual asks for.
func (b *bench) startRedis(ctx context.Context) (url string, stop func(), err error) {
	if _, err := exec.LookPath("redis-server"); err != nil {
		return "", nil, skipped("install redis-server")
	}
	free, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", nil, err
	}
	address, password := free.Addr().(*net.TCPAddr), rand.Text()
	_ = free.Close()
	cmd := exec.Command("redis-server", "--bind", "127.0.0.1", "--port", strconv.Itoa(address.Port), "--requirepass", password,
		"--dir", b.scratch, "--save", "", "--appendonly", "yes", "--appendfsync", "always")
	var log child.Tail
	cmd.Stdout, cmd.Stderr = &log, &log
	if err := child.Start(cmd); err != nil {
		return "", nil, err
	}
	stop = func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
	}
	for end := time.Now().Add(time.Minute); ctx.Err() == nil && time.Now().Before(end); time.Sleep(10 * time.Millisecond) {
		if strings.Contains(log.String(), "Ready to accept connections") {
			return fmt.Sprintf("redis://:%s@%s", password, address), stop, nil
		}
	}
	stop()
	return "", nil, fmt.Errorf("redis-server didn't start: %s", log.String())
}
