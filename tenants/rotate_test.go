package tenants_test

import (
	"reflect"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rung/rung/api"
)

func TestRotationKeepsTheRightsAndRevokesTheOldKey(t *testing.T) {
	f := setUp(t)
	f.tenantWithKey("acme")
	old := must(f.CreateKey(t.Context(), "acme", api.KeyRequest{
		Author: api.AuthorTrusted, Reach: api.ReachPublic, Scopes: []string{"network"},
		Defaults: api.Defaults{Image: "small"}, ExpiresAt: time.Now().Add(time.Hour),
	}))
	work, release := must(f.Authenticate(old.Key)).Bind(t.Context())
	defer release()
	key := must(f.RotateKey(t.Context(), old.ID, api.RotateRequest{}))
	<-work.Done()
	f.another().refuses(old.Key, "revoked")
	want := old
	want.ID, want.Key, want.CreatedAt = key.ID, "", key.CreatedAt
	if got := must(f.another().Authenticate(key.Key)).Key; !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func TestRotationWithAnOverlap(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := setUp(t)
		rotate := func(id string, req api.RotateRequest) error {
			_, err := f.RotateKey(t.Context(), id, req)
			return err
		}
		old := f.tenantWithKey("acme")
		brief := must(f.CreateKey(t.Context(), "acme", api.KeyRequest{ExpiresAt: time.Now().Add(time.Second)}))
		key := must(f.RotateKey(t.Context(), old.ID, api.RotateRequest{OverlapMS: 60_000}))
		expect(t, rotate(old.ID, api.RotateRequest{}), api.CodeInvalidRequest, "already rotated to "+key.ID)
		expect(t, rotate(key.ID, api.RotateRequest{OverlapMS: -1}), api.CodeInvalidRequest, "overlap_ms")
		expect(t, rotate(key.ID, api.RotateRequest{OverlapMS: 1 << 62}), api.CodeInvalidRequest, "overlap_ms")
		expect(t, rotate(key.ID, api.RotateRequest{ExpiresAt: time.Now()}), api.CodeInvalidRequest, "has passed")
		expect(t, rotate("key_0", api.RotateRequest{}), api.CodeNotFound, "no key")

		time.Sleep(time.Minute - time.Nanosecond)
		must(f.Authenticate(old.Key))
		time.Sleep(time.Nanosecond)
		f.another().refuses(old.Key, "expired")
		must(f.Authenticate(key.Key))

		expect(t, rotate(brief.ID, api.RotateRequest{}), api.CodeInvalidRequest, "has expired")
		expect(t, rotate(brief.ID, api.RotateRequest{OverlapMS: 60_000, ExpiresAt: time.Now().Add(time.Hour)}), "", "")
		f.refuses(brief.Key, "expired")
	})
}

func TestLastUseIsSavedInBatches(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := setUp(t)
		key := f.tenantWithKey("acme")
		saved := func() time.Time { return must(f.another().Keys(t.Context(), "acme"))[0].LastUsedAt }
		f.follow()
		used := time.Now()
		must(f.Authenticate(key.Key))
		if synctest.Wait(); !saved().IsZero() {
			t.Error("a request wrote to the store")
		}
		if time.Sleep(11 * time.Second); !saved().Equal(used) {
			t.Errorf("got %v, want %v", saved(), used)
		}
	})
}
