package redisstore_test

import (
	"context"
	"errors"
	"io"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/rung/rung/api"
	"github.com/rung/rung/store"
	"github.com/rung/rung/store/redisstore"
	"github.com/rung/rung/store/redistest"
	"github.com/rung/rung/store/storetest"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func putKey(id string) store.Change {
	return store.Change{Put: store.Records{Keys: []store.Key{{Key: api.Key{ID: id, Key: "a secret"}}}}}
}

func TestRedisConforms(t *testing.T) {
	storetest.Conform(t, func(t *testing.T) func() (store.Store, error) {
		server := redistest.Start(t)
		return func() (store.Store, error) {
			server.Restart(true)
			return redisstore.New(server.Client()), nil
		}
	})
}

// lossyConn loses the reply to a commit whenever lose holds something to do meanwhile.
type lossyConn struct {
	net.Conn
	lose chan func()
}

func (c lossyConn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	if string(p[:n]) != ":1\r\n" {
		return n, err
	}
	select {
	case meanwhile := <-c.lose:
		meanwhile()
		return 0, io.EOF
	default:
		return n, err
	}
}

func TestACommitWhoseReplyIsLostHappensOnce(t *testing.T) {
	server, lose := redistest.Start(t), make(chan func(), 1)
	client := redis.NewClient(&redis.Options{Protocol: 2, ReadTimeout: time.Minute, Dialer: func(context.Context, string, string) (net.Conn, error) {
		conn, err := net.Dial("tcp", server.Addr())
		return lossyConn{conn, lose}, err
	}})
	defer client.Close()
	s, other := redisstore.New(client), redisstore.New(server.Client())
	first := must(s.Commit(t.Context(), 0, putKey("1")))
	lose <- func() {
		must(other.Commit(t.Context(), must(other.Load(t.Context())).Revision, store.Change{DeleteKeys: []string{"2"}}))
	}
	second := must(s.Commit(t.Context(), first, putKey("2")))
	commits, keys := must(s.Since(t.Context(), first)), must(s.Load(t.Context())).Keys
	if len(commits) != 2 || commits[0].Revision != second || len(keys) != 1 || keys[0].ID != "1" {
		t.Errorf("the commits are %+v, and the keys %+v", commits, keys)
	}
}

func TestHistoryIsReplayedOnlyWhereItIsWhole(t *testing.T) {
	server := redistest.Start(t)
	s := redisstore.New(server.Client())
	first := must(s.Commit(t.Context(), 0, putKey("1")))
	server.Save()
	lost := must(s.Commit(t.Context(), first, putKey("2")))
	if commits := must(s.Since(t.Context(), 0)); len(commits) != 2 || commits[1].Revision != lost || commits[1].Change.Put.Keys[0].Key.Key != "" {
		t.Errorf("got %+v", commits)
	}
	server.Crash()
	head := must(s.Commit(t.Context(), first, putKey("3")))
	if _, err := s.Since(t.Context(), lost); !errors.Is(err, store.ErrNoHistory) {
		t.Errorf("the history after a lost revision gave %v", err)
	}
	if _, err := s.Commit(t.Context(), lost, putKey("4")); !errors.Is(err, store.ErrConflict) {
		t.Errorf("a commit on a lost revision gave %v", err)
	}
	if commits := must(s.Since(t.Context(), head)); len(commits) != 0 {
		t.Errorf("got %+v", commits)
	}
}

func TestCommitsAreAnnounced(t *testing.T) {
	s := redisstore.New(redistest.Start(t).Client())
	ctx, heard := context.WithTimeout(t.Context(), time.Minute)
	defer heard()
	done := make(chan struct{})
	go func() {
		defer close(done)
		s.Watch(ctx, heard)
	}()
	for revision := uint64(0); ctx.Err() == nil; time.Sleep(10 * time.Millisecond) {
		revision = must(s.Commit(t.Context(), revision, putKey("1")))
	}
	if <-done; !errors.Is(ctx.Err(), context.Canceled) {
		t.Error("no announcement came")
	}
}

func TestForeignDataIsRefusedAndLeftAlone(t *testing.T) {
	client := redistest.Start(t).Client()
	s := redisstore.New(client)
	revision := must(s.Commit(t.Context(), 0, putKey("1")))
	must(client.HSet(t.Context(), "rung:store", "keys:1", "{").Result())
	if _, err := s.Load(t.Context()); err == nil || !strings.Contains(err.Error(), `"1" of keys is damaged`) {
		t.Errorf("got %v", err)
	}
	must(client.HSet(t.Context(), "rung:store", "format", store.Format+1).Result())
	_, loadErr := s.Load(t.Context())
	_, sinceErr := s.Since(t.Context(), revision)
	_, commitErr := s.Commit(t.Context(), revision, putKey("2"))
	for _, err := range []error{loadErr, sinceErr, commitErr} {
		if err == nil || !strings.Contains(err.Error(), "upgrade Rung") {
			t.Errorf("got %v", err)
		}
	}
	if must(client.HExists(t.Context(), "rung:store", "keys:2").Result()) {
		t.Error("the commit was made")
	}
}

func TestFormat2IsReadAndRaisedByTheFirstCommit(t *testing.T) {
	client := redistest.Start(t).Client()
	must(client.HSet(t.Context(), "rung:store", "format", 2, "revision", 7, "tenants:a", `{"name":"a"}`).Result())
	s := redisstore.New(client)
	format := func() string { return must(client.HGet(t.Context(), "rung:store", "format").Result()) }
	if state := must(s.Load(t.Context())); len(state.Tenants) != 1 || len(must(s.Since(t.Context(), 7))) != 0 || format() != "2" {
		t.Errorf("got %+v, in format %s", state, format())
	}
	if must(s.Commit(t.Context(), 7, putKey("1"))); format() != "3" {
		t.Errorf("the format is %s", format())
	}
}

func TestAFullRedisTakesNoPartOfACommit(t *testing.T) {
	client := redistest.Start(t).Client()
	s := redisstore.New(client)
	revision := must(s.Commit(t.Context(), 0, putKey("1")))
	must(client.ConfigSet(t.Context(), "maxmemory", "1").Result())
	change := putKey("2")
	change.DeleteKeys = []string{"1"}
	_, err := s.Commit(t.Context(), revision, change)
	if state := must(s.Load(t.Context())); err == nil || state.Revision != revision || len(state.Keys) != 1 || state.Keys[0].ID != "1" {
		t.Errorf("got %v, and the store holds %+v", err, state)
	}
}
