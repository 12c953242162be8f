package ledger

import (
	"context"
	_ "embed"

	"github.com/redis/go-redis/v9"

	"github.com/rung/rung/api"
)

var (
	//go:embed lua/append.lua
	appendSource string
	//go:embed lua/trim.lua
	trimSource string

	appendScript = newScript(appendSource)
	trimScript   = newScript(trimSource)
)

// logKeys are a kind's batches, and the count of their records.
func logKeys(kind api.AuditKind) []string {
	log := prefix + "audit:" + string(kind)
	return []string{log, log + ":records"}
}

// Append implements Ledger.
func (r *Redis) Append(ctx context.Context, kind api.AuditKind, batches []Batch) error {
	var args []any
	for _, batch := range batches {
		args = append(args, batch.Records, batch.appendValue([]byte(batch.Key)))
	}
	return r.run(ctx, appendScript, logKeys(kind), args...).Err()
}

// Batches implements Ledger.
func (r *Redis) Batches(ctx context.Context, kind api.AuditKind, before string, n int) ([]Batch, error) {
	if err := r.Check(ctx); err != nil {
		return nil, err
	}
	members, err := r.client.ZRevRangeByLex(ctx, logKeys(kind)[0], &redis.ZRangeBy{Max: "(" + before, Min: "-", Count: int64(n)}).Result()
	if err != nil {
		return nil, inRedis(err)
	}
	var batches []Batch
	for _, member := range members {
		split := min(KeyBytes, len(member))
		batch, err := parseBatch(member[:split], []byte(member[split:]))
		if err != nil {
			return nil, inRedis(err)
		}
		batches = append(batches, batch)
	}
	return batches, nil
}

// Trim implements Ledger.
func (r *Redis) Trim(ctx context.Context, kind api.AuditKind, before string, keep int64) error {
	for {
		more, err := r.run(ctx, trimScript, logKeys(kind), before, keep, KeyBytes+1, KeyBytes+countDigits).Bool()
		if err != nil || !more {
			return err
		}
	}
}
