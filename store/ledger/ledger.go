// Package ledger keeps what every run writes: slices of quotas, usage and the
// audit trail. Its callers write in batches, off the path of any run, and every
// write is safe to repeat.
package ledger

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/rung/rung/api"
)

// Format is the version of the stored data, the audit batches' contents included.
const Format = 1

// UsageDays is how long a day's usage is kept.
const UsageDays = 400

// ErrFormat means that another version of Rung wrote the ledger.
var ErrFormat = errors.New("the ledger has another format")

func formatError(found string) error {
	return fmt.Errorf("%w: %.20q, and this version of Rung reads only format %d; run the same version on every node", ErrFormat, found, Format)
}

// Ledger is a back end. Its methods are safe for concurrent use.
type Ledger interface {
	// Check gives ErrFormat for a ledger that this version can't use.
	Check(ctx context.Context) error

	// Lease replaces a holder's slices of the counters that it claims.
	Lease(ctx context.Context, lease Lease) (Leased, error)
	// Recalls calls recall, until ctx ends, whenever a holder is short of a
	// counter that others hold part of. It may miss some, and recall must be quick.
	Recalls(ctx context.Context, recall func(holder, account, counter string))

	// AddUsage adds the rows, unless the holder has sent this seq or a later one.
	AddUsage(ctx context.Context, holder string, seq int64, rows []Usage) error
	// Usage returns the rows of some days, in any order. An empty tenant means all.
	Usage(ctx context.Context, days []string, tenant string) ([]Usage, error)

	// Append adds the batches that the kind's log doesn't have yet.
	Append(ctx context.Context, kind api.AuditKind, batches []Batch) error
	// Batches returns up to n whose keys are less than before, the greatest first.
	Batches(ctx context.Context, kind api.AuditKind, before string, n int) ([]Batch, error)
	// Trim drops the batches whose keys are less than before, and then the
	// least of the rest for as long as keep records would remain.
	Trim(ctx context.Context, kind api.AuditKind, before string, keep int64) error

	Close() error
}

// Lease is one holder's whole position on some counters. It states totals, and
// no differences, so that it can be repeated, and can refill an empty ledger.
type Lease struct {
	// Holder is one process, and is never used again after it. It holds no spaces.
	Holder string
	// Seq rises with each lease. One that isn't the holder's newest changes
	// nothing, so zero only reads.
	Seq int64
	// TTL is how long the slices last unless they are claimed again.
	TTL      time.Duration
	Accounts []Account
}

// Account is one tenant's counters.
type Account struct {
	Name   string
	Claims []Claim
}

// Claim asks for a slice of a counter. It gets as much of Want as the other
// holders leave of Limit, and never less than Used. Amounts stay below 2^53.
type Claim struct {
	// Counter holds no spaces.
	Counter     string
	Limit, Used int64
	// Need is the part of Want that runs are waiting for. With less, the other holders are recalled.
	Need, Want int64
	// Keep is how much of the slice stays taken once its lease has lapsed.
	Keep int64
	// Life is how long the counter still matters.
	Life time.Duration
}

// Leased answers a Lease.
type Leased struct {
	// Holders counts those whose leases are live.
	Holders int
	// Known is false if the ledger had no live lease of this holder.
	Known bool
	// Grants follows the order of the accounts and their claims.
	Grants [][]Grant
}

// Grant answers a Claim.
type Grant struct {
	Held                   int64
	OthersUsed, OthersHeld int64
	// Age is that of the oldest report among the others that have a live slice.
	Age time.Duration
	// Recalled is true if another holder was short when it last reported.
	Recalled bool
}

// Usage is one tenant's use of one rung on one day.
type Usage struct {
	// Day is in UTC, as 2006-01-02.
	Day, Tenant string
	Tier        api.Tier
	Totals
}

// Totals are the figures of a row of usage.
type Totals struct{ Runs, Climbs, CPUMicros, RunMicros int64 }

// Add adds other to t.
func (t *Totals) Add(other Totals) {
	t.Runs += other.Runs
	t.Climbs += other.Climbs
	t.CPUMicros += other.CPUMicros
	t.RunMicros += other.RunMicros
}

// KeyBytes is the length of every batch's key.
const KeyBytes = 40

// Batch is some audit records, as one value that the ledger doesn't read.
type Batch struct {
	// Key is unique, and gives the order.
	Key     string
	Records int
	Data    []byte
}

// countDigits is the width of the count that starts a stored batch.
const countDigits = 6

func (b Batch) appendValue(to []byte) []byte {
	return append(fmt.Appendf(to, "%0*d", countDigits, b.Records), b.Data...)
}

func parseBatch(key string, value []byte) (Batch, error) {
	if len(value) >= countDigits {
		if records, err := strconv.Atoi(string(value[:countDigits])); err == nil {
			return Batch{Key: key, Records: records, Data: value[countDigits:]}, nil
		}
	}
	return Batch{}, fmt.Errorf("the audit batch %q is damaged", key)
}
