package ledger

import (
	"context"
	_ "embed"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/rung/rung/api"
)

// sentLife is how long a holder may go on repeating a batch of usage.
const sentLife = 30 * 24 * time.Hour

var (
	//go:embed lua/usage.lua
	usageSource string
	usageScript = newScript(usageSource)
)

// usageKey is a day's hash. A field is a tenant, a rung and a figure, with spaces between.
func usageKey(day string) string { return prefix + "usage:" + day }

func (t *Totals) figures() map[string]*int64 {
	return map[string]*int64{"runs": &t.Runs, "climbs": &t.Climbs, "cpu_us": &t.CPUMicros, "run_us": &t.RunMicros}
}

// AddUsage implements Ledger.
func (r *Redis) AddUsage(ctx context.Context, holder string, seq int64, rows []Usage) error {
	keys, args := []string{prefix + "sent:" + holder}, []any{seq, int64(sentLife.Seconds())}
	for _, row := range rows {
		day, err := time.Parse(time.DateOnly, row.Day)
		if err != nil {
			return err
		}
		for name, amount := range row.figures() {
			if *amount != 0 {
				keys = append(keys, usageKey(row.Day))
				args = append(args, row.Tenant+" "+string(row.Tier)+" "+name, *amount, day.AddDate(0, 0, UsageDays+1).Unix())
			}
		}
	}
	return r.run(ctx, usageScript, keys, args...).Err()
}

// Usage implements Ledger.
func (r *Redis) Usage(ctx context.Context, days []string, tenant string) ([]Usage, error) {
	if err := r.Check(ctx); err != nil {
		return nil, err
	}
	hashes := make([]*redis.MapStringStringCmd, len(days))
	_, err := r.client.Pipelined(ctx, func(pipe redis.Pipeliner) error {
		for i, day := range days {
			hashes[i] = pipe.HGetAll(ctx, usageKey(day))
		}
		return nil
	})
	if err != nil {
		return nil, inRedis(err)
	}
	found := map[Usage]*Totals{}
	for i, hash := range hashes {
		for field, value := range hash.Val() {
			parts := strings.Split(field, " ")
			if tenant != "" && parts[0] != tenant {
				continue
			}
			amount, err := strconv.ParseInt(value, 10, 64)
			if err != nil || len(parts) != 3 {
				return nil, inRedis(fmt.Errorf("the usage field %q of %s is damaged", field, days[i]))
			}
			row := Usage{Day: days[i], Tenant: parts[0], Tier: api.Tier(parts[1])}
			if found[row] == nil {
				found[row] = &Totals{}
			}
			if figure, ok := found[row].figures()[parts[2]]; ok {
				*figure = amount
			}
		}
	}
	var rows []Usage
	for row, totals := range found {
		row.Totals = *totals
		rows = append(rows, row)
	}
	return rows, nil
}
