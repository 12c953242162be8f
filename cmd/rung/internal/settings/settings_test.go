package settings

import (
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rung/rung/api"
)

// only leaves Rung's variables empty, but for the given NAME=value pairs.
func only(t *testing.T, pairs ...string) {
	t.Helper()
	for _, name := range append(Names(), "HTTPS_PROXY", "https_proxy", "HTTP_PROXY", "http_proxy", "NO_PROXY", "no_proxy") {
		t.Setenv(name, "")
	}
	for _, pair := range pairs {
		name, value, _ := strings.Cut(pair, "=")
		t.Setenv(name, value)
	}
}

func TestTheManualHasARowForEveryVariableAndNoOther(t *testing.T) {
	manual, err := os.ReadFile("../../../../docs/cli.md")
	if err != nil {
		t.Fatal(err)
	}
	var rows []string
	for _, row := range regexp.MustCompile("(?m)^\\| `(RUNG_[A-Z_]+)` \\|").FindAllSubmatch(manual, -1) {
		rows = append(rows, string(row[1]))
	}
	if slices.Sort(rows); !slices.Equal(rows, Names()) {
		t.Errorf("docs/cli.md has rows for\n%v\nand the settings are\n%v", rows, Names())
	}
}

func TestDefaults(t *testing.T) {
	only(t, "HOME=/home/u", "XDG_DATA_HOME=", "XDG_CACHE_HOME=")
	s, err := LoadServer()
	if err != nil {
		t.Fatal(err)
	}
	if s.Listen != "127.0.0.1:8080" || s.DataDir != "/home/u/.local/share/rung" || s.CacheDir != "/home/u/.cache/rung" ||
		!slices.Equal(s.Tiers, api.Ladder()) || s.WasmBudget != 200*time.Millisecond || s.GVisorForMicroVM || s.AllowEmulatedVM {
		t.Errorf("got %+v", s)
	}
}

func TestValuesAreTidiedAndKeysDoNotPrint(t *testing.T) {
	only(t, "RUNG_TIERS=MicroVM, wasm,wasm", "RUNG_ADMIN_KEY=hunter2\n", "RUNG_DATA_DIR=here", "RUNG_LISTN=x")
	s, err := LoadServer()
	if err != nil {
		t.Fatal(err)
	}
	if !slices.Equal(s.Tiers, Tiers{api.Wasm, api.MicroVM}) || s.AdminKey != "hunter2" || s.DataDir[0] != '/' {
		t.Errorf("got %+v", s)
	}
	if printed := fmt.Sprintf("%+v", s); strings.Contains(printed, "hunter2") {
		t.Errorf("the key is in %s", printed)
	}
	if unknown := Unknown(); !slices.Contains(unknown, "RUNG_LISTN") || slices.Contains(unknown, "RUNG_TIERS") {
		t.Errorf("the unknown variables are %v", unknown)
	}
}

const (
	withRedis  = "RUNG_REDIS_URL=redis://:hunter2@redis.invalid"
	adminKey   = "RUNG_ADMIN_KEY=hunter2-for-the-admin"
	clusterKey = "RUNG_CLUSTER_KEY=hunter2-for-the-nodes-of-a-cluster"
)

func TestServersOnOneHostHaveTheirOwnLastingNames(t *testing.T) {
	var names []string
	for _, dir := range []string{"/a", "/b", "/a"} {
		only(t, withRedis, adminKey, clusterKey, "RUNG_DATA_DIR="+dir, "RUNG_LISTEN=[::1]:8080")
		s, err := LoadServer()
		if err != nil || s.PeerListen != "[::1]:0" || strings.Contains(fmt.Sprintf("%+v", s), "hunter2") {
			t.Fatalf("got %+v, %v", s, err)
		}
		names = append(names, s.Node)
	}
	if names[0] == names[1] || names[0] != names[2] {
		t.Errorf("the names are %q", names)
	}
}

func TestTheUpstreamProxyIsTheUsualOneUnlessSet(t *testing.T) {
	for want, pairs := range map[string][]string{
		"http://usual.invalid:3128 .local": {"https_proxy=usual.invalid:3128", "HTTP_PROXY=http://other.invalid", "no_proxy=.local"},
		"https://own.invalid .own":         {"RUNG_EGRESS_PROXY=https://own.invalid", "RUNG_EGRESS_NO_PROXY=.own", "HTTPS_PROXY=http://other.invalid", "NO_PROXY=*"},
		" ":                                {"RUNG_EGRESS_PROXY=none", "HTTPS_PROXY=http://other.invalid"},
	} {
		only(t, pairs...)
		s, err := LoadServer()
		if err != nil {
			t.Fatal(err)
		}
		if o, err := s.Egress.Options(); err != nil || o.Upstream+" "+o.NoProxy != want || o.RootCAs != nil {
			t.Errorf("%v gave %+v, %v", pairs, o, err)
		}
	}
	if _, err := (&Egress{CAFile: "egress.go"}).Options(); err == nil || !strings.HasPrefix(err.Error(), "RUNG_EGRESS_CA_FILE") {
		t.Errorf("a file with no certificate gave %v", err)
	}
}

func TestPackagesAreOnUnlessTurnedOff(t *testing.T) {
	for value, want := range map[string]bool{"": true, "off": false} {
		only(t, "RUNG_PACKAGES="+value)
		s, err := LoadServer()
		if err != nil {
			t.Fatal(err)
		}
		if offer, err := s.Offer(""); err != nil || (offer != nil) != want {
			t.Errorf("%q gave %v, %v", value, offer, err)
		}
	}
}

func TestChildrenInheritNoSecret(t *testing.T) {
	only(t, withRedis, adminKey, clusterKey, "RUNG_API_KEY=hunter2", "RUNG_METRICS_KEY=hunter2", "RUNG_REDIS_PASSWORD=hunter2", "RUNG_ZONE=private",
		"RUNG_SECRETS_KEY=hunter2", "RUNG_EGRESS_PROXY=http://u:hunter2@proxy.invalid", "RUNG_PIP_INDEX_URL=http://u:hunter2@a.invalid", "RUNG_NPM_REGISTRY=http://hunter2@a.invalid")
	HideSecrets()
	left := slices.DeleteFunc(os.Environ(), func(pair string) bool { return !strings.Contains(pair, "hunter2") })
	if len(left) > 0 || os.Getenv("RUNG_ZONE") != "private" {
		t.Errorf("left %q, and the zone %q", left, os.Getenv("RUNG_ZONE"))
	}
}

func TestABadSettingIsNamed(t *testing.T) {
	for _, pairs := range [][]string{
		{"RUNG_LISTEN=8080"}, {"RUNG_LISTEN=:65536"}, {"RUNG_TIERS=wasm,docker"}, {"RUNG_TIERS=,"},
		{"RUNG_WASM_BUDGET=200"}, {"RUNG_DRAIN_TIMEOUT=-1s"}, {"RUNG_WASM_SLOTS=0"}, {"RUNG_MAX_BODY_MB=1e3"},
		{"RUNG_ALLOW_EMULATED_VM=yes"}, {"RUNG_LOG_LEVEL=loud"}, {"RUNG_VMM=xen"}, {"RUNG_ADMIN_KEY=hunter2 x"},
		{"RUNG_ADMIN_KEY=hunter2", "RUNG_LISTEN=:8080"}, {"RUNG_GVISOR_FOR_MICROVM=true", "RUNG_TIERS=wasm"},
		{"RUNG_CLUSTER_KEY=hunter2"}, {"RUNG_PEER_LISTEN=:0"}, {"RUNG_REDIS_GRACE=1m"}, {"RUNG_REDIS_PASSWORD=hunter2"}, {"RUNG_TIERS=none"},
		{"RUNG_ADVERTISE_URL=http://node.invalid"}, {"RUNG_SECRETS_KEY=hunter2"}, {"RUNG_ZONE=dmz"}, {"RUNG_AUDIT_RETENTION=30d"},
		{"RUNG_METRICS_KEY=hunter2", "RUNG_ADMIN_KEY=hunter2"}, {"RUNG_METRICS_KEY=hunter2", "RUNG_LISTEN=:8080"},
		{"RUNG_DASHBOARD_HOSTS=http://rung.invalid"}, {"RUNG_ADMIN_KEY=", withRedis, clusterKey}, {"RUNG_CLUSTER_KEY=", withRedis, adminKey},
		{"RUNG_SESSION_LIFETIME=7d"}, {"RUNG_SESSION_LIFETIME=2h", "RUNG_SESSION_MAX_LIFETIME=1h"}, {"RUNG_SESSION_MAX_RUNNING=0"},
		{"RUNG_PACKAGES=no"}, {"RUNG_PIP_INDEX_URL=ftp://u:hunter2@a.invalid"}, {"RUNG_NPM_REGISTRY=hunter2"}, {"RUNG_PACKAGES_HOSTS=a/b"}, {"RUNG_PACKAGES_ALLOW=a==1"},
		{"RUNG_EGRESS_LIFETIME=6"}, {"RUNG_EGRESS_PROXY_RESOLVES=true"}, {strings.Replace(clusterKey, "CLUSTER", "SECRETS", 1), withRedis, adminKey, clusterKey},
		{"RUNG_CLUSTER_KEY=hunter2", withRedis, adminKey}, {clusterKey, withRedis, strings.Replace(clusterKey, "CLUSTER", "ADMIN", 1)},
	} {
		only(t, pairs...)
		name, _, _ := strings.Cut(pairs[0], "=")
		if _, err := LoadServer(); err == nil || !strings.HasPrefix(err.Error(), name) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%v gave %v", pairs, err)
		}
	}
}
