package tenants_test

import (
	"encoding/json"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/rung/rung/api"
	"github.com/rung/rung/store/redistest"
)

// file is f's export, after a trip through JSON.
func (f *fixture) file() (export api.Export) {
	if err := json.Unmarshal(must(json.Marshal(must(f.Export(f.t.Context())))), &export); err != nil {
		f.t.Fatal(err)
	}
	return export
}

func TestTenantsMoveToRedisAndBack(t *testing.T) {
	from, to, back := setUp(t), node(t, redistest.Start(t).Client()), setUp(t)
	var secrets []string
	for _, f := range []*fixture{from, to} {
		expect(t, f.Bootstrap(t.Context(), func(secret string) error { secrets = append(secrets, secret); return nil }), "", "")
	}
	key := from.tenantWithKey("acme")
	must(from.Authenticate(key.Key))
	rotated := must(from.RotateKey(t.Context(), key.ID, api.RotateRequest{OverlapMS: 1}))
	eventually(t, "the overlap ended", func() bool { return from.answer(key.Key) != "" })
	must(from.PatchTenant(t.Context(), "default", api.TenantRequest{Quotas: &api.Quotas{RequestsPerMinute: 5}}))
	must(from.PatchSettings(t.Context(), api.SettingsRequest{Zoning: new(true)}))
	file := from.file()
	if strings.Contains(string(must(json.Marshal(file))), "rung_") {
		t.Error("the export holds a secret")
	}

	if got := must(to.Import(t.Context(), file)); got != (api.ImportResult{Tenants: 2, Keys: 3, Settings: true}) {
		t.Errorf("got %+v", got)
	}
	if got := must(to.Import(t.Context(), file)); got != (api.ImportResult{}) {
		t.Errorf("a second import gave %+v", got)
	}
	must(back.Import(t.Context(), to.file()))
	if got, want := back.another().file(), to.file(); !reflect.DeepEqual(got, want) || !reflect.DeepEqual(got.Tenants, file.Tenants) {
		t.Errorf("got\n%+v, want\n%+v", got, want)
	}
	for _, f := range []*fixture{to, back} {
		for _, secret := range append(secrets, rotated.Key) {
			must(f.Authenticate(secret))
		}
		f.refuses(key.Key, "expired")
		if !f.Settings().Zoning || must(f.Keys(t.Context(), "acme"))[0].LastUsedAt.IsZero() {
			t.Error("the settings or the last use stayed behind")
		}
	}
}

func TestABadImportChangesNothing(t *testing.T) {
	from, to := setUp(t), setUp(t)
	from.tenantWithKey("a")
	from.tenantWithKey("b")
	to.tenantWithKey("revoked")
	revoked := to.file().Keys[0]
	expect(t, to.DeleteTenant(t.Context(), "revoked"), "", "")
	to.tenantWithKey("taken")
	must(to.PatchSettings(t.Context(), api.SettingsRequest{Zoning: new(true)}))
	before := to.file()
	for want, spoil := range map[string]func(*api.Export){
		"format: is 0":                   func(e *api.Export) { *e = api.Export{} },
		"upgrade Rung":                   func(e *api.Export) { e.Format++ },
		"tenants[1].name":                func(e *api.Export) { e.Tenants[1].Name = "a/b" },
		`"a" is in the file twice`:       func(e *api.Export) { e.Tenants[1].Name = "a" },
		"tenants[1].tenancy":             func(e *api.Export) { e.Tenants[1].Tenancy = "shared" },
		"tenants[0].quotas.sessions":     func(e *api.Export) { e.Tenants[0].Quotas.Sessions = -1 },
		"tenants[0].created_at":          func(e *api.Export) { e.Tenants[0].CreatedAt = time.Now().AddDate(1, 0, 0) },
		"keys[1].id":                     func(e *api.Export) { e.Keys[1].ID = "key_\n" },
		"keys[1].sha256":                 func(e *api.Export) { e.Keys[1].SHA256 = "abcd" },
		"keys[1].key":                    func(e *api.Export) { e.Keys[1].Key.Key = "rung_1" },
		"keys[1].scopes[0]":              func(e *api.Export) { e.Keys[1].Scopes = []string{"root"} },
		`"taken" isn't in the file`:      func(e *api.Export) { e.Keys[1].Tenant = "taken" },
		"its hash, is in the file twice": func(e *api.Export) { e.Keys[1].SHA256 = e.Keys[0].SHA256 },
		`a different tenant "taken"`:     func(e *api.Export) { e.Tenants = append(e.Tenants, api.Tenant{Name: "taken"}) },
		"was revoked here":               func(e *api.Export) { e.Keys[1].SHA256 = revoked.SHA256 },
		"keys[0]: key_":                  func(e *api.Export) { e.Keys[0].ID = before.Keys[0].ID },
		"has its id or secret":           func(e *api.Export) { e.Keys[1].SHA256 = before.Keys[0].SHA256 },
		"settings: differ":               func(e *api.Export) { e.Settings = &api.Settings{} },
	} {
		file := from.file()
		spoil(&file)
		_, err := to.Import(t.Context(), file)
		expect(t, err, api.CodeInvalidRequest, want)
	}
	if after := to.another().file(); !reflect.DeepEqual(after, before) {
		t.Errorf("got %+v", after)
	}
}

func TestADeletedTenantCanBeImportedWithoutItsKeys(t *testing.T) {
	f := setUp(t)
	key := f.tenantWithKey("acme")
	file := f.file()
	expect(t, f.DeleteTenant(t.Context(), "acme"), "", "")
	file.Keys = nil
	must(f.Import(t.Context(), file))
	must(f.another().Tenant(t.Context(), "acme"))
	f.another().refuses(key.Key, "revoked")
}
