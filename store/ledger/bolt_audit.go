package ledger

import (
	"bytes"
	"context"
	"errors"

	"go.etcd.io/bbolt"

	"github.com/rung/rung/api"
)

// logBucket holds a kind's batches. Its sequence counts their records.
func logBucket(kind api.AuditKind) []byte { return []byte("audit " + kind) }

// Append implements Ledger.
func (b *Bolt) Append(ctx context.Context, kind api.AuditKind, batches []Batch) error {
	return b.update(ctx, func(tx *bbolt.Tx) error {
		log, err := tx.CreateBucketIfNotExists(logBucket(kind))
		if err != nil {
			return err
		}
		log.FillPercent = 1 // Keys only rise.
		total := log.Sequence()
		for _, batch := range batches {
			if log.Get([]byte(batch.Key)) != nil {
				continue
			}
			if err := log.Put([]byte(batch.Key), batch.appendValue(nil)); err != nil {
				return err
			}
			total += uint64(batch.Records)
		}
		return log.SetSequence(total)
	})
}

// Batches implements Ledger.
func (b *Bolt) Batches(ctx context.Context, kind api.AuditKind, before string, n int) (batches []Batch, err error) {
	err = b.view(ctx, func(tx *bbolt.Tx) error {
		log := tx.Bucket(logBucket(kind))
		if log == nil {
			return nil
		}
		cursor := log.Cursor()
		key, value := cursor.Seek([]byte(before))
		if key == nil {
			key, value = cursor.Last()
		}
		for ; key != nil && len(batches) < n; key, value = cursor.Prev() {
			if string(key) >= before {
				continue
			}
			batch, err := parseBatch(string(key), bytes.Clone(value))
			if err != nil {
				return err
			}
			batches = append(batches, batch)
		}
		return nil
	})
	return batches, err
}

// errUnchanged rolls back a transaction that would write nothing, which saves its fsync.
var errUnchanged = errors.New("nothing changed")

// Trim implements Ledger.
func (b *Bolt) Trim(ctx context.Context, kind api.AuditKind, before string, keep int64) error {
	err := b.update(ctx, func(tx *bbolt.Tx) error {
		log := tx.Bucket(logBucket(kind))
		if log == nil {
			return errUnchanged
		}
		var doomed [][]byte
		total, cursor := int64(log.Sequence()), log.Cursor()
		for key, value := cursor.First(); key != nil; key, value = cursor.Next() {
			batch, _ := parseBatch(string(key), value) // A damaged one counts for nothing, and goes in its turn.
			if batch.Key >= before && total-int64(batch.Records) < keep {
				break
			}
			doomed, total = append(doomed, key), total-int64(batch.Records)
		}
		if len(doomed) == 0 {
			return errUnchanged
		}
		for _, key := range doomed {
			if err := log.Delete(key); err != nil {
				return err
			}
		}
		return log.SetSequence(uint64(max(total, 0)))
	})
	if errors.Is(err, errUnchanged) {
		return nil
	}
	return err
}
