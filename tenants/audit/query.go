package audit

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/rung/rung/api"
	"github.com/rung/rung/store/ledger"
)

const (
	defaultLimit = 100
	maxLimit     = 1000
	// A query reads at most about this much, and then returns what it has, with a cursor.
	maxScannedRecords = 100_000
	maxScannedBatches = 5000
	// Reads start small, since the first batch often fills the page.
	firstRead, largestRead = 8, 128
)

// position orders records: by time, then batch, then place in it. A cursor is one, and selects all below it.
type position struct {
	micros int64
	batch  string
	index  int
}

const cursorFormat = "%d-%d-%s"

func (p position) compare(other position) int {
	return cmp.Or(cmp.Compare(p.micros, other.micros), strings.Compare(p.batch, other.batch), cmp.Compare(p.index, other.index))
}

func (p position) String() string { return fmt.Sprintf(cursorFormat, p.micros, p.index, p.batch) }

type match struct {
	position
	record *api.AuditRecord
}

// search is one query on its way.
type search struct {
	api.AuditQuery
	since int64
	below position
	// matches are the newest so far, in order. One more than the limit shows that there is a next page.
	matches []match
}

// Query returns records from every node, newest first. This node's are
// written first; another's appear within about a second.
func (t *Trail) Query(ctx context.Context, q api.AuditQuery) (api.AuditPage, error) {
	s, err := newSearch(q, t.oldest())
	if err != nil {
		return api.AuditPage{}, err
	}
	ctx, cancel := context.WithTimeout(ctx, 2*callTimeout)
	defer cancel()
	if !t.failing.Load() {
		_ = t.flush(ctx) // A ledger that can't be written may still be read.
	}
	var logs []*reader
	for _, spool := range t.spools {
		if q.Kind == "" || q.Kind == spool.kind {
			logs = append(logs, &reader{ledger: t.ledger, kind: spool.kind, before: timeKey(s.below.micros + maxBatchSpan + 1), size: firstRead})
		}
	}
	for records, batches := 0, 0; ; {
		batch, err := newestOf(ctx, logs)
		if err != nil {
			t.o.Log.Warn("the audit trail can't be read", "error", err)
			return api.AuditPage{}, &api.Error{Code: api.CodeOverloaded, RetryAfter: flushEvery,
				Message: "the audit trail can't be read just now, as its store doesn't answer; try again, or see the server's log for the cause"}
		}
		// No record yet unread is newer than this.
		unread := timeOfKey(batch.Key)
		switch {
		case batch.Key == "" || unread < s.since || len(s.matches) > s.Limit && s.matches[s.Limit].micros > unread:
			return s.page(""), nil
		case records >= maxScannedRecords || batches >= maxScannedBatches:
			s.matches = slices.DeleteFunc(s.matches, func(m match) bool { return m.micros <= unread })
			return s.page(position{micros: unread + 1, batch: "0"}.String()), nil
		case unread+1 < s.below.micros:
			// Batches that overlap the cursor don't count, so that every page gets further.
			records, batches = records+batch.Records, batches+1
		}
		if err := s.scan(batch); err != nil {
			t.o.Log.Error("an audit batch can't be read, and is passed over", "key", batch.Key, "error", err)
		}
	}
}

func newSearch(q api.AuditQuery, oldest int64) (*search, error) {
	switch {
	case q.Limit < 0 || q.Limit > maxLimit:
		return nil, api.Errorf(api.CodeInvalidRequest, "limit: is %d; use 1 to %d, and the cursor for more", q.Limit, maxLimit)
	case q.Kind != "" && q.Kind != api.AuditRun && q.Kind != api.AuditAdmin && q.Kind != api.AuditSession:
		return nil, api.Errorf(api.CodeInvalidRequest, "kind: %.80q is unknown; use run, session or admin", q.Kind)
	case q.Tier != "" && !slices.Contains(api.Ladder(), q.Tier):
		return nil, api.Errorf(api.CodeInvalidRequest, "tier: %.80q is unknown; use one of %q", q.Tier, api.Ladder())
	case !q.Until.IsZero() && q.Until.Before(q.Since):
		return nil, api.Errorf(api.CodeInvalidRequest, "until: is before since; swap them")
	}
	q.Limit = cmp.Or(q.Limit, defaultLimit)
	s := &search{AuditQuery: q, since: max(q.Since.UnixMicro(), oldest), below: position{micros: math.MaxInt64 / 2}}
	if !q.Until.IsZero() {
		s.below.micros = q.Until.UnixMicro()
	}
	if q.Cursor != "" {
		var p position
		if _, err := fmt.Sscanf(q.Cursor, cursorFormat, &p.micros, &p.index, &p.batch); err != nil || p.String() != q.Cursor {
			return nil, api.Errorf(api.CodeInvalidRequest, "cursor: %.80q isn't one; send the last page's next as it came", q.Cursor)
		}
		if p.compare(s.below) < 0 {
			s.below = p
		}
	}
	return s, nil
}

func (s *search) scan(batch ledger.Batch) error {
	wanted := [...]string{s.Tenant, s.Key, string(s.Tier), s.Outcome}
	for _, text := range wanted {
		if !bytes.Contains(batch.Data, []byte(text)) {
			return nil // A batch spells out every word in it.
		}
	}
	u := unpacker{data: batch.Data}
	for i := range batch.Records {
		r := u.record()
		if u.err != nil {
			break
		}
		at := position{micros: u.last, batch: batch.Key, index: i}
		ok := at.micros >= s.since && at.compare(s.below) < 0
		for j, text := range [...]string{r.Tenant, r.Key, string(r.Tier), r.Outcome} {
			ok = ok && (wanted[j] == "" || wanted[j] == text)
		}
		if ok {
			s.matches = append(s.matches, match{at, new(r)})
		}
	}
	slices.SortFunc(s.matches, func(a, b match) int { return b.compare(a.position) })
	s.matches = s.matches[:min(len(s.matches), s.Limit+1)]
	return u.err
}

// page ends the search. next is where to go on, unless the page is full.
func (s *search) page(next string) api.AuditPage {
	if len(s.matches) > s.Limit {
		s.matches, next = s.matches[:s.Limit], s.matches[s.Limit-1].String()
	}
	page := api.AuditPage{Records: make([]api.AuditRecord, len(s.matches)), Next: next}
	for i, m := range s.matches {
		page.Records[i] = *m.record
	}
	return page
}

// reader goes through one kind's batches, newest first.
type reader struct {
	ledger ledger.Ledger
	kind   api.AuditKind
	// before is "" once the log has no more.
	before string
	size   int
	ahead  []ledger.Batch
}

// newestOf takes the next batch of all the logs. It has no key if there is none.
func newestOf(ctx context.Context, logs []*reader) (batch ledger.Batch, err error) {
	var newest *reader
	for _, r := range logs {
		if len(r.ahead) == 0 && r.before != "" {
			if r.ahead, err = r.ledger.Batches(ctx, r.kind, r.before, r.size); err != nil {
				return batch, err
			}
			if r.before = ""; len(r.ahead) == r.size {
				r.before, r.size = r.ahead[r.size-1].Key, min(2*r.size, largestRead)
			}
		}
		if len(r.ahead) > 0 && (newest == nil || r.ahead[0].Key > newest.ahead[0].Key) {
			newest = r
		}
	}
	if newest != nil {
		batch, newest.ahead = newest.ahead[0], newest.ahead[1:]
	}
	return batch, nil
}
