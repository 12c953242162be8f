package jupyter_test

import (
	"testing"

	"github.com/rung/rung/api"
	"github.com/rung/rung/internal/servertest"
)

func TestWhatOpenWebUISends(t *testing.T) {
	server := servertest.Start(t, servertest.Options{})
	server.Ready(t, api.GVisor)
	// No timeout may end the cell that a disconnect is to interrupt.
	day := api.Limits{TimeoutMS: 86_400_000}
	servertest.Python(t, "client/open_webui.py", "SERVER_URL="+server.URL,
		"KEY="+server.Tenant(t, api.TenantRequest{Name: "acme", Limits: &day}, api.KeyRequest{Defaults: api.Defaults{Limits: day}}),
		"HASTY_KEY="+server.Key(t, "acme", api.KeyRequest{Defaults: api.Defaults{Limits: api.Limits{TimeoutMS: 200}}}),
		"FORGETFUL_KEY="+server.Tenant(t, api.TenantRequest{Name: "forgetful"}, api.KeyRequest{}),
		"MULTI_KEY="+server.Tenant(t, api.TenantRequest{Name: "multi", Tenancy: api.TenancyMulti}, api.KeyRequest{}))

	left, err := server.Admin.AllSessions(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	// The kernel that wasn't deleted may have expired by now.
	for _, s := range left.Sessions {
		if s.Tenant != "forgetful" || s.IdleTimeoutMS != 180_000 {
			t.Errorf("this session is left: %+v", s)
		}
	}
}
