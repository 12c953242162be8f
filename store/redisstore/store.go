// Package redisstore is the store that several nodes share, and the way to connect to Redis.
//
// All records are fields of one hash, so that Redis reads, saves and evicts them
// together. Revisions are random: a Redis that went back in time never reaches
// one again by other commits.
package redisstore

import (
	"context"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/rung/rung/store"
)

const (
	// recordsKey has the fields format, revision, and KIND:NAME for each record.
	recordsKey = "rung:store"
	usedKey    = "rung:store:used"
	// logPrefix and a revision name the commit that followed it.
	logPrefix = "rung:store:after:"
	logLife   = 10 * time.Minute
	channel   = "rung:store:changed"
	// olderFormat lacks only secrets. The first commit raises it.
	olderFormat = "2"
)

var (
	//go:embed commit.lua
	commitSource string
	commitScript = redis.NewScript(commitSource)
	//go:embed touch.lua
	touchSource string
	touchScript = redis.NewScript(touchSource)

	errClosed = errors.New("the store is closed")
)

type shared struct {
	client redis.UniversalClient
	closed atomic.Bool
}

// New returns the store in the Redis that client reaches. Closing it leaves client open.
func New(client redis.UniversalClient) store.Shared { return &shared{client: client} }

func (s *shared) Load(ctx context.Context) (*store.State, error) {
	if s.closed.Load() {
		return nil, errClosed
	}
	fields, err := s.client.HGetAll(ctx, recordsKey).Result()
	if err != nil {
		return nil, fmt.Errorf("read from Redis: %w", err)
	}
	var state store.State
	if len(fields) == 0 {
		return &state, nil
	}
	if !readable(fields["format"]) {
		return nil, formatError(fields["format"])
	}
	if state.Revision, err = strconv.ParseUint(fields["revision"], 10, 64); err != nil {
		return nil, damaged(err)
	}
	for field, data := range fields {
		if kind, name, isRecord := strings.Cut(field, ":"); isRecord {
			if err := state.Add(kind, name, []byte(data)); err != nil {
				return nil, damaged(err)
			}
		}
	}
	return &state, nil
}

func (s *shared) Commit(ctx context.Context, base uint64, change store.Change) (uint64, error) {
	if s.closed.Load() {
		return 0, errClosed
	}
	next := 1 + rand.Uint64N(math.MaxUint64)
	edits, editsErr := change.Edits()
	entry, entryErr := json.Marshal(store.Commit{Revision: next, Change: change.WithoutSecrets()})
	if err := errors.Join(editsErr, entryErr, ctx.Err()); err != nil {
		return 0, err
	}
	args := []any{store.Format, base, next, entry, int(logLife.Seconds()), channel, olderFormat}
	for _, edit := range edits {
		verb := "put"
		if edit.Data == nil {
			verb = "delete"
		}
		args = append(args, verb, edit.Kind+":"+edit.Name, edit.Data)
	}
	for _, id := range change.DeleteKeys {
		args = append(args, "forget", id, "")
	}
	made, err := commitScript.Run(ctx, s.client, []string{recordsKey, usedKey, logKey(base)}, args...).Bool()
	switch {
	case redis.HasErrorPrefix(err, "FORMAT "):
		_, found, _ := strings.Cut(err.Error(), "FORMAT ")
		return 0, formatError(found)
	case err != nil:
		return 0, fmt.Errorf("write to Redis: %w", err)
	case !made:
		return 0, store.ErrConflict
	}
	return next, nil
}

func (s *shared) Touch(ctx context.Context, used map[string]time.Time) error {
	var args []any
	for id, at := range used {
		args = append(args, id, at.Unix())
	}
	if err := touchScript.Run(ctx, s.client, []string{recordsKey, usedKey}, args...).Err(); err != nil {
		return fmt.Errorf("write to Redis: %w", err)
	}
	return nil
}

func (s *shared) LastUse(ctx context.Context, ids []string) (map[string]time.Time, error) {
	used := map[string]time.Time{}
	if len(ids) == 0 {
		return used, nil
	}
	values, err := s.client.HMGet(ctx, usedKey, ids...).Result()
	if err != nil {
		return nil, fmt.Errorf("read from Redis: %w", err)
	}
	for i, value := range values {
		text, _ := value.(string)
		if at, err := strconv.ParseInt(text, 10, 64); err == nil {
			used[ids[i]] = time.Unix(at, 0).UTC()
		}
	}
	return used, nil
}

func (s *shared) Close() error {
	s.closed.Store(true)
	return nil
}

func logKey(revision uint64) string { return logPrefix + strconv.FormatUint(revision, 10) }

func readable(format string) bool {
	return format == strconv.Itoa(store.Format) || format == olderFormat
}

func formatError(found string) error {
	return fmt.Errorf("the data in Redis has format %.20q, and this version of Rung reads only formats %s to %d; upgrade Rung, or use another database", found, olderFormat, store.Format)
}

func damaged(cause error) error {
	return fmt.Errorf("read %s from Redis: %w; restore a backup, or delete that key while a node is running, which writes it again", recordsKey, cause)
}
