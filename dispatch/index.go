package dispatch

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/url"
	"slices"
	"strings"

	"github.com/rung/rung/egress"
	"github.com/rung/rung/internal/hostpattern"
	"github.com/rung/rung/internal/pkgspec"
)

// Index is where one manager's packages come from.
type Index struct {
	manager pkgspec.Manager
	// url has no login.
	url  *url.URL
	host hostpattern.Pattern
	// policy is an installer's. Its secret, if it has one, is the login.
	policy egress.Policy
	// public is set, and nothing else, for an index whose URL is looked up when it is first needed.
	public func() (*Index, error)
}

// NewIndex reads an index's URL, or takes the public one for "". An installer may reach
// the hosts in more too. A host that the operator spells out may be private. No error quotes the URL.
func NewIndex(manager pkgspec.Manager, address string, more []string) (*Index, error) {
	if address = strings.TrimSpace(address); address == "" {
		return publicIndex(manager, more), nil
	}
	u, err := url.Parse(address)
	if err != nil || u.Scheme != "https" && u.Scheme != "http" || u.RawQuery != "" || u.Fragment != "" || loginInPath(u) {
		return nil, errors.New("it isn't a URL such as https://index.example.com/simple/; percent-encode any login in it, and leave out a query")
	}
	port := "443"
	if u.Scheme == "http" {
		port = "80"
	}
	host := net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), port))
	x := &Index{manager: manager, url: u, policy: egress.Policy{Allow: append([]string{host}, more...)}}
	if x.host, err = hostpattern.Parse(host); err != nil || strings.Contains(host, "*") {
		return nil, errors.New("its host isn't a name or an address")
	}
	x.policy.AllowPrivate = slices.DeleteFunc(slices.Clone(x.policy.Allow), func(entry string) bool { return strings.HasPrefix(entry, "*") })
	if u.User != nil {
		user := u.User.Username()
		password, both := u.User.Password()
		// A token alone is a Bearer token to an npm registry, and a user with no password to pip.
		if !both && manager == pkgspec.NPM {
			user, password = "", user
		}
		login, err := egress.Credential([]string{host}, user, password)
		if err != nil {
			return nil, fmt.Errorf("its login: %w", err)
		}
		x.policy.Secrets, u.User = []egress.Secret{login.At(u)}, nil
	}
	if !strings.HasSuffix(u.Path, "/") {
		x.url = u.JoinPath("/")
	}
	return x, nil
}

// loginInPath spots a password with a bare slash, which would be read as a port and a path, and so be shown to sandboxes.
func loginInPath(u *url.URL) bool {
	return u.User == nil && strings.Contains(u.Host, ":") && strings.Contains(u.EscapedPath(), "@")
}

// env points the manager at the index.
func (x *Index) env() map[string]string {
	if x.manager == pkgspec.NPM {
		return map[string]string{"NPM_CONFIG_REGISTRY": x.url.String()}
	}
	env := map[string]string{"PIP_INDEX_URL": x.url.String()}
	if x.url.Scheme == "http" {
		env["PIP_TRUSTED_HOST"] = x.url.Host
	}
	return env
}

// within reports whether a list of hosts allows the index's.
func (x *Index) within(allow []string) bool {
	return slices.ContainsFunc(allow, func(entry string) bool {
		p, err := hostpattern.Parse(entry)
		return err == nil && p.Contains(x.host)
	})
}
