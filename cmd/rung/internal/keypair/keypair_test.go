package keypair

import (
	"bytes"
	"context"
	"crypto/x509"
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rung/rung/internal/certtest"
)

var authority = certtest.New()

func write(t *testing.T, dir string, pair certtest.Pair) (cert, key string) {
	t.Helper()
	cert, key = filepath.Join(dir, "cert"), filepath.Join(dir, "key")
	if err := errors.Join(os.WriteFile(cert, []byte(pair.Cert), 0o600), os.WriteFile(key, []byte(pair.Key), 0o600)); err != nil {
		t.Fatal(err)
	}
	return cert, key
}

func TestEachFaultNamesItsSettingAndCause(t *testing.T) {
	dir, good := t.TempDir(), authority.Issue("rung.test")
	refused := func(cert, key, setting, cause string) {
		t.Helper()
		if _, err := Open(cert, key); err == nil || !strings.HasPrefix(err.Error(), setting) || !strings.Contains(err.Error(), cause) {
			t.Errorf("got %v, want %s and %q", err, setting, cause)
		}
	}
	for _, c := range []struct {
		pair           certtest.Pair
		setting, cause string
	}{
		{certtest.Pair{Cert: good.Key, Key: good.Cert}, certSetting, "holds no certificate"},
		{certtest.Pair{Cert: good.Cert + authority.Cert[:100], Key: good.Key}, certSetting, "cut short"},
		{certtest.Pair{Cert: authority.Cert + good.Cert, Key: good.Key}, certSetting, "put the server's first"},
		{authority.IssueAt(time.Now().AddDate(-1, 0, 0), "rung.test"), certSetting, "expired at"},
		{authority.IssueAt(time.Now().AddDate(1, 0, 0), "rung.test"), certSetting, "isn't valid until"},
		{authority.Issue(), certSetting, "subjectAltName"},
		{certtest.Pair{Cert: good.Cert, Key: authority.Key}, keySetting, "isn't the key of"},
		{certtest.Pair{Cert: good.Cert}, keySetting, "no usable private key"},
		{certtest.Pair{Cert: good.Cert, Key: "-----BEGIN ENCRYPTED PRIVATE KEY-----\nAAAA\n-----END ENCRYPTED PRIVATE KEY-----\n"}, keySetting, "passphrase"},
	} {
		cert, key := write(t, dir, c.pair)
		refused(cert, key, c.setting, c.cause)
	}
	cert, key := write(t, dir, certtest.Pair{Cert: good.Key + good.Cert + authority.Cert, Key: good.Key})
	refused(cert+"x", key, certSetting, "no such file")
	refused(cert, dir, keySetting, "isn't a regular file")
	if files, err := Open(cert, cert); err != nil || len(files.Current().Certificate) != 2 {
		t.Errorf("one file with the key and the chain gave %v", err)
	}
	if os.Geteuid() != 0 && os.Chmod(key, 0) == nil {
		refused(cert, key, keySetting, "permission denied")
	}
}

func TestOnlyAGoodRenewalIsServed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir, first, second := t.TempDir(), authority.Issue("first"), authority.Issue("second")
		files, err := Open(write(t, dir, first))
		if err != nil {
			t.Fatal(err)
		}
		var logged bytes.Buffer
		var announced []string
		ctx, stop := context.WithCancel(t.Context())
		defer stop()
		go files.Follow(ctx, slog.New(slog.NewTextHandler(&logged, nil)), func(next *x509.Certificate) {
			announced = append(announced, files.Current().Leaf.DNSNames[0], next.DNSNames[0])
		})
		time.Sleep(period / 2)
		after := func(pair certtest.Pair, wait time.Duration, serves string, complaints int) {
			t.Helper()
			write(t, dir, pair)
			time.Sleep(wait)
			synctest.Wait()
			if got := files.Current().Leaf.DNSNames[0]; got != serves || strings.Count(logged.String(), "still serving") != complaints {
				t.Fatalf("it serves %s, and logged:\n%s", got, &logged)
			}
		}
		half := certtest.Pair{Cert: second.Cert, Key: first.Key}
		after(half, period, "first", 0)
		after(half, 10*period, "first", 1)
		after(half, reminder, "first", 2)
		after(authority.IssueAt(time.Now().AddDate(-1, 0, 0), "expired"), 2*period, "first", 3)
		after(second, 3*period, "second", 3)
		if got := strings.Join(announced, " "); got != "first second" {
			t.Errorf("it announced %q", got)
		}
	})
}

func TestHostIsOneThatTheCertificateNames(t *testing.T) {
	for names, want := range map[string]string{
		"a.test 127.0.0.1": "127.0.0.1", "192.0.2.1 a.test b.test": "a.test", "*.a.test": "rung.a.test", "192.0.2.1": "192.0.2.1",
	} {
		if got := Host(authority.Issue(strings.Fields(names)...).Current().Leaf, "127.0.0.1"); got != want {
			t.Errorf("%s gave %s", names, got)
		}
	}
}
