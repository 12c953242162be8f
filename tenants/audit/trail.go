// Package audit keeps a record of every run and admin action. Records are
// packed into batches in memory, and written to the ledger in the background.
package audit

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rung/rung/api"
	"github.com/rung/rung/store/ledger"
)

// The defaults of Options.
const (
	DefaultRetention   = 30 * 24 * time.Hour
	DefaultMaxRecords  = 1_000_000
	DefaultBufferBytes = 64 << 20
)

const (
	// flushEvery is about what a crash loses.
	flushEvery = time.Second
	trimEvery  = 10 * time.Second
	// callTimeout bounds one write, of at most batchesPerWrite.
	callTimeout     = 5 * time.Second
	batchesPerWrite = 16
)

// Options configure a Trail.
type Options struct {
	// Node fills in a record that names none.
	Node string
	// Retention is the age at which records go.
	Retention time.Duration
	// MaxRecords is how many are kept of each kind, so that runs can't push admin actions out.
	MaxRecords int64
	// BufferBytes bounds the records of each kind that wait for the ledger.
	BufferBytes int
	// Log may be nil.
	Log *slog.Logger
}

// Trail is the audit trail. It is safe for concurrent use.
type Trail struct {
	ledger  ledger.Ledger
	o       Options
	spools  [3]*spool
	dropped atomic.Int64
	failing atomic.Bool
	// writing is held, by sending, while batches go to the ledger.
	writing chan struct{}
	stop    context.CancelFunc
	done    sync.WaitGroup
}

// spool holds one kind's records until the ledger has them.
type spool struct {
	kind api.AuditKind

	mu     sync.Mutex
	open   packer
	sealed []ledger.Batch
	bytes  int
	// writer and seq make keys unique, and order batches that end in the same microsecond.
	writer uint64
	seq    uint32
}

// New starts a Trail. The ledger stays the caller's to close, after the Trail.
func New(l ledger.Ledger, o Options) *Trail {
	o.Retention, o.MaxRecords = cmp.Or(o.Retention, DefaultRetention), cmp.Or(o.MaxRecords, DefaultMaxRecords)
	o.BufferBytes, o.Log = cmp.Or(o.BufferBytes, DefaultBufferBytes), cmp.Or(o.Log, slog.New(slog.DiscardHandler))
	ctx, stop := context.WithCancel(context.Background())
	t := &Trail{ledger: l, o: o, writing: make(chan struct{}, 1), stop: stop, spools: [...]*spool{
		{kind: api.AuditAdmin, writer: rand.Uint64()}, {kind: api.AuditRun, writer: rand.Uint64()}, {kind: api.AuditSession, writer: rand.Uint64()},
	}}
	t.done.Go(func() { t.tend(ctx) })
	return t
}

// Record copies a record into the buffer, or counts it as dropped if that is
// full. It fills in Time and Node if they are zero, and never waits for the ledger.
func (t *Trail) Record(r api.AuditRecord) {
	if r.Time.IsZero() {
		r.Time = time.Now()
	}
	r.Node = cmp.Or(r.Node, t.o.Node)
	s := t.spools[0]
	for _, other := range t.spools[1:] {
		if r.Kind == other.kind {
			s = other
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.bytes >= t.o.BufferBytes {
		t.dropped.Add(1)
		return
	}
	if !s.open.fits(r.Time) {
		s.sealLocked()
	}
	s.open.add(&r)
}

func (s *spool) sealLocked() {
	if s.open.records > 0 {
		s.seq++
		key := fmt.Sprintf("%s%016x%08x", timeKey(s.open.newest), s.writer, s.seq)
		s.sealed = append(s.sealed, ledger.Batch{Key: key, Records: s.open.records, Data: slices.Clone(s.open.data)})
		s.bytes += len(key) + len(s.open.data)
		s.open.reset()
	}
}

// Dropped counts the records that were lost to a full buffer.
func (t *Trail) Dropped() int64 { return t.dropped.Load() }

func (t *Trail) tend(ctx context.Context) {
	ticker := time.NewTicker(flushEvery)
	defer ticker.Stop()
	var trimmed time.Time
	var logged int64
	for {
		select {
		case <-ctx.Done():
		case <-ticker.C:
		}
		if dropped := t.Dropped(); dropped > logged {
			t.o.Log.Error("audit records were dropped, as the buffer is full", "records", dropped-logged, "total", dropped)
			logged = dropped
		}
		err := t.flush(ctx)
		// A ledger that is full takes no writes until it is trimmed.
		if time.Since(trimmed) >= trimEvery {
			trimmed, err = time.Now(), errors.Join(err, t.trim(ctx))
		}
		switch failing := t.failing.Swap(err != nil); {
		case ctx.Err() != nil:
			return
		case err != nil && !failing:
			t.o.Log.Warn("the audit trail can't be written; records wait in memory", "error", err)
		case err == nil && failing:
			t.o.Log.Info("the audit trail is being written again")
		}
	}
}

// flush writes all that was recorded before it began. A batch that fails is sent again under the same key.
func (t *Trail) flush(ctx context.Context) error {
	select {
	case t.writing <- struct{}{}:
		defer func() { <-t.writing }()
	case <-ctx.Done():
		return ctx.Err()
	}
	for _, s := range t.spools {
		s.mu.Lock()
		s.sealLocked()
		due := slices.Clone(s.sealed)
		s.mu.Unlock()
		for batches := range slices.Chunk(due, batchesPerWrite) {
			if err := t.write(ctx, s, batches); err != nil {
				return err
			}
		}
	}
	return nil
}

func (t *Trail) write(ctx context.Context, s *spool, batches []ledger.Batch) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	if err := t.ledger.Append(ctx, s.kind, batches); err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, batch := range batches {
		s.bytes -= len(batch.Key) + len(batch.Data)
	}
	s.sealed = slices.Delete(s.sealed, 0, len(batches))
	return nil
}

func (t *Trail) trim(ctx context.Context) (err error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	for _, s := range t.spools {
		err = errors.Join(err, t.ledger.Trim(ctx, s.kind, timeKey(t.oldest()), t.o.MaxRecords))
	}
	return err
}

// oldest is the time, in Unix microseconds, before which nothing is kept.
func (t *Trail) oldest() int64 { return time.Now().Add(-t.o.Retention).UnixMicro() }

// Close writes what is left. Its error counts the records that it couldn't.
func (t *Trail) Close() error {
	t.stop()
	t.done.Wait()
	err := t.flush(context.Background())
	if err == nil {
		return nil
	}
	lost := 0
	for _, s := range t.spools {
		s.mu.Lock()
		s.sealLocked()
		for _, batch := range s.sealed {
			lost += batch.Records
		}
		s.mu.Unlock()
	}
	return fmt.Errorf("%d audit records were never written: %w", lost, err)
}
