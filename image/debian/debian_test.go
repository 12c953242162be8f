package debian

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/rung/rung/tiers/tiertest"
)

func needArchive(t *testing.T) {
	t.Helper()
	if err := checkArchive(keyrings, "trixie"); err != nil {
		tiertest.Missing(t, err)
	}
}

func TestTheHostsMirrorAndProxyAreUsed(t *testing.T) {
	targets := "https://vendor.example/ bookworm\nhttp://a.example/debian/ bookworm\nhttp://a.example/debian/ bookworm-updates\n" +
		"http://b.example/debian/ bookworm-updates\nhttp://a.example/security/ bookworm-security\n"
	config := "Acquire::AllowInsecureRepositories \"1\";\nAcquire::http::Proxy \"http://u:p@proxy.example\";\nAcquire::ForceIPv4 \"true\";\n"
	host := parseHostApt(targets, config, func(name string) string { return map[string]string{"no_proxy": "a.example"}[name] })

	want := "deb http://a.example/debian/ trixie main\ndeb http://a.example/debian/ trixie-updates main\ndeb http://a.example/security/ trixie-security main\n"
	if got := host.sources("trixie"); got != want {
		t.Errorf("sources are %q", got)
	}
	if !slices.Equal(host.options, []string{`Acquire::ForceIPv4 "true";`}) {
		t.Errorf("options are %q", host.options)
	}
	if !slices.Equal(host.env, []string{"no_proxy=a.example", "http_proxy=http://u:p@proxy.example"}) {
		t.Errorf("env is %q", host.env)
	}
	ubuntu := parseHostApt("http://a.example/ubuntu/ noble-updates\nhttp://a.example/ubuntu/ noble-security\n", "", os.Getenv)
	if got := ubuntu.sources("trixie"); got != "" {
		t.Errorf("another system's mirror gave %q", got)
	}
}

func TestAMissingKeyNamesItsPackage(t *testing.T) {
	needArchive(t)
	if err := checkArchive(t.TempDir(), "trixie"); err == nil || !strings.Contains(err.Error(), "upgrade the package debian-archive-keyring") {
		t.Errorf("got %v", err)
	}
}

func TestUnpackTakesOnlyNames(t *testing.T) {
	for name, release := range map[string]string{"-o": "trixie", "linux-*": "trixie", "": "trixie", "hello": "--help"} {
		if _, err := Unpack(t.Context(), release, name, t.TempDir()); err == nil || !strings.Contains(err.Error(), "not the names") {
			t.Errorf("%q of %q gave %v", name, release, err)
		}
	}
}

func TestAnUnsignedMirrorIsRefused(t *testing.T) {
	needArchive(t)
	mirror := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if path.Base(r.URL.Path) != "Release" {
			http.NotFound(w, r)
			return
		}
		_, _ = fmt.Fprint(w, "Codename: trixie\nComponents: main\n")
	}))
	defer mirror.Close()
	etc, dir := t.TempDir(), t.TempDir()
	for name, text := range map[string]string{
		"config":       fmt.Sprintf("Dir::Etc %q;\n", etc),
		"sources.list": fmt.Sprintf("deb %[1]s bookworm-updates main\ndeb %[1]s bookworm-security main\n", mirror.URL),
	} {
		if err := os.WriteFile(filepath.Join(etc, name), []byte(text), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	t.Setenv("APT_CONFIG", filepath.Join(etc, "config"))
	t.Setenv("http_proxy", "")
	if sources := readHostApt(t.Context()).sources("trixie"); strings.Count(sources, mirror.URL) != 3 {
		t.Fatalf("the sources aren't the test's mirror: %q", sources)
	}

	if _, err := Unpack(t.Context(), "trixie", "hello", dir); err == nil || !strings.Contains(err.Error(), "is not signed") {
		t.Errorf("got %v", err)
	}
	if left, _ := os.ReadDir(dir); len(left) > 0 {
		t.Errorf("it left %v", left)
	}
}
