package debian

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"strings"
)

// hostApt is how the host's apt reaches Debian. mmdebstrap reads none of it by itself.
type hostApt struct {
	mirror, security string
	// options are lines for apt.conf. Proxies can hold passwords, so they go in env.
	options, env []string
}

var (
	// Other archives borrow Debian's code names, but not these two suites.
	debianSuite = regexp.MustCompile(`(?m)^(https?://\S+) (?:bullseye|bookworm|trixie|forky|duke|stable|oldstable|testing)-(updates|security)$`)
	aptProxy    = regexp.MustCompile(`(?mi)^Acquire::(https?)::Proxy "(\w+://.*)";$`)
	aptOption   = regexp.MustCompile(`(?mi)^Acquire::(?:Check-Valid-Until|Check-Date|ForceIPv[46]|https::CaInfo|https?::(?:Timeout|Pipeline-Depth|Proxy-Auto-Detect)) ".*";$`)
)

// readHostApt asks apt. Without answers, mmdebstrap's defaults apply.
func readHostApt(ctx context.Context) hostApt {
	targets, _ := exec.CommandContext(ctx, "apt-get", "indextargets", "--no-release-info", "--format", "$(REPO_URI) $(RELEASE)").Output()
	config, _ := exec.CommandContext(ctx, "apt-config", "dump", "Acquire").Output()
	return parseHostApt(string(targets), string(config), os.Getenv)
}

func parseHostApt(targets, config string, getenv func(string) string) hostApt {
	host := hostApt{options: aptOption.FindAllString(config, -1)}
	for _, m := range debianSuite.FindAllStringSubmatch(targets, -1) {
		if m[2] == "updates" && host.mirror == "" {
			host.mirror = m[1]
		} else if m[2] == "security" && host.security == "" {
			host.security = m[1]
		}
	}
	for _, name := range []string{"http_proxy", "https_proxy", "no_proxy"} {
		if value := getenv(name); value != "" {
			host.env = append(host.env, name+"="+value)
		}
	}
	for _, m := range aptProxy.FindAllStringSubmatch(config, -1) {
		host.env = append(host.env, strings.ToLower(m[1])+"_proxy="+m[2])
	}
	return host
}

// sources is a sources.list for release, or "" if the host uses no Debian mirror.
func (h hostApt) sources(release string) string {
	if h.mirror == "" || h.security == "" {
		return ""
	}
	return fmt.Sprintf("deb %[1]s %[3]s main\ndeb %[1]s %[3]s-updates main\ndeb %[2]s %[3]s-security main\n", h.mirror, h.security, release)
}
