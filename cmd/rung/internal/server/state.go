package server

import (
	"context"
	"sync"

	"github.com/redis/go-redis/v9"

	"github.com/rung/rung/api"
	"github.com/rung/rung/egress"
	"github.com/rung/rung/store"
	"github.com/rung/rung/store/ledger"
	"github.com/rung/rung/store/redisstore"
	"github.com/rung/rung/tenants"
)

// state is what a node stores: in Redis, or else in its data folder.
type state struct {
	// redis is nil on a node that has none.
	redis    redis.UniversalClient
	store    store.Store
	ledger   ledger.Ledger
	registry *tenants.Registry
	// vault is nil on a node that serves no secrets. proxy is the way out that uses it.
	vault *egress.Vault
	proxy *egress.Proxy
	// backup is nil with Redis.
	backup func() (string, error)
	// listening is the API's address.
	listening string
}

// openState also keeps the registry current, until undo has run.
func (n *Node) openState(ctx context.Context, undo *undo) (*state, error) {
	st, open := &state{}, n.openEmbedded
	if n.Settings.Clustered() {
		open = n.openRedis
	}
	err := open(ctx, st, undo)
	if err != nil {
		return nil, err
	}
	if st.registry, err = tenants.New(st.store, tenants.WithGrace(n.Settings.RedisGrace), tenants.WithLog(n.Log)); err != nil {
		return nil, err
	}
	// Keys must stay current while the node drains, which is after ctx has ended.
	following, stop := context.WithCancel(context.WithoutCancel(ctx))
	var follower sync.WaitGroup
	follower.Go(func() { st.registry.Follow(following) })
	undo.add(func() error {
		stop()
		follower.Wait()
		return nil
	})
	return st, nil
}

func (n *Node) openRedis(ctx context.Context, st *state, undo *undo) (err error) {
	if st.redis, err = redisstore.Dial(ctx, string(n.Settings.RedisURL), n.Settings.RedisOptions()); err != nil {
		return err
	}
	undo.add(st.redis.Close)
	st.store, st.ledger = redisstore.New(st.redis), ledger.NewRedis(st.redis)
	return st.ledger.Check(ctx)
}

func (n *Node) openEmbedded(_ context.Context, st *state, undo *undo) error {
	dir := n.Settings.DataDir
	db, err := store.Open(dir.StorePath())
	if err != nil {
		return err
	}
	undo.add(db.Close)
	books, err := ledger.OpenBolt(dir.LedgerPath())
	if err != nil {
		return err
	}
	undo.add(books.Close)
	var oneAtATime sync.Mutex
	st.store, st.ledger, st.backup = db, books, func() (string, error) {
		oneAtATime.Lock()
		defer oneAtATime.Unlock()
		folder, err := dir.Backup(db.CopyTo, books.CopyTo)
		if err != nil {
			// Only the admin asks, and a full disk is theirs to mend.
			return "", api.Errorf(api.CodeInternal, "no backup was made, and any earlier one is kept: %v", err)
		}
		return folder, nil
	}
	return nil
}
