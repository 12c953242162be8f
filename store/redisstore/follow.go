package redisstore

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"

	"github.com/redis/go-redis/v9"

	"github.com/rung/rung/store"
)

// longestReplay is the most commits worth fetching one by one.
const longestReplay = 256

func (s *shared) Since(ctx context.Context, revision uint64) ([]store.Commit, error) {
	fields, err := s.client.HMGet(ctx, recordsKey, "format", "revision").Result()
	if err != nil {
		return nil, fmt.Errorf("read from Redis: %w", err)
	}
	if format, written := fields[0].(string); written && !readable(format) {
		return nil, formatError(format)
	}
	head, written := fields[1].(string)
	if !written {
		head = "0"
	}
	var commits []store.Commit
	for strconv.FormatUint(revision, 10) != head {
		entry, err := s.client.Get(ctx, logKey(revision)).Bytes()
		if err != nil && !errors.Is(err, redis.Nil) {
			return nil, fmt.Errorf("read from Redis: %w", err)
		}
		var commit store.Commit
		if json.Unmarshal(entry, &commit) != nil || len(commits) == longestReplay {
			return nil, store.ErrNoHistory
		}
		commits, revision = append(commits, commit), commit.Revision
	}
	return commits, nil
}

func (s *shared) Watch(ctx context.Context, changed func()) {
	// The subscription connects again by itself, and closing it closes its channel.
	subscription := s.client.Subscribe(ctx, channel)
	context.AfterFunc(ctx, func() { subscription.Close() })
	for range subscription.Channel() {
		changed()
	}
}
