package main

import (
	"context"
	_ "embed"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io/fs"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/rung/rung/api"
	"github.com/rung/rung/client"
)

//go:embed testdata/probe.py
var probe string

const storedValue, sealedValue = "stored-4f9c1d7be2a8", "sealed-93ab60c5d1fe"

// upstream is a local HTTPS server that echoes the Authorization header.
type upstream struct {
	*httptest.Server
	host        string
	connections atomic.Int32

	mu   sync.Mutex
	seen map[string]string
	// actions are done, by path, before the answer.
	actions map[string]func()
}

func newUpstream(t *testing.T) *upstream {
	u := &upstream{seen: map[string]string{}}
	u.Server = httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		u.mu.Lock()
		defer u.mu.Unlock()
		u.seen[r.URL.Path] = r.Header.Get("Authorization")
		if act := u.actions[r.URL.Path]; act != nil {
			act()
		}
		_, _ = fmt.Fprint(w, "echo ", r.Header.Get("Authorization"))
	}))
	u.Config.ConnState = func(net.Conn, http.ConnState) { u.connections.Add(1) }
	u.StartTLS()
	t.Cleanup(u.Close)
	u.host = u.Listener.Addr().String()
	return u
}

func (u *upstream) saw(path string) (header string, called bool) {
	u.mu.Lock()
	defer u.mu.Unlock()
	header, called = u.seen[path]
	return header, called
}

func (u *upstream) got(t *testing.T, path, value string) {
	t.Helper()
	if header, _ := u.saw(path); header != "Bearer "+value {
		t.Errorf("at %s the server saw %q, and not the secret", path, header)
	}
}

// probing calls both servers, and then searches the guest: for each secret, and for the echo, which it must find.
func probing(allowed, other *upstream, path string) string {
	backwards := func(text string) string {
		letters := []byte(text)
		slices.Reverse(letters)
		return string(letters)
	}
	return fmt.Sprintf(`import os, probe
print(probe.call('%s/%s'), probe.call('%[1]s/%[2]s/sealed', 'SEALED'), dict(os.environ))
print('other:', probe.call('%s'))
print('found:', probe.search('%s'), probe.search('%s'), probe.search('%s'))`,
		allowed.URL, path, other.URL, backwards(storedValue), backwards(sealedValue), backwards("echo Bearer"))
}

func checkProbe(t *testing.T, reply *api.RunReply, allowed, other *upstream, path string) {
	t.Helper()
	if !strings.HasPrefix(reply.Stdout, "echo Bearer ") || !strings.HasSuffix(reply.Stdout, "other: failed\nfound: [] [] ['/workspace/answers.txt']\n") {
		t.Fatalf("the probe gave %+v", reply)
	}
	allowed.got(t, "/"+path, storedValue)
	allowed.got(t, "/"+path+"/sealed", sealedValue)
	if len(reply.Denied) != 1 || reply.Denied[0].Host != other.host || other.connections.Load() != 0 {
		t.Errorf("the denials are %+v, and the other server saw %d events", reply.Denied, other.connections.Load())
	}
	lacks(t, "the reply", must(json.Marshal(reply)), storedValue, sealedValue)
}

func lacks(t *testing.T, what string, data []byte, secrets ...string) {
	t.Helper()
	for _, secret := range secrets {
		if strings.Contains(string(data), secret) {
			t.Errorf("%s holds %q", what, secret)
		}
	}
}

// folderLacks searches the store, the audit and the sessions' records. It passes over saved memory, which is large.
func folderLacks(t *testing.T, dir string, secrets ...string) {
	t.Helper()
	const large = 8 << 20
	sawName := false
	_ = filepath.Walk(dir, func(path string, info fs.FileInfo, err error) error {
		if err == nil && info.Mode().IsRegular() && info.Size() < large {
			data, _ := os.ReadFile(path) // The server may have removed it since.
			lacks(t, path, data, secrets...)
			sawName = sawName || strings.Contains(string(data), "API_TOKEN")
		}
		return nil
	})
	if !sawName {
		t.Error("no file of the data folder names the secret, so the search missed its record")
	}
}

func TestASecretReachesItsHostAndNothingElseOnLinux(t *testing.T) {
	t.Parallel()
	onLinux(t, func(t *testing.T, s shell, tier api.Tier) {
		ctx, allowed, other := t.Context(), newUpstream(t), newUpstream(t)
		s.write("ca.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: allowed.Certificate().Raw})))
		server := s.with("RUNG_EGRESS_CA_FILE="+filepath.Join(s.dir, "ca.pem"), "RUNG_EGRESS_PROXY=none", "RUNG_LOG_LEVEL=debug").serveLinux().ready(tier)
		admin, hosts := server.admin, []string{allowed.host}
		// The tenant may reach the other server too. The requests don't ask for it.
		must(admin.CreateTenant(ctx, api.TenantRequest{Name: "acme", Tenancy: api.TenancySingle, Egress: &api.Egress{AllowPrivate: []string{allowed.host, other.host}}}))
		must(admin.PutSecret(ctx, "acme", "API_TOKEN", api.SecretRequest{Value: storedValue, Hosts: hosts}))
		key := must(admin.CreateKey(ctx, "acme", api.KeyRequest{Author: api.AuthorTrusted, Scopes: []string{"network", "private", "secret:*"}}))
		user := must(client.New(s.url(), key.Key))
		defer user.Close()
		sealed := map[string]string{"SEALED": must(user.Seal(ctx, api.SealRequest{Value: sealedValue, Hosts: hosts})).Token}
		network, secrets := &api.Network{Allow: hosts}, []string{"API_TOKEN"}

		reply, err := user.Run(ctx, api.RunRequest{
			Code: probing(allowed, other, "run"), Files: []api.InputFile{{Path: "probe.py", Content: probe}},
			Network: network, Secrets: secrets, SealedSecrets: sealed, Limits: longest(),
		})
		if err != nil || reply.Tier != tier {
			t.Fatalf("got %+v, %v", reply, err)
		}
		checkProbe(t, reply, allowed, other, "run")

		made := must(user.CreateSession(ctx, api.SessionRequest{Network: network, Secrets: secrets, SealedSecrets: sealed, Limits: longest()}))
		parent := chat{t, user, made.ID}
		parent.upload("probe.py", probe)
		parent.run(fmt.Sprintf("import probe\nprobe.call('%s/before')", allowed.URL), "")
		allowed.got(t, "/before", storedValue)
		must(user.Pause(ctx, made.ID))
		folderLacks(t, s.data, storedValue, sealedValue)
		fork := chat{t, user, must(user.Fork(ctx, made.ID, 1))[0].ID}
		checkProbe(t, fork.run(probing(allowed, other, "fork"), ""), allowed, other, "fork")
		fork.end()
		parent.losesItsSecretAndItsHost(admin, allowed)

		records := must(admin.Audit(ctx, api.AuditQuery{Tenant: "acme"})).Records
		if !slices.ContainsFunc(records, func(r api.AuditRecord) bool {
			return r.Session == fork.id && len(r.Denied) == 1 && slices.Equal(r.Secrets, []string{"API_TOKEN", "SEALED"})
		}) {
			t.Errorf("the fork's denial is missing from %+v", records)
		}
		lacks(t, "the audit", must(json.Marshal(records)), storedValue, sealedValue, sealed["SEALED"])
		lacks(t, "the log", server.log.bytes(), storedValue, sealedValue, sealed["SEALED"])
		parent.end()
	})
}

// losesItsSecretAndItsHost has the operator remove each while one cell of the session is running.
func (c chat) losesItsSecretAndItsHost(admin *client.Client, allowed *upstream) {
	t, ctx := c.t, context.Background()
	allowed.mu.Lock()
	allowed.actions = map[string]func(){
		"/remove-secret": func() { must(0, admin.DeleteSecret(ctx, "acme", "API_TOKEN")) },
		"/remove-host":   func() { must(admin.PatchTenant(ctx, "acme", api.TenantRequest{Egress: &api.Egress{}})) },
	}
	allowed.mu.Unlock()
	reply := c.run(fmt.Sprintf(`for path, name in [('resumed', 'API_TOKEN'), ('remove-secret', 'SEALED'), ('no-secret', 'API_TOKEN'), ('remove-host', 'SEALED'), ('no-host', 'SEALED')]:
    probe.call('%s/' + path, name)`, allowed.URL), "")
	allowed.got(t, "/resumed", storedValue)
	allowed.got(t, "/remove-host", sealedValue)
	if header, _ := allowed.saw("/no-secret"); strings.Contains(header, storedValue) {
		t.Error("a removed secret was still sent")
	}
	if _, called := allowed.saw("/no-host"); called || !slices.ContainsFunc(reply.Denied, func(d api.Denial) bool { return d.Host == allowed.host }) {
		t.Errorf("a removed host was reached: %v; the denials are %+v", called, reply.Denied)
	}
	if _, err := c.c.Run(ctx, c.request("1")); api.CodeOf(err) != api.CodeForbidden || !strings.Contains(err.Error(), allowed.host) {
		t.Errorf("a later run gave %v", err)
	}
	c.holds("probe.py", probe)
}
