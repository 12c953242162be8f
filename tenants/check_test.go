package tenants_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/rung/rung/api"
	"github.com/rung/rung/tenants"
)

// checkEach sends each body, which must be refused for the field beside it, or accepted if there is none.
func checkEach[T any](t *testing.T, send func(T) error, bodies map[string]string) {
	t.Helper()
	for body, field := range bodies {
		var req T
		if err := json.Unmarshal([]byte(body), &req); err != nil {
			t.Fatal(body, err)
		}
		if field == "" {
			expect(t, send(req), "", body)
		} else {
			expect(t, send(req), api.CodeInvalidRequest, "invalid_request: "+field)
		}
	}
}

func TestTenantsAreValidated(t *testing.T) {
	f := setUp(t)
	f.tenantWithKey("taken")
	checkEach(t, func(req api.TenantRequest) error {
		_, err := f.CreateTenant(t.Context(), req)
		return err
	}, map[string]string{
		`{"name": "` + strings.Repeat("a", 64) + `"}`:                  "",
		`{"name": "Team-1.a_b", "quotas": {}, "limits": {"cpus": 64}}`: "",
		`{"name": "` + strings.Repeat("a", 65) + `"}`:                  "name:",
		`{}`:                               "name:",
		`{"name": ".."}`:                   "name:",
		`{"name": "a/b"}`:                  "name:",
		`{"name": "a\n"}`:                  "name:",
		`{"name": "taken"}`:                "name: the tenant \"taken\" already exists",
		`{"name": "a", "tenancy": "both"}`: "tenancy:",
		`{"name": "a", "quotas": {"sessions": -1}}`:                                          "quotas.sessions",
		`{"name": "a", "quotas": {"cpu_seconds_per_day": 1000000001}}`:                       "quotas.cpu_seconds_per_day",
		`{"name": "q", "quotas": {"requests_per_minute": 1, "concurrent_runs": 1000000000}}`: "",
		`{"name": "a", "limits": {"memory_mb": -1}}`:                                         "limits.memory_mb: -1 is negative",
		`{"name": "a", "limits": {"timeout_ms": 9223372036854775807}}`:                       "limits.timeout_ms:",
		`{"name": "a", "egress": {"allow": ["a.com", "https://b.com"]}}`:                     "egress.allow[1]:",
		`{"name": "a", "egress": {"allow_private": ["db.internal:70000"]}}`:                  "egress.allow_private[0]:",
	})
}

func TestKeysAreValidated(t *testing.T) {
	f := setUp(t)
	f.tenantWithKey("acme")
	checkEach(t, func(req api.KeyRequest) error {
		_, err := f.CreateKey(t.Context(), "acme", req)
		return err
	}, map[string]string{
		`{"scopes": ["network", "private", "packages", "override", "secret:*", "secret:A_1"]}`: "",
		`{"defaults": {"limits": {"memory_mb": 4096}, "packages": ["rich>=13"]}}`:              "",

		`{"author": "me"}`:                              "author:",
		`{"reach": "all"}`:                              "reach:",
		`{"scopes": ["admin"]}`:                         "scopes[0]:",
		`{"scopes": ["secret:"]}`:                       "scopes[0]:",
		`{"scopes": ["secret:A*"]}`:                     "scopes[0]:",
		`{"expires_at": "2001-01-01T00:00:00Z"}`:        "expires_at:",
		`{"expires_at": "9999-12-31T23:59:59-01:00"}`:   "expires_at:",
		`{"defaults": {"limits": {"memory_mb": 4097}}}`: "defaults.limits.memory_mb:",
		`{"defaults": {"image": "../x"}}`:               "defaults.image:",
		`{"defaults": {"network": {"allow": ["*"]}}}`:   "defaults.network.allow[0]:",
		`{"defaults": {"secrets": ["a b"]}}`:            "defaults.secrets[0]:",
		`{"defaults": {"packages": ["--index-url=x"]}}`: "defaults.packages[0]:",
	})
}

func TestLimitsComeFromTheRequestThenTheKeyAndStayUnderTheCeiling(t *testing.T) {
	caller := tenants.Caller{
		Tenant: api.Tenant{Limits: api.Limits{MemoryMB: 64, Processes: 10}},
		Key:    api.Key{Defaults: api.Defaults{Limits: api.Limits{TimeoutMS: 5, CPUs: 2, Processes: 20}}},
	}
	want := api.Limits{TimeoutMS: 7, CPUs: 2, MemoryMB: 64, Processes: 10}.Or(api.DefaultLimits())
	if got := caller.Limits(api.Limits{TimeoutMS: 7}); got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
}
