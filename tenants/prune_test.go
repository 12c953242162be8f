package tenants_test

import (
	"slices"
	"testing"
	"time"

	"github.com/rung/rung/store"
	"github.com/rung/rung/store/redisstore"
	"github.com/rung/rung/store/redistest"
)

func TestARevocationPrunesOnlyKeysTombstonesOfOver400Days(t *testing.T) {
	t.Parallel()
	client := redistest.Start(t).Client()
	stored := redisstore.New(client)
	ago := func(days time.Duration) time.Time { return time.Now().Add(-days * 24 * time.Hour) }
	must(stored.Commit(t.Context(), 0, store.Change{Put: store.Records{Tombstones: []store.Tombstone{
		{Name: "key:old", At: ago(401)}, {Name: "key:recent", At: ago(399)}, {Name: "tenant:old", At: ago(401)}, {Name: "secret:a/OLD", At: ago(401)},
	}}}))
	f := node(t, client)
	key := f.tenantWithKey("acme")
	expect(t, f.RevokeKey(t.Context(), key.ID), "", "")
	kept := must(stored.Load(t.Context())).Tombstones
	if len(kept) != 4 || slices.ContainsFunc(kept, func(t store.Tombstone) bool { return t.Name == "key:old" }) {
		t.Errorf("the store keeps %v", kept)
	}
	f.refuses(key.Key, "revoked")
}
