package server

import (
	"context"
	"fmt"
	"io"
	"net"
	"os"
	"regexp"
	"slices"
	"strings"
	"syscall"

	"github.com/rung/rung/cmd/rung/internal/keypair"
	"github.com/rung/rung/cmd/rung/internal/termtext"
	"github.com/rung/rung/tenants"
)

type keys struct {
	admin string
	// session signs dashboard sessions, along with admin.
	session string
	// run is the default tenant's key, or empty if that no longer works.
	run string
	// fresh is true on the start that made run.
	fresh bool
}

// keys finds the node's own keys, and makes them on the first start.
func (n *Node) keys(ctx context.Context, registry *tenants.Registry) (k keys, err error) {
	dir := n.Settings.DataDir
	if k.admin = string(n.Settings.AdminKey); k.admin == "" {
		if k.admin, err = dir.AdminKey().ReadOrGenerate("rung_admin_"); err != nil {
			return k, err
		}
	}
	if k.session = string(n.Settings.ClusterKey); k.session == "" {
		if k.session, err = dir.SessionKey().ReadOrGenerate(""); err != nil {
			return k, err
		}
	}
	err = registry.Bootstrap(ctx, func(secret string) error {
		if k.fresh = secret != ""; !k.fresh {
			return os.Remove(string(dir.DefaultKey())) // Another node's key came first.
		}
		return dir.DefaultKey().Write(secret)
	})
	if secret, err := dir.DefaultKey().Read(); err == nil {
		if _, err := registry.Authenticate(secret); err == nil {
			k.run = secret
		}
	}
	return k, err
}

// greet prints a curl line that works as it is. But for a single node's first start
// it spells the key out only to a terminal, since anything else is likely a log.
func (n *Node) greet(local string, k keys) {
	dir := n.Settings.DataDir
	url, flags := n.reach(local)
	var key, lead string
	switch {
	case k.run == "" && n.Settings.Clustered():
		key, lead = "$RUNG_API_KEY", "Only the cluster's first node has the default key.\nPut that in RUNG_API_KEY, or one from `rung key create`, and try:"
	case k.run == "":
		key, lead = "$RUNG_API_KEY", "The default key is gone. Make one with `rung key create`, put it in RUNG_API_KEY, and try:"
	case k.fresh && !n.Settings.Clustered() && !isJournal(n.Stdout) || termtext.IsTerminal(n.Stdout):
		key, lead = k.run, "Try it:"
	default:
		key, lead = "$(cat "+shellWord(string(dir.DefaultKey()))+")", "Try it:"
	}
	admin := "RUNG_ADMIN_KEY"
	if n.Settings.AdminKey == "" {
		admin = string(dir.AdminKey())
	}
	_, _ = fmt.Fprintf(n.Stdout, "\nRung is serving at %s\nIts dashboard is at %[1]s/dashboard\nThe admin key is in %s. %s\n\n  %s\n\n", url, admin, lead, curlLine(url, flags, key))
}

// reach gives the node's URL, and the flags that curl needs for it on this host.
// Under TLS the URL has a name from the certificate, which may not lead here yet.
func (n *Node) reach(local string) (url, flags string) {
	if n.certificates == nil {
		return "http://" + local, ""
	}
	host, port, _ := net.SplitHostPort(local)
	named := net.JoinHostPort(keypair.Host(n.certificates.Current().Leaf, host), port)
	if flags = " --cacert " + shellWord(n.Settings.DataDir.CertificatePath()); named != local {
		flags += " --connect-to " + shellWord("::"+local)
	}
	return "https://" + named, flags
}

// isJournal says whether systemd keeps what is written to a stream.
func isJournal(stream io.Writer) bool {
	var stat syscall.Stat_t
	f, ok := stream.(*os.File)
	return ok && syscall.Fstat(int(f.Fd()), &stat) == nil && os.Getenv("JOURNAL_STREAM") == fmt.Sprintf("%d:%d", stat.Dev, stat.Ino)
}

func curlLine(url, flags, key string) string {
	// curl sends even loopback requests, and their keys, through a proxy.
	if slices.ContainsFunc([]string{"http_proxy", "https_proxy", "HTTPS_PROXY", "all_proxy", "ALL_PROXY"}, func(name string) bool { return os.Getenv(name) != "" }) {
		flags += " --noproxy '*'"
	}
	return fmt.Sprintf(`curl -sS%s %s -H "Authorization: Bearer %s" -d '{"code": "print(1+1)"}'`, flags, shellWord(url+"/run"), key)
}

var plainWord = regexp.MustCompile(`^[\w./:-]+$`)

func shellWord(s string) string {
	if plainWord.MatchString(s) {
		return s
	}
	return "'" + strings.ReplaceAll(s, "'", `'\''`) + "'"
}
