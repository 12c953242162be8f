package redisstore_test

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/rung/rung/store/redisstore"
	"github.com/rung/rung/store/redistest"
)

type options = redisstore.Options

// works dials, and commits through the client.
func works(t *testing.T, url string, o options) redis.UniversalClient {
	t.Helper()
	client, err := redisstore.Dial(t.Context(), url, o)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { client.Close() })
	s := redisstore.New(client)
	must(s.Commit(t.Context(), must(s.Load(t.Context())).Revision, putKey("1")))
	return client
}

// refused expects the cure, and none of the passwords, which all hold "hunter".
func refused(t *testing.T, url string, o options, cure string) {
	t.Helper()
	if _, err := redisstore.Dial(t.Context(), url, o); err == nil || !strings.Contains(err.Error(), cure) || strings.Contains(err.Error(), "hunter") {
		t.Errorf("%s gave %v, want %q", url, err, cure)
	}
}

// certificate makes one for loopback that is its own authority, and the lines that make Redis use it.
func certificate(t *testing.T) (o options, config []string) {
	dir := t.TempDir()
	public, private, _ := ed25519.GenerateKey(rand.Reader)
	template := &x509.Certificate{
		NotAfter: time.Now().Add(time.Hour), IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}, IsCA: true, BasicConstraintsValid: true,
	}
	template.Subject.CommonName = "redis"
	write := func(name, kind string, der []byte) string {
		path := filepath.Join(dir, name)
		if err := os.WriteFile(path, pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}), 0o600); err != nil {
			t.Fatal(err)
		}
		return path
	}
	cert := write("cert.pem", "CERTIFICATE", must(x509.CreateCertificate(rand.Reader, template, template, public, private)))
	key := write("key.pem", "PRIVATE KEY", must(x509.MarshalPKCS8PrivateKey(private)))
	return options{CAFile: cert, CertFile: cert, KeyFile: key}, []string{
		"port 0", "tls-port {port}", "tls-cert-file " + cert, "tls-key-file " + key, "tls-ca-cert-file " + cert, "tls-replication yes",
	}
}

func TestABadURLIsRefusedWithoutBeingRepeated(t *testing.T) {
	server := redistest.Start(t)
	server.Kill()
	for url, cure := range map[string]string{
		"":                                "start it with redis://",
		"hunter2":                         "start it with redis://",
		"http://:hunter2@HOST":            "start it with redis://",
		"redis://:hunter%2@HOST":          "%25",
		"redis://HOST?password=hunter2":   "no options",
		"redis://HOST/hunter2":            "must be a number",
		"redis://HOST/-1":                 "must be a number",
		"redis://user:hunter2":            "host:port",
		"redis://:hunter2@":               "host:port",
		"redis://HOST,HOST":               "Cluster isn't supported",
		"redis+sentinel://:hunter2@HOST/": "name the master",
		"unix://:hunter2@redis.sock":      "whole path",
		"redis://:hunter2@HOST":           "check that it is running",
	} {
		refused(t, strings.ReplaceAll(url, "HOST", server.Addr()), options{}, cure)
	}
}

func TestPasswordsUsersAndDatabases(t *testing.T) {
	server := redistest.Start(t, "requirepass hunter@/2", "user rung on >hunter3 ~rung:* &rung:* +@all -@dangerous")
	works(t, "redis://:hunter%40%2F2@"+server.Addr(), options{})
	works(t, "redis://:hunter@/2@"+server.Addr(), options{})
	works(t, "redis://:stale@"+server.Addr(), options{Password: "hunter@/2"})
	works(t, "unix://rung:hunter3@"+server.Client().(*redis.Client).Options().Addr, options{})
	if client := works(t, "redis://rung:hunter3@"+server.Addr()+"/3", options{}); len(must(redisstore.New(client).Since(t.Context(), 0))) != 1 {
		t.Error("database 3 shares another's history")
	}
	refused(t, server.URL(), options{}, "RUNG_REDIS_PASSWORD")
	refused(t, "redis://rung:hunter4@"+server.Addr(), options{}, "RUNG_REDIS_PASSWORD")

	echoing := redistest.Start(t, `rename-command HELLO ""`, `rename-command AUTH ""`)
	refused(t, echoing.URL(), options{Password: "hunter2"}, "unknown command")
}

func TestTLS(t *testing.T) {
	o, config := certificate(t)
	open, mutual := redistest.Start(t, append(config, "tls-auth-clients no")...), redistest.Start(t, config...)
	works(t, "rediss://"+open.Addr(), options{CAFile: o.CAFile})
	works(t, "rediss://"+mutual.Addr(), o)

	stranger, _ := certificate(t)
	refused(t, "rediss://"+open.Addr(), options{}, "RUNG_REDIS_CA_FILE")
	refused(t, "rediss://"+open.Addr(), options{CAFile: stranger.CAFile}, "RUNG_REDIS_CA_FILE")
	refused(t, "rediss://"+open.Addr(), options{CAFile: o.KeyFile}, "holds no certificate")
	refused(t, "rediss://"+open.Addr(), options{CertFile: o.CertFile}, "RUNG_REDIS_KEY_FILE")
	refused(t, "rediss://"+mutual.Addr(), options{CAFile: o.CAFile}, "RUNG_REDIS_CERT_FILE")
	refused(t, open.URL(), options{}, "rediss://")
	refused(t, open.URL(), o, "doesn't use TLS")
}

func TestSentinelWithPasswordsAndTLS(t *testing.T) {
	o, config := certificate(t)
	master, gone := redistest.Start(t, append(config, "requirepass hunter2")...), redistest.Start(t)
	gone.Kill()
	sentinel := redistest.StartSentinel(t, append(config, "requirepass hunter3", master.Monitor("main"), "sentinel auth-pass main hunter2")...)
	o.SentinelPassword = "hunter3"
	works(t, "rediss+sentinel://:hunter2@"+gone.Addr()+","+sentinel.Addr()+"/main/1", o)
	found, whole := redisstore.Addresses(t.Context(), "rediss+sentinel://"+gone.Addr()+","+sentinel.Addr()+"/main", o)
	if want := []string{gone.Addr(), sentinel.Addr(), master.Addr()}; !whole || !slices.Equal(found, want) {
		t.Errorf("the addresses are %v (%v), want %v", found, whole, want)
	}
	refused(t, "rediss+sentinel://:hunter2@"+sentinel.Addr()+"/other", o, `a master named "other"`)
	refused(t, "rediss+sentinel://:hunter4@"+sentinel.Addr()+"/main", o, "RUNG_REDIS_PASSWORD")
	o.SentinelPassword = "hunter4"
	refused(t, "rediss+sentinel://:hunter2@"+sentinel.Addr()+"/main", o, "RUNG_REDIS_SENTINEL_PASSWORD")
}
