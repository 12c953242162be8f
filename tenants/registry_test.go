package tenants_test

import (
	"bytes"
	"context"
	"errors"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rung/rung/api"
	"github.com/rung/rung/store"
	"github.com/rung/rung/tenants"
)

// fixture is a registry on a real store.
type fixture struct {
	*tenants.Registry
	t     *testing.T
	store *store.Bolt
	path  string
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func setUp(t *testing.T) *fixture {
	path := filepath.Join(t.TempDir(), "rung.db")
	f := fixture{t: t, path: path, store: must(store.Open(path))}
	t.Cleanup(func() { f.store.Close() })
	return f.another()
}

// another is a restart, or a second server on the same store.
func (f fixture) another() *fixture {
	f.Registry = must(tenants.New(f.store))
	return &f
}

func (f *fixture) tenantWithKey(name string) api.Key {
	must(f.CreateTenant(f.t.Context(), api.TenantRequest{Name: name}))
	return must(f.CreateKey(f.t.Context(), name, api.KeyRequest{}))
}

func (f *fixture) refuses(secret, why string) {
	f.t.Helper()
	_, err := f.Authenticate(secret)
	expect(f.t, err, api.CodeUnauthorized, why)
}

func expect(t *testing.T, err error, code api.Code, text string) {
	t.Helper()
	if code == "" && err != nil || code != "" && (api.CodeOf(err) != code || !strings.Contains(err.Error(), text)) {
		t.Errorf("got %v, want %q with %q", err, code, text)
	}
}

func TestAKeyOutlivesARestartButItsSecretIsNeverKept(t *testing.T) {
	f := setUp(t)
	key := f.tenantWithKey("acme")
	caller := must(f.another().Authenticate(key.Key))
	if c := caller; c.Key.ID != key.ID || c.Key.Author != api.AuthorModel || c.Key.Reach != api.ReachNone || len(c.Key.Scopes) != 0 ||
		c.Tenant.Tenancy != api.TenancyMulti || !c.Tenant.Wasm || c.Tenant.Limits != api.DefaultCeilings() {
		t.Errorf("got %+v", c)
	}
	if before := must(f.Authenticate(key.Key)); before.Owner() != caller.Owner() || before.Key.Key != "" {
		t.Errorf("before the restart the caller was %+v", before)
	}
	if listed := must(f.Keys(t.Context(), "acme")); len(listed) != 1 || listed[0].Key != "" {
		t.Errorf("listed %+v", listed)
	}
	if bytes.Contains(must(os.ReadFile(f.path)), []byte(key.Key[len("rung_"):])) {
		t.Error("the secret is on disk")
	}
	f.refuses("", "no API key")
	f.refuses(key.ID, "unknown")
	f.refuses(key.Key[:len(key.Key)-1], "unknown")
}

func TestRevokingEndsOnlyThatKey(t *testing.T) {
	f := setUp(t)
	key, other := f.tenantWithKey("acme"), must(f.CreateKey(t.Context(), "acme", api.KeyRequest{}))
	caller := must(f.Authenticate(key.Key))
	work, release := caller.Bind(t.Context())
	defer release()
	otherWork, release := must(f.Authenticate(other.Key)).Bind(t.Context())
	defer release()

	expect(t, f.RevokeKey(t.Context(), key.ID), "", "")
	f.refuses(key.Key, "revoked")
	f.another().refuses(key.Key, "revoked")
	<-work.Done()
	late, release := caller.Bind(t.Context())
	defer release()
	if !errors.Is(context.Cause(work), tenants.ErrRevoked) || late.Err() == nil || otherWork.Err() != nil {
		t.Error(context.Cause(work), late.Err(), otherWork.Err())
	}
	expect(t, f.RevokeKey(t.Context(), key.ID), api.CodeNotFound, "no key")
}

func TestAKeyExpires(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := setUp(t)
		f.tenantWithKey("acme")
		key := must(f.CreateKey(t.Context(), "acme", api.KeyRequest{ExpiresAt: time.Now().Add(time.Hour)}))
		time.Sleep(time.Hour - time.Nanosecond)
		must(f.Authenticate(key.Key))
		time.Sleep(time.Nanosecond)
		f.refuses(key.Key, "expired")
	})
}

func TestATenantMadeAgainInheritsNothing(t *testing.T) {
	f := setUp(t)
	old, bystander := f.tenantWithKey("acme"), f.tenantWithKey("other")
	before := must(f.Authenticate(old.Key))
	work, release := before.Bind(t.Context())
	defer release()
	expect(t, f.DeleteTenant(t.Context(), "acme"), "", "")
	<-work.Done()
	expect(t, f.DeleteTenant(t.Context(), "acme"), api.CodeNotFound, "acme")

	after := must(f.Authenticate(f.tenantWithKey("acme").Key))
	if after.Owner() == before.Owner() {
		t.Errorf("both are %s", after.Owner())
	}
	f.refuses(old.Key, "revoked")
	f.another().refuses(old.Key, "revoked")
	must(f.Authenticate(bystander.Key))
}

func TestAPatchChangesOnlyWhatItSets(t *testing.T) {
	f := setUp(t)
	key := f.tenantWithKey("acme")
	want := must(f.PatchTenant(t.Context(), "acme", api.TenantRequest{
		Limits: &api.Limits{MemoryMB: 64}, Egress: &api.Egress{Allow: []string{"example.com"}},
	}))
	must(f.PatchTenant(t.Context(), "acme", api.TenantRequest{Wasm: new(false), Limits: &api.Limits{CPUs: 2}}))
	_, err := f.PatchTenant(t.Context(), "acme", api.TenantRequest{Wasm: new(true), Name: "renamed"})
	expect(t, err, api.CodeInvalidRequest, "renamed")
	want.Wasm, want.Limits.CPUs = false, 2
	for _, r := range []*fixture{f, f.another()} {
		if got := must(r.Authenticate(key.Key)).Tenant; !reflect.DeepEqual(got, want) || got.Limits.MemoryMB != 64 {
			t.Errorf("got %+v, want %+v", got, want)
		}
	}
}

func TestBootstrapHappensOnce(t *testing.T) {
	f := setUp(t)
	full := errors.New("disk full")
	if err := f.Bootstrap(t.Context(), func(string) error { return full }); !errors.Is(err, full) {
		t.Fatal(err)
	}
	var secrets []string
	keep := func(secret string) error { secrets = append(secrets, secret); return nil }
	expect(t, f.Bootstrap(t.Context(), keep), "", "")
	caller := must(f.Authenticate(secrets[0]))
	if caller.Tenant.Tenancy != api.TenancySingle || !slices.Equal(caller.Key.Scopes, []string{"network", "private", "packages", "secret:*"}) {
		t.Errorf("got %+v", caller)
	}
	expect(t, f.DeleteTenant(t.Context(), "default"), "", "")
	expect(t, f.another().Bootstrap(t.Context(), keep), "", "")
	if len(secrets) != 1 {
		t.Error("the deleted tenant came back")
	}
}

func TestAWriterThatIsBehindCatchesUpFirst(t *testing.T) {
	a := setUp(t)
	key := a.tenantWithKey("acme")
	b := a.another()
	expect(t, a.DeleteTenant(t.Context(), "acme"), "", "")
	_, err := b.CreateKey(t.Context(), "acme", api.KeyRequest{})
	expect(t, err, api.CodeNotFound, "acme")
	b.refuses(key.Key, "revoked")
}

func TestConcurrentWritersLoseNothing(t *testing.T) {
	f := setUp(t)
	names := strings.Fields("a b c d e f")
	registries := []*fixture{f, f.another()}
	var writers sync.WaitGroup
	for i, name := range names {
		r := registries[i%2]
		writers.Go(func() { must(r.Authenticate(r.tenantWithKey(name).Key)) })
	}
	writers.Wait()
	all := must(f.another().Tenants(t.Context()))
	if !slices.EqualFunc(all, names, func(t api.Tenant, name string) bool { return t.Name == name }) {
		t.Errorf("got %+v", all)
	}
}

func TestAFailedWriteChangesNothing(t *testing.T) {
	f := setUp(t)
	key := f.tenantWithKey("acme")
	f.store.Close()
	if err := f.RevokeKey(t.Context(), key.ID); err == nil || api.CodeOf(err) != "" {
		t.Errorf("got %v, want a fault", err)
	}
	must(f.Authenticate(key.Key))
}
