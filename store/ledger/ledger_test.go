package ledger_test

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"go.etcd.io/bbolt"

	"github.com/rung/rung/api"
	"github.com/rung/rung/store/ledger"
	"github.com/rung/rung/store/ledger/ledgertest"
	"github.com/rung/rung/store/redistest"
)

func daysAgo(n int) string { return time.Now().UTC().AddDate(0, 0, -n).Format(time.DateOnly) }

func TestUsageIsAddedOnce(t *testing.T) {
	ledgertest.Each(t, func(t *testing.T, l ledger.Ledger) {
		days := []string{daysAgo(ledger.UsageDays + 2), daysAgo(5), daysAgo(0)}
		row := func(day int, tenant string, n int64) ledger.Usage {
			return ledger.Usage{Day: days[day], Tenant: tenant, Tier: api.Wasm, Totals: ledger.Totals{Runs: n, Climbs: 2 * n, CPUMicros: n<<54 + n, RunMicros: 3 * n}}
		}
		for _, seq := range []int64{1, 1, 2, 1, 2} {
			check(t, l.AddUsage(t.Context(), "a", seq, []ledger.Usage{row(0, "acme", 1), row(1, "acme", 1), row(2, "acme2", 5)}))
		}
		check(t, l.AddUsage(t.Context(), "b", 1, []ledger.Usage{row(1, "acme", 1)}))
		rows, err := l.Usage(t.Context(), days, "")
		check(t, err)
		slices.SortFunc(rows, func(a, b ledger.Usage) int { return strings.Compare(a.Day, b.Day) })
		equal(t, rows, []ledger.Usage{row(1, "acme", 3), row(2, "acme2", 10)})
		rows, err = l.Usage(t.Context(), days, "acme")
		check(t, err)
		equal(t, rows, []ledger.Usage{row(1, "acme", 3)})
	})
}

func key(n int) string { return fmt.Sprintf("%0*d", ledger.KeyBytes, n) }

func batch(n int) ledger.Batch {
	return ledger.Batch{Key: key(n), Records: 10, Data: []byte{0, 0xff, byte(n), '\n'}}
}

func TestBatchesAreKeptOnceInOrderAndTrimmed(t *testing.T) {
	ledgertest.Each(t, func(t *testing.T, l ledger.Ledger) {
		read := func(kind api.AuditKind, before string, n int) []ledger.Batch {
			batches, err := l.Batches(t.Context(), kind, before, n)
			check(t, err)
			return batches
		}
		check(t, l.Trim(t.Context(), api.AuditRun, key(5), 1))
		equal(t, len(read(api.AuditRun, "z", 9)), 0)
		var all []ledger.Batch
		for n := 200; n > 0; n-- {
			all = append(all, batch(n))
		}
		for range 2 {
			check(t, l.Append(t.Context(), api.AuditRun, all))
			check(t, l.Append(t.Context(), api.AuditAdmin, all[199:]))
		}
		equal(t, read(api.AuditRun, "z", 999), all)
		equal(t, read(api.AuditRun, key(7), 2), []ledger.Batch{batch(6), batch(5)})
		equal(t, len(read(api.AuditRun, key(1), 2)), 0)

		check(t, l.Trim(t.Context(), api.AuditRun, key(101), 9999))
		equal(t, read(api.AuditRun, "z", 999), all[:100])
		check(t, l.Trim(t.Context(), api.AuditRun, key(0), 25))
		equal(t, read(api.AuditRun, "z", 999), all[:3])
		equal(t, read(api.AuditAdmin, "z", 999), all[199:])
	})
}

func TestTheFileOutlivesItsServer(t *testing.T) {
	t.Parallel()
	path, today := filepath.Join(t.TempDir(), "new", "ledger.db"), daysAgo(0)
	l, err := ledger.OpenBolt(path)
	check(t, err)
	if _, err := ledger.OpenBolt(path); err == nil || !strings.Contains(err.Error(), "another server") {
		t.Errorf("a second opening gave %v", err)
	}
	claim(t, l, "a", 1, time.Hour, ledger.Claim{Limit: 100, Used: 7, Want: 50, Keep: 7})
	usage := []ledger.Usage{{Day: today, Tenant: "acme", Tier: api.Wasm, Totals: ledger.Totals{Runs: 1}}}
	check(t, l.AddUsage(t.Context(), "a", 1, usage))
	check(t, l.Append(t.Context(), api.AuditRun, []ledger.Batch{batch(1)}))
	// The copy is what a crash would leave.
	data, err := os.ReadFile(path)
	check(t, errors.Join(err, l.Close(), os.WriteFile(path, data, 0o600)))

	l, err = ledger.OpenBolt(path)
	check(t, err)
	defer l.Close()
	equal(t, claim(t, l, "b", 1, time.Hour, ledger.Claim{Limit: 100, Want: 100}), ledger.Grant{Held: 93, OthersUsed: 7, OthersHeld: 7})
	rows, err := l.Usage(t.Context(), []string{today}, "")
	check(t, err)
	batches, err := l.Batches(t.Context(), api.AuditRun, "z", 9)
	check(t, err)
	equal(t, [...]any{rows, batches}, [...]any{usage, []ledger.Batch{batch(1)}})
}

func TestAFileOfAnotherFormatOrNoneIsRefused(t *testing.T) {
	t.Parallel()
	path := filepath.Join(t.TempDir(), "ledger.db")
	db, err := bbolt.Open(path, 0o600, nil)
	check(t, err)
	check(t, errors.Join(db.Update(func(tx *bbolt.Tx) error {
		meta, _ := tx.CreateBucket([]byte("meta"))
		return meta.Put([]byte("format"), []byte("99"))
	}), db.Close()))
	if _, err := ledger.OpenBolt(path); !errors.Is(err, ledger.ErrFormat) {
		t.Errorf("format 99 gave %v", err)
	}
	check(t, os.WriteFile(path, bytes.Repeat([]byte("junk"), 9000), 0o600))
	if _, err := ledger.OpenBolt(path); err == nil || !strings.Contains(err.Error(), "move the file away") {
		t.Errorf("junk gave %v", err)
	}
}

func TestRedisOfAnotherFormatIsLeftAlone(t *testing.T) {
	t.Parallel()
	ctx, client := t.Context(), redistest.Start(t).Client()
	l := ledger.NewRedis(client)
	check(t, l.Check(ctx))
	equal(t, client.GetSet(ctx, "rung:ledger:format", "99").Val(), fmt.Sprint(ledger.Format))
	_, leasing := l.Lease(ctx, ledger.Lease{Holder: "a", Seq: 1, TTL: time.Hour})
	_, reading := l.Batches(ctx, api.AuditRun, "z", 1)
	_, summing := l.Usage(ctx, []string{daysAgo(0)}, "")
	for i, err := range []error{
		l.Check(ctx), leasing, reading, summing, l.AddUsage(ctx, "a", 1, nil),
		l.Append(ctx, api.AuditRun, []ledger.Batch{batch(1)}), l.Trim(ctx, api.AuditRun, "z", 1),
	} {
		if !errors.Is(err, ledger.ErrFormat) {
			t.Errorf("call %d gave %v", i, err)
		}
	}
	equal(t, client.DBSize(ctx).Val(), int64(1))
}
