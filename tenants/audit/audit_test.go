package audit

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rung/rung/api"
	"github.com/rung/rung/store/ledger"
	"github.com/rung/rung/store/ledger/ledgertest"
	"github.com/rung/rung/store/redistest"
)

func equal(t testing.TB, got, want any) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Fatalf("got %+v, want %+v", got, want)
	}
}

func start(t testing.TB, l ledger.Ledger, o Options) *Trail {
	trail := New(l, o)
	t.Cleanup(func() { _ = trail.Close() })
	return trail
}

// shut closes a trail, and writes again what a stalled machine made it give up on.
func shut(t testing.TB, trail *Trail) {
	ledgertest.Await(t, "the trail is written", func() bool { return trail.Close() == nil })
}

// ids follows a query's cursor to the end.
func ids(t testing.TB, trail *Trail, q api.AuditQuery) (all []string, pages int) {
	t.Helper()
	for {
		page, err := trail.Query(t.Context(), q)
		equal(t, err, nil)
		for _, r := range page.Records {
			all = append(all, r.ID)
		}
		if pages, q.Cursor = pages+1, page.Next; page.Next == "" {
			return all, pages
		}
	}
}

// fill gives every field of a value something that no other has.
func fill(v reflect.Value, n *int) {
	switch *n++; v.Kind() {
	case reflect.String:
		v.SetString(fmt.Sprint("é\x00\n", *n))
	case reflect.Bool:
		v.SetBool(true)
	case reflect.Int, reflect.Int64:
		v.SetInt(int64(-*n))
	case reflect.Float64:
		v.SetFloat(float64(*n) / 1000)
	case reflect.Slice:
		v.Set(reflect.MakeSlice(v.Type(), 2, 2))
		fill(v.Index(0), n)
		fill(v.Index(1), n)
	default:
		for _, field := range v.Fields() {
			if field.CanSet() {
				fill(field, n)
			}
		}
	}
}

func fullRecord() (r api.AuditRecord) {
	fill(reflect.ValueOf(&r).Elem(), new(int))
	r.Time, r.Kind, r.CodeSHA256 = time.Now().Truncate(time.Microsecond).UTC(), api.AuditRun, strings.Repeat("0f", 32)
	return r
}

func TestEveryFieldSurvivesAShutdown(t *testing.T) {
	ledgertest.Each(t, func(t *testing.T, l ledger.Ledger) {
		trail, full := New(l, Options{Node: "n1"}), fullRecord()
		bare := api.AuditRecord{Time: full.Time.Add(time.Hour), Kind: api.AuditAdmin, Detail: strings.Repeat("x", 1<<20)}
		trail.Record(full)
		trail.Record(full)
		trail.Record(bare)
		shut(t, trail)
		bare.Node, bare.Detail = "n1", bare.Detail[:maxTextBytes]
		page, err := start(t, l, Options{}).Query(t.Context(), api.AuditQuery{})
		equal(t, [...]any{page, err}, [...]any{api.AuditPage{Records: []api.AuditRecord{bare, full, full}}, nil})
	})
}

func TestPagesMergeNodesNewestFirst(t *testing.T) {
	ledgertest.Each(t, func(t *testing.T, l ledger.Ledger) {
		trails := []*Trail{New(l, Options{}), New(l, Options{}), New(l, Options{})}
		random, base := rand.New(rand.NewPCG(1, 2)), time.Now().Add(-time.Hour).Truncate(time.Second)
		records := map[string]api.AuditRecord{}
		for i := range 2000 {
			// Times tie often, and sometimes step back.
			r := api.AuditRecord{
				ID: fmt.Sprint(i), Time: base.Add(time.Duration(i/20-random.IntN(3)) * 100 * time.Millisecond),
				Kind: []api.AuditKind{api.AuditRun, api.AuditAdmin}[random.IntN(2)], Tier: api.Ladder()[random.IntN(3)],
				Tenant: []string{"a", "ab"}[random.IntN(2)], Key: fmt.Sprint("key", random.IntN(50)), Outcome: []string{"ok", "error"}[random.IntN(2)],
			}
			records[r.ID] = r
			trails[random.IntN(3)].Record(r)
		}
		for _, trail := range trails {
			shut(t, trail)
		}
		reader := start(t, l, Options{})
		for _, q := range []api.AuditQuery{
			{}, {Tenant: "a", Limit: 37}, {Key: "key4", Limit: 1}, {Kind: api.AuditAdmin, Tier: api.GVisor, Outcome: "ok"}, {Tenant: "nobody"},
			{Since: base.Add(2 * time.Second), Until: base.Add(5 * time.Second), Limit: 50},
		} {
			var want []string
			for id, r := range records {
				is := func(wanted, got any) bool { return fmt.Sprint(wanted) == "" || wanted == got }
				if is(q.Tenant, r.Tenant) && is(q.Key, r.Key) && is(q.Kind, r.Kind) && is(q.Tier, r.Tier) && is(q.Outcome, r.Outcome) &&
					!r.Time.Before(q.Since) && (q.Until.IsZero() || r.Time.Before(q.Until)) {
					want = append(want, id)
				}
			}
			got, _ := ids(t, reader, q)
			equal(t, slices.IsSortedFunc(got, func(a, b string) int { return records[b].Time.Compare(records[a].Time) }), true)
			equal(t, slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(want)))
		}
	})
}

func TestAQueryStopsAfterBoundedWorkAndGoesOn(t *testing.T) {
	t.Parallel()
	l := ledgertest.Bolt(t)
	trail, base := New(l, Options{}), time.Now().Add(-time.Hour)
	var want []string
	for i := range 5 * maxScannedRecords / 2 {
		r := api.AuditRecord{Kind: api.AuditRun, Time: base.Add(time.Duration(i) * time.Millisecond)}
		if i%400 == 0 {
			r.ID, r.Tenant = fmt.Sprint(i), "rare"
			want = append(want, r.ID)
		}
		trail.Record(r)
	}
	shut(t, trail)
	slices.Reverse(want)
	got, pages := ids(t, start(t, l, Options{}), api.AuditQuery{Tenant: "rare", Limit: maxLimit})
	equal(t, [...]any{got, pages}, [...]any{want, 3})
}

func TestBadQueriesNameTheField(t *testing.T) {
	trail := start(t, ledgertest.Bolt(t), Options{})
	for field, q := range map[string]api.AuditQuery{
		"limit:": {Limit: maxLimit + 1}, "kind:": {Kind: "runs"}, "tier:": {Tier: "docker"}, "cursor:": {Cursor: "1-2-a b"},
		"until:": {Since: time.Now(), Until: time.Now().Add(-time.Hour)},
	} {
		if _, err := trail.Query(t.Context(), q); api.CodeOf(err) != api.CodeInvalidRequest || !strings.Contains(err.Error(), field) {
			t.Errorf("%s got %v", field, err)
		}
	}
}

func TestRetentionByAgeAndByCountForEachKind(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := ledgertest.Bolt(t)
		trail := start(t, l, Options{Retention: time.Minute, MaxRecords: 3})
		trail.Record(api.AuditRecord{Kind: api.AuditAdmin, ID: "admin"})
		for i := range 6 {
			time.Sleep(2 * time.Second)
			trail.Record(api.AuditRecord{Kind: api.AuditRun, ID: fmt.Sprint(i)})
		}
		time.Sleep(2 * trimEvery)
		got, _ := ids(t, trail, api.AuditQuery{})
		equal(t, got, []string{"5", "4", "3", "admin"})
		time.Sleep(time.Minute)
		got, _ = ids(t, start(t, l, Options{}), api.AuditQuery{})
		equal(t, len(got), 0)
	})
}

// lossy stores the first batches that it is sent, but doesn't say so.
type lossy struct {
	ledger.Ledger
	down atomic.Bool
}

func (l *lossy) Append(ctx context.Context, kind api.AuditKind, batches []ledger.Batch) error {
	if l.down.Load() {
		return errors.Join(l.Ledger.Append(ctx, kind, batches[:1]), errors.New("the answer was lost"))
	}
	return l.Ledger.Append(ctx, kind, batches)
}

func TestAFullBufferDropsCountsAndLogs(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var log strings.Builder
		l := &lossy{Ledger: ledgertest.Bolt(t)}
		l.down.Store(true)
		trail := New(l, Options{BufferBytes: 50_000, Log: slog.New(slog.NewTextHandler(&log, nil))})
		for range 5000 {
			trail.Record(api.AuditRecord{Kind: api.AuditRun})
		}
		trail.Record(api.AuditRecord{Kind: api.AuditAdmin})
		time.Sleep(3 * flushEvery)
		dropped := int(trail.Dropped())
		if err := trail.Close(); dropped == 0 || err == nil || !strings.Contains(err.Error(), fmt.Sprint(5001-dropped, " audit records")) {
			t.Fatalf("%d were dropped, and Close gave %v", dropped, err)
		}
		equal(t, [...]int{strings.Count(log.String(), fmt.Sprint("records=", dropped)), strings.Count(log.String(), "wait in memory")}, [...]int{1, 1})
		l.down.Store(false)
		equal(t, trail.Close(), nil)
		got, _ := ids(t, trail, api.AuditQuery{Limit: maxLimit})
		equal(t, len(got), 5001-dropped)
		got, _ = ids(t, trail, api.AuditQuery{Kind: api.AuditAdmin})
		equal(t, len(got), 1)
	})
}

func TestRecordsWaitForRedis(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	trail := start(t, ledger.NewRedis(server.Client()), Options{})
	server.Stop()
	trail.Record(api.AuditRecord{Kind: api.AuditRun, ID: "1"})
	_, err := trail.Query(t.Context(), api.AuditQuery{})
	equal(t, api.CodeOf(err), api.CodeOverloaded)
	server.Restart(false)
	ledgertest.Await(t, "the record is written", func() bool {
		page, _ := trail.Query(t.Context(), api.AuditQuery{})
		return len(page.Records) == 1
	})
}

func TestADamagedBatchIsAnErrorAndNoPanic(t *testing.T) {
	var p packer
	p.add(new(fullRecord()))
	for i := range p.data {
		cut := unpacker{data: p.data[:i]}
		cut.record()
		equal(t, cut.err, errDamaged)
		for _, b := range []byte{0, 0x7f, 0xff} {
			spoilt := unpacker{data: slices.Clone(p.data)}
			spoilt.data[i] = b
			spoilt.record()
		}
	}
}

// BenchmarkRecord includes the writes, a second's worth at 3,000 runs a second.
func BenchmarkRecord(b *testing.B) {
	for name, l := range map[string]ledger.Ledger{"bolt": ledgertest.Bolt(b), "redis": ledger.NewRedis(redistest.Start(b).Client())} {
		b.Run(name, func(b *testing.B) {
			trail, r := start(b, l, Options{}), fullRecord()
			r.ID, r.Time = "run_0123456789abcdefghijklmnop", time.Time{}
			for i := 1; b.Loop(); i++ {
				if trail.Record(r); i%3000 == 0 {
					equal(b, trail.flush(b.Context()), nil)
				}
			}
		})
	}
}
