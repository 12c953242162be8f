package ledger

import (
	"bytes"
	"context"
	"encoding/binary"
	"fmt"
	"strings"
	"time"

	"go.etcd.io/bbolt"

	"github.com/rung/rung/api"
)

// AddUsage implements Ledger. A row's key is its day, tenant and rung, with spaces between.
func (b *Bolt) AddUsage(ctx context.Context, holder string, seq int64, rows []Usage) error {
	return b.updateWithAccounts(ctx, func(tx *bbolt.Tx) error {
		sent, usage := tx.Bucket(sentBucket), tx.Bucket(usageBucket)
		mark := binary.BigEndian.AppendUint64(nil, uint64(seq))
		if bytes.Compare(mark, sent.Get([]byte(holder))) <= 0 {
			return nil
		}
		for _, row := range rows {
			key := []byte(row.Day + " " + row.Tenant + " " + string(row.Tier))
			if old := usage.Get(key); old != nil {
				before, err := parseUsage(key, old)
				if err != nil {
					return err
				}
				row.Add(before.Totals)
			}
			value, err := binary.Append(nil, binary.BigEndian, row.Totals)
			if err != nil {
				return err
			}
			if err := usage.Put(key, value); err != nil {
				return err
			}
		}
		oldest := time.Now().UTC().AddDate(0, 0, -UsageDays).Format(time.DateOnly)
		for key, _ := usage.Cursor().First(); key != nil && string(key) < oldest; key, _ = usage.Cursor().First() {
			if err := usage.Delete(key); err != nil {
				return err
			}
		}
		return sent.Put([]byte(holder), mark)
	})
}

// Usage implements Ledger.
func (b *Bolt) Usage(ctx context.Context, days []string, tenant string) (rows []Usage, err error) {
	err = b.view(ctx, func(tx *bbolt.Tx) error {
		cursor := tx.Bucket(usageBucket).Cursor()
		for _, day := range days {
			prefix := []byte(day + " ")
			if tenant != "" {
				prefix = append(prefix, tenant+" "...)
			}
			for key, value := cursor.Seek(prefix); bytes.HasPrefix(key, prefix); key, value = cursor.Next() {
				row, err := parseUsage(key, value)
				if err != nil {
					return err
				}
				rows = append(rows, row)
			}
		}
		return nil
	})
	return rows, err
}

func parseUsage(key, value []byte) (Usage, error) {
	var totals Totals
	parts := strings.Split(string(key), " ")
	if _, err := binary.Decode(value, binary.BigEndian, &totals); err != nil || len(parts) != 3 {
		return Usage{}, fmt.Errorf("the usage row %q is damaged", key)
	}
	return Usage{Day: parts[0], Tenant: parts[1], Tier: api.Tier(parts[2]), Totals: totals}, nil
}
