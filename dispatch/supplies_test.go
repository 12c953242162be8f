package dispatch

import (
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rung/rung/api"
	"github.com/rung/rung/store/redistest"
)

func (s *site) seal(life time.Duration) map[string]string {
	sealed := must(s.options.Vault.Seal("acme", api.SealRequest{Value: "SECRET_SEALED", Hosts: []string{"b.test"}, ExpiresAt: time.Now().Add(life)}))
	return map[string]string{"SEALED": sealed.Token}
}

func TestARunIsWiredAndReportsItsDenials(t *testing.T) {
	t.Parallel()
	bothWays(t, func(t *testing.T, s, _ *site) {
		network, sealed := &api.Network{Allow: []string{"a.test"}}, s.seal(time.Hour)
		check := func() {
			reply := s.runs("env")
			equal(s.rig, reply.Route.Reach, api.ReachSecrets)
			s.mentions(reply.Stdout, "SEALED:", "TOKEN:")
			if strings.Contains(reply.Stdout, "SECRET_") || strings.Contains(reply.Stdout, sealed["SEALED"]) {
				t.Errorf("the sandbox was given %s", reply.Stdout)
			}
			denied := s.runs("dial b.test").Denied
			if len(denied) != 1 || denied[0].Host != "b.test:443" || denied[0].Rule != "not_allowed" {
				t.Errorf("the denials are %+v", denied)
			}
			s.recorded(`"secrets":["SEALED","TOKEN"],"denied":[{"host":"b.test:443","rule":"not_allowed"`)
			equal(s.rig, len(s.runs("1").Denied), 0)
		}
		s.Body = &api.RunRequest{Network: network, Secrets: []string{"TOKEN"}, SealedSecrets: sealed, Limits: api.Limits{QueueTimeoutMS: 600_000}}
		check()

		s.open(api.SessionRequest{Network: network, Secrets: []string{"TOKEN"}, SealedSecrets: sealed})
		placeholders := s.runs("env").Stdout
		s.Body.Session = must(s.Fork(t.Context(), s.on(), 1)).Sessions[0].ID
		equal(s.rig, s.runs("env").Stdout, placeholders)
		check()
		if all := fmt.Sprint(must(s.audit.Query(t.Context(), api.AuditQuery{})), must(s.AllSessions(t.Context()))); strings.Contains(all, sealed["SEALED"]) {
			t.Errorf("the token is shown in %s", all)
		}
	})
}

func TestABrokenSandboxsDenialsAreAudited(t *testing.T) {
	t.Parallel()
	s := newSite(t).start(nil)
	s.Body = &api.RunRequest{Code: "dial-and-break b.test", Network: &api.Network{Allow: []string{"a.test"}}, Secrets: []string{"TOKEN"}}
	if reply, err := s.Run(t.Context(), s.Request); err == nil {
		t.Fatalf("got %+v", reply)
	}
	s.recorded(`"secrets":["TOKEN"],"denied":[{"host":"b.test:443","rule":"not_allowed"`)
}

func TestBadSecretsAreRefusedBeforeASandboxIsTaken(t *testing.T) {
	t.Parallel()
	s := newSite(t).start(nil)
	s.gvisor.refusal = api.Errorf(api.CodeInternal, "a sandbox was asked for")
	for text, body := range map[string]api.RunRequest{
		"MISSING":           {Secrets: []string{"MISSING"}},
		"SEALED":            {SealedSecrets: map[string]string{"SEALED": "SECRET_TOKEN"}},
		"can't name":        {SealedSecrets: map[string]string{"PATH": s.seal(time.Hour)["SEALED"]}},
		"give it once":      {Secrets: []string{"SEALED"}, SealedSecrets: s.seal(time.Hour)},
		"env.TOKEN: is the": {Secrets: []string{"TOKEN"}, Env: map[string]string{"TOKEN": "mine"}},
		"env.SEALED: is th": {SealedSecrets: s.seal(time.Hour), Env: map[string]string{"SEALED": "mine"}},
	} {
		code := api.CodeInvalidRequest
		if text == "MISSING" {
			code = api.CodeForbidden
		}
		body.Code, s.Body = "1", &body
		s.refuses(code, text)
		s.recorded(`"outcome":"` + string(code))
		asked := &api.SessionRequest{Secrets: body.Secrets, SealedSecrets: body.SealedSecrets, Env: body.Env}
		s.fails(only(s.CreateSession(t.Context(), s.on(), asked)), code, text)
	}
}

func TestTheProxyReadsLivePolicy(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newSite(t).start(nil)
		given := must(suppliesOf(s.Caller, &api.RunRequest{
			Network: &api.Network{Allow: []string{"a.test", "b.test", "db.internal"}}, Secrets: []string{"TOKEN"}, SealedSecrets: s.seal(time.Minute),
		}))
		h := holder{reach: api.ReachSecrets, keyID: func() string { return s.Caller.Key.ID }}
		grants := func(want string) {
			t.Helper()
			p, names := must(s.policy(h, given)), []string{}
			for _, secret := range p.Secrets {
				names = append(names, secret.Name)
			}
			equal(s.rig, fmt.Sprint(p.Allow, p.AllowPrivate, setOf(names)), want)
		}
		grants("[a.test b.test db.internal] [db.internal] [SEALED TOKEN]")
		full := s.Caller
		s.Caller = s.key(api.KeyRequest{Scopes: []string{"network", "secret:SEALED"}})
		grants("[a.test b.test] [] [SEALED]")
		s.Caller = full
		time.Sleep(2 * time.Minute)
		grants("[a.test b.test db.internal] [db.internal] [TOKEN]")
		equal(s.rig, s.registry.DeleteSecret(t.Context(), "acme", "TOKEN"), nil)
		s.patch(api.TenantRequest{Egress: &api.Egress{Allow: []string{"a.test"}, AllowPrivate: []string{"b.test"}}})
		grants("[a.test b.test] [b.test] []")
		// What was scored as public doesn't come to reach a private host.
		h.reach = api.ReachPublic
		grants("[a.test] [] []")
		s.patch(api.TenantRequest{Egress: &api.Egress{}})
		grants("[] [] []")
		equal(s.rig, s.registry.RevokeKey(t.Context(), s.Caller.Key.ID), nil)
		s.fails(only(s.policy(h, given)), api.CodeUnauthorized)
	})
}

func TestSecretsGoOnlyToNodesWithTheKey(t *testing.T) {
	t.Parallel()
	redis := redistest.Start(t)
	keyed := newSite(t).start(redis)
	keyless := keyed.neighbour("keyless", api.GVisor)
	keyless.options.Vault = nil
	keyless.start(redis).Body.Limits.QueueTimeoutMS = 600_000
	keyless.Body.Language = api.Bash
	equal(keyed.rig, keyless.runs("1").Route.Node, "keyless")
	keyless.Body.Secrets = []string{"TOKEN"}
	keyless.mentions(strings.Join(keyless.runs("1").Route.Reasons, "\n"), "node n1 runs it", "lacks the secrets key")
	keyless.Body.Secrets = []string{"MISSING"}
	keyless.refuses(api.CodeForbidden, "MISSING")
	equal(keyed.rig, keyless.open(api.SessionRequest{SealedSecrets: keyed.seal(time.Hour)}).Route.Node, "n1")
}
