package quota

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/rung/rung/api"
	"github.com/rung/rung/store/ledger"
)

const (
	defaultDays  = 30
	queryTimeout = 10 * time.Second
)

var errUnreadable = api.Errorf(api.CodeOverloaded, "usage can't be read just now, as its store doesn't answer; try again, or see the server's log for the cause")

type cell struct {
	day    int64
	tenant string
	tier   api.Tier
}

// tally is the usage that the ledger may not have yet.
type tally struct {
	mu    sync.Mutex
	cells map[cell]ledger.Totals

	// writing is held, by sending, for the fields below it. A batch is sent,
	// unchanged and under the same seq, until the ledger is known to have it.
	writing chan struct{}
	batch   []ledger.Usage
	seq     int64
}

func newTally() tally {
	return tally{cells: map[cell]ledger.Totals{}, writing: make(chan struct{}, 1)}
}

func (t *tally) add(wall time.Time, tenant string, attempts []api.Attempt) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for i, attempt := range attempts {
		at := cell{cpu.window(wall), tenant, attempt.Tier}
		totals := t.cells[at]
		totals.Add(ledger.Totals{CPUMicros: micros(attempt.CPU), RunMicros: micros(attempt.Wall)})
		if i == len(attempts)-1 {
			totals.Runs++
		} else {
			totals.Climbs++
		}
		t.cells[at] = totals
	}
}

func (t *tally) take() (rows []ledger.Usage) {
	t.mu.Lock()
	cells := t.cells
	t.cells = map[cell]ledger.Totals{}
	t.mu.Unlock()
	for at, totals := range cells {
		date := time.Unix(0, at.day*int64(day)).UTC().Format(time.DateOnly)
		rows = append(rows, ledger.Usage{Day: date, Tenant: at.tenant, Tier: at.tier, Totals: totals})
	}
	return rows
}

func (m *Meter) writeUsage() {
	ticker := time.NewTicker(renewEvery)
	defer ticker.Stop()
	for failing := false; ; {
		select {
		case <-m.life.Done():
			return
		case <-ticker.C:
		}
		ctx, cancel := context.WithTimeout(m.life, m.o.Patience)
		err := m.flushUsage(ctx)
		cancel()
		if err != nil && !failing && m.life.Err() == nil {
			m.o.Log.Warn("usage can't be written, and waits in memory", "error", err)
		}
		failing = err != nil
	}
}

func (m *Meter) flushUsage(ctx context.Context) error {
	t := &m.tally
	select {
	case t.writing <- struct{}{}:
		defer func() { <-t.writing }()
	case <-ctx.Done():
		return ctx.Err()
	}
	for fresh := false; !fresh; t.batch = nil {
		if fresh = t.batch == nil; fresh {
			t.batch, t.seq = t.take(), t.seq+1
		}
		if t.batch != nil {
			if err := m.ledger.AddUsage(ctx, m.holder, t.seq, t.batch); err != nil {
				return err
			}
		}
	}
	return nil
}

// Usage reports all nodes' usage. Another node's last second may be missing.
func (m *Meter) Usage(ctx context.Context, q api.UsageQuery) (api.UsageReport, error) {
	days, err := daysOf(q, m.o.wall())
	if err != nil {
		return api.UsageReport{}, err
	}
	if m.local.Load() {
		return api.UsageReport{}, errUnreadable
	}
	ctx, cancel := context.WithTimeout(ctx, queryTimeout)
	defer cancel()
	_ = m.flushUsage(ctx) // A ledger that can't be written may still be read.
	rows, err := m.ledger.Usage(ctx, days, q.Tenant)
	if err != nil {
		m.o.Log.Warn("usage can't be read", "error", err)
		return api.UsageReport{}, errUnreadable
	}
	report := api.UsageReport{From: days[0], To: days[len(days)-1], Rows: make([]api.UsageRow, len(rows))}
	for i, row := range rows {
		report.Rows[i] = api.UsageRow{
			Day: row.Day, Tenant: row.Tenant, Tier: row.Tier, Runs: row.Runs, Climbs: row.Climbs,
			CPUSeconds: seconds(row.CPUMicros), RunSeconds: seconds(row.RunMicros),
		}
	}
	ladder := api.Ladder()
	slices.SortFunc(report.Rows, func(a, b api.UsageRow) int {
		return cmp.Or(strings.Compare(a.Day, b.Day), strings.Compare(a.Tenant, b.Tenant), slices.Index(ladder, a.Tier)-slices.Index(ladder, b.Tier))
	})
	return report, nil
}

func seconds(micros int64) float64 { return float64(micros) / 1e6 }

func daysOf(q api.UsageQuery, wall time.Time) (days []string, err error) {
	to, err := parseDay("to", q.To, wall)
	if err != nil {
		return nil, err
	}
	from, err := parseDay("from", q.From, to.AddDate(0, 0, 1-defaultDays))
	switch {
	case err != nil:
		return nil, err
	case from.After(to):
		return nil, api.Errorf(api.CodeInvalidRequest, "from: is after %s; choose an earlier day, or a later one for to", to.Format(time.DateOnly))
	case to.Sub(from) > ledger.UsageDays*day:
		return nil, api.Errorf(api.CodeInvalidRequest, "from: is more than %d days before to, which is longer than usage is kept; choose a later day", ledger.UsageDays)
	}
	for ; !from.After(to); from = from.Add(day) {
		days = append(days, from.Format(time.DateOnly))
	}
	return days, nil
}

func parseDay(field, text string, otherwise time.Time) (time.Time, error) {
	if text == "" {
		return otherwise.UTC().Truncate(day), nil
	}
	t, err := time.Parse(time.DateOnly, text)
	if err != nil {
		return t, api.Errorf(api.CodeInvalidRequest, "%s: %.80q isn't a day; write it as 2026-01-31", field, text)
	}
	return t, nil
}
