package egress

import (
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rung/rung/tiers/tiertest"
)

func TestThisHostsClients(t *testing.T) {
	r := setUp(t, Options{}, withSecret(allow("*.test", "203.0.113.99"), "api.test", "git.test", "203.0.113.99"))
	for _, where := range []string{"api.test:443", "203.0.113.99:443", "plain.test:443", "plain.test:80"} {
		r.web(where, mirror)
	}
	commit := strings.Repeat("a", 40)
	r.web("git.test:443", func(w http.ResponseWriter, req *http.Request) {
		if _, password, _ := req.BasicAuth(); password != value {
			w.Header().Set("WWW-Authenticate", `Basic realm="git"`)
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		w.Header().Set("Content-Type", "application/x-git-upload-pack-advertisement")
		fmt.Fprintf(w, "001e# service=git-upload-pack\n0000003e%s refs/heads/main\x00\n0000", commit)
	})
	home, proxy, ph := t.TempDir(), "http://"+r.address, r.placeholder
	bundle := filepath.Join(home, "ca.pem")
	is(t, os.WriteFile(bundle, r.trust(), 0o600), nil)

	urls := []string{"https://api.test/", "https://203.0.113.99/", "https://plain.test/", "http://plain.test/", "https://denied.example/"}
	fetched := []string{"GET api.test / " + stars, "GET 203.0.113.99 / " + stars}
	fetched = append(fetched, "GET plain.test / "+ph)
	for name, c := range map[string]struct{ args, want []string }{
		"curl":    {append([]string{"-q", "-sSv", "--compressed", "-H", "Authorization: " + ph}, urls...), append(fetched, "denied.example:443 (not_allowed)")},
		"python3": {append([]string{"-I", "testdata/fetch.py"}, urls...), append(fetched, "denied.example:443 (not_allowed)")},
		"git":     {[]string{"ls-remote", "https://me:" + ph + "@git.test/r"}, []string{commit + "\trefs/heads/main"}},
	} {
		t.Run(name, func(t *testing.T) {
			if _, err := exec.LookPath(name); err != nil {
				tiertest.Missing(t, err)
			}
			command := exec.CommandContext(t.Context(), name, c.args...)
			command.Env = []string{
				"PATH=" + os.Getenv("PATH"), "HOME=" + home, "TOKEN=" + ph, "http_proxy=" + proxy, "https_proxy=" + proxy,
				"SSL_CERT_FILE=" + bundle, "CURL_CA_BUNDLE=" + bundle, "GIT_SSL_CAINFO=" + bundle,
				"GIT_CONFIG_NOSYSTEM=1", "GIT_DIR=" + home, "GIT_TERMINAL_PROMPT=0",
			}
			out, _ := command.CombinedOutput()
			for _, want := range c.want {
				if !strings.Contains(string(out), want) || strings.Contains(string(out), value) {
					t.Errorf("want %q, and not the secret, in:\n%s", want, out)
				}
			}
		})
	}
}
