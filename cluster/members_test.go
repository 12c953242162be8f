package cluster

import (
	"crypto/tls"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/rung/rung/api"
	"github.com/rung/rung/store/redistest"
)

const records = "rung:nodes:records"

func TestBadSettingsAreRefusedByName(t *testing.T) {
	t.Parallel()
	for want, o := range map[string]Options{
		"RUNG_CLUSTER_KEY has 31 characters":   {Key: key[1:]},
		"RUNG_PEER_LISTEN":                     {Key: key, Listen: "127.0.0.1"},
		`RUNG_ADVERTISE_URL: "http://127`:      {Key: key, AdvertiseURL: "http://127.0.0.1:1"},
		`RUNG_ADVERTISE_URL: "https://127.0.0`: {Key: key, AdvertiseURL: "https://127.0.0.1:1/path"},
	} {
		_, err := Join(t.Context(), o)
		wantError(t, err, "", want)
	}
}

func TestOnlyHoldersOfTheKeyGetAnAnswer(t *testing.T) {
	t.Parallel()
	b := join(t, redistest.Start(t), "b")
	own, _ := deriveKeys(key, "a")
	foreign, _ := deriveKeys(key+"!", "a")
	for name, adjust := range map[string]func(*tls.Config){
		"":                          func(*tls.Config) {},
		"no certificate":            func(c *tls.Config) { c.Certificates = nil },
		"another key's certificate": func(c *tls.Config) { c.Certificates[0] = foreign.own },
		"TLS 1.2":                   func(c *tls.Config) { c.MinVersion, c.MaxVersion = tls.VersionTLS12, tls.VersionTLS12 },
	} {
		link := b.newLink(&b.self)
		link.transport.TLSClientConfig = own.tls(b.self.serverName())
		adjust(link.transport.TLSClientConfig)
		body, err := link.call(t.Context(), http.MethodPost, runPath, strings.NewReader("{}"))
		if err == nil {
			_ = body.Close()
		}
		if link.transport.CloseIdleConnections(); (err == nil) != (name == "") {
			t.Errorf("%q: %v", name, err)
		}
	}
}

func TestOneNodeCantAnswerForAnother(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	_, wire := joinByWire(t, server, "b", func(o *Options) { o.Zone = api.ZonePrivate })
	public := join(t, server, "c")
	wire.leadTo(public)
	a := join(t, server, "a")
	_, err := a.hand(t.Context(), a.Peers()[0], "private data")
	wantError(t, err, api.CodeTierUnavailable, "node b")
	if sound, suspect := a.Rank(a.Peers(), api.GVisor); public.held.Load() != 0 || len(sound) != 1 || suspect[0].Name() != "b" {
		t.Errorf("%d sandboxes are held, and %d peers are sound", public.held.Load(), len(sound))
	}
}

func TestRecordsNotMadeWithTheKeyAreIgnored(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	client := server.Client()
	b := join(t, server, "b")
	join(t, server, "foreign", func(o *Options) { o.Key, o.Zone = key+"!", api.ZonePrivate })
	genuine := client.HGet(t.Context(), records, b.self.Instance).Val()
	altered := strings.NewReplacer(`"public"`, `"private"`, b.self.Instance, "other").Replace(genuine)
	for name, value := range map[string]string{"other": altered, "short": "x"} {
		if err := exchangeScript.Run(t.Context(), client, []string{records, "rung:nodes:deadlines"}, name, value, time.Hour.Milliseconds()).Err(); err != nil {
			t.Fatal(err)
		}
	}
	if peers := join(t, server, "a").Peers(); len(peers) != 1 || peers[0].Name() != "b" || peers[0].Zone() != api.ZonePublic {
		t.Errorf("its peers are %+v", peers)
	}
}

func TestASilentNodeIsDropped(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	a, b := join(t, server, "a"), join(t, server, "b", func(o *Options) { o.Silence = 2 * time.Second })
	eventually(t, "it is seen", func() bool { return len(a.Peers()) == 1 })
	b.cancel()
	eventually(t, "it is dropped", func() bool { return len(a.Peers()) == 0 && server.Client().HLen(t.Context(), records).Val() == 1 })
}

func TestARestartedNodeReplacesItsOldSelf(t *testing.T) {
	t.Parallel()
	a := join(t, redistest.Start(t), "a")
	a.cancel()
	a.beating.Wait()
	seal := func(instance string) string {
		return string(a.keys.seal([]byte(`{"format": 1, "node": "b", "instance": "` + instance + `"}`)))
	}
	if a.see([]string{seal("old"), "599000", seal("new"), "600000"}); len(a.Peers()) != 2 {
		t.Errorf("of two live nodes with one name, %d are kept", len(a.Peers()))
	}
	if a.see([]string{seal("old"), "400000", seal("new"), "600000"}); len(a.Peers()) != 1 || a.Peers()[0].record.Instance != "new" {
		t.Errorf("its peers are %+v", a.Peers())
	}
}

func TestPeersOutlastRedisAndAllIsPublishedAgain(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	b, a := join(t, server, "b"), join(t, server, "a")
	server.Kill()
	eventually(t, "Redis is missed", a.cutOff.Load)
	if owner, _ := a.Claim(t.Context(), a.Peers(), python); owner != nil {
		t.Error("a lease came from nowhere")
	}
	if reply, err := a.seat(t, "still").Run(t.Context(), nil); err != nil || reply.Stdout != "still" {
		t.Errorf("without Redis: %+v, %v", reply, err)
	}

	server.Restart(false)
	eventually(t, "a lease is good again", func() bool {
		if len(a.Peers()) != 1 {
			t.Fatal("the peer was forgotten")
		}
		owner, lease := a.Claim(t.Context(), a.Peers(), python)
		return owner != nil && b.Redeem(python, lease)
	})
	late := join(t, server, "late")
	eventually(t, "both are seen by a newcomer", func() bool { return len(late.Peers()) == 2 })
}
