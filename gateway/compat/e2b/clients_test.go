package e2b_test

import (
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/rung/rung/api"
	"github.com/rung/rung/internal/servertest"
)

func TestTheAdapter(t *testing.T) {
	server := servertest.Start(t, servertest.Options{})
	server.Ready(t, api.GVisor)
	denied := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("a sandbox reached a host that it wasn't allowed") }))
	t.Cleanup(denied.Close)

	settings := func(t *testing.T, tenant string) []string {
		// The host is only ever named. No program calls it.
		key := server.Tenant(t, api.TenantRequest{Name: tenant, Egress: &api.Egress{Allow: []string{"allowed.invalid"}}},
			api.KeyRequest{Scopes: []string{api.ScopeNetwork}})
		url := server.URL + "/compat/e2b"
		return []string{"E2B_API_URL=" + url, "E2B_SANDBOX_URL=" + url, "E2B_API_KEY=" + key, "DENIED_URL=" + denied.URL}
	}
	t.Run("python", func(t *testing.T) {
		t.Parallel()
		servertest.Python(t, "clients/client.py", settings(t, "python")...)
	})
	t.Run("javascript", func(t *testing.T) {
		t.Parallel()
		servertest.Node(t, "clients/client.js", settings(t, "javascript")...)
	})
	t.Run("guards", func(t *testing.T) {
		t.Parallel()
		guards(t, server)
	})
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
