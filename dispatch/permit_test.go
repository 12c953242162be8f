package dispatch

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/rung/rung/api"
)

func TestASessionThatMayNotWorkIsPausedAndStaysSo(t *testing.T) {
	for text, c := range map[string]struct {
		code          api.Code
		refuse, allow api.TenantRequest
	}{
		"tenancy is multi":  {api.CodeTierNotAllowed, api.TenantRequest{Tenancy: api.TenancyMulti}, api.TenantRequest{Tenancy: api.TenancySingle}},
		"CPU seconds a day": {api.CodeQuotaExceeded, api.TenantRequest{Quotas: &api.Quotas{CPUSecondsPerDay: 1}}, api.TenantRequest{Quotas: &api.Quotas{}}},
	} {
		t.Run(text, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				s, ctx := newSite(t).start(nil), t.Context()
				s.open(api.SessionRequest{Network: &api.Network{Allow: []string{"a.test"}}, Secrets: []string{"TOKEN"}})
				state := func() api.SessionState { return must(s.Session(ctx, s.on())).State }
				s.runs("1")
				time.Sleep(time.Minute)
				equal(s.rig, state(), api.SessionRunning)

				s.patch(c.refuse)
				time.Sleep(time.Minute)
				s.recorded(`"action":"session.pause"`, text)
				must(s.Files(s.on()).List(ctx, "", 1))
				s.fails(only(s.Files(s.on()).Stat(ctx, "/tmp/a")), c.code, text)
				s.fails(only(s.Processes(s.on()).List(ctx)), c.code, text)
				equal(s.rig, state(), api.SessionPaused)

				s.patch(c.allow)
				equal(s.rig, s.runs("1").StateLost, false)
			})
		})
	}
}
