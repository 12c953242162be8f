package tenants

import (
	"context"
	"time"

	"github.com/rung/rung/api"
)

const saveUseEvery = 10 * time.Second

// touch writes at most once a second, so that a busy key's callers only read.
func (k *liveKey) touch(at time.Time) {
	if second := at.Unix(); k.used.Load() < second {
		k.used.Store(second)
	}
}

func (r *Registry) keepSavingUse(ctx context.Context) {
	for ended := false; !ended; {
		select {
		case <-ctx.Done():
			ended = true
		case <-time.After(saveUseEvery):
		}
		r.saveUse(context.WithoutCancel(ctx))
	}
}

// saveUse tells the store of the uses that it lacks. Those that fail wait for the next call.
func (r *Registry) saveUse(ctx context.Context) {
	used, keys := map[string]time.Time{}, map[string]*liveKey{}
	r.mu.RLock()
	for id, live := range r.keys {
		if at := live.used.Load(); at > live.saved.Load() {
			used[id], keys[id] = time.Unix(at, 0), live
		}
	}
	r.mu.RUnlock()
	if len(used) == 0 || r.Outage() != nil {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, storePatience)
	defer cancel()
	if err := r.store.Touch(ctx, used); err != nil {
		r.log.Warn("the last use of keys wasn't saved", "error", err)
		return
	}
	for id, live := range keys {
		live.saved.Store(used[id].Unix())
	}
}

// addLastUse adds the store's word to this node's, if the store answers.
func (r *Registry) addLastUse(ctx context.Context, keys []api.Key) {
	if r.Outage() != nil {
		return
	}
	ids := make([]string, len(keys))
	for i, key := range keys {
		ids[i] = key.ID
	}
	ctx, cancel := context.WithTimeout(ctx, storePatience)
	defer cancel()
	used, _ := r.store.LastUse(ctx, ids)
	for i, key := range keys {
		if at := used[key.ID]; at.After(key.LastUsedAt) {
			keys[i].LastUsedAt = at
		}
	}
}

// described is the key with its last use on this node.
func (k *liveKey) described() api.Key {
	key := k.Key.Key
	if at := k.used.Load(); at != 0 {
		key.LastUsedAt = time.Unix(at, 0).UTC()
	}
	return key
}
