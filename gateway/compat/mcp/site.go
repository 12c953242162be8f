package mcp

import (
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"github.com/rung/rung/api"
)

// checkSite refuses another site's page, and a name that a stranger may have
// pointed at this server (DNS rebinding). That can't be done to an address or
// to localhost, nor under HTTPS, where the certificate would be wrong.
func checkSite(r *http.Request) error {
	name := (&url.URL{Host: r.Host}).Hostname()
	if origin := r.Header.Get("Origin"); origin != "" && !allowedOrigin(origin, r.Host) {
		return api.Errorf(api.CodeForbidden, "a page at %.100q may not call MCP here; call it from a program, or from this server's own HTTPS origin", origin)
	}
	peer, _ := netip.ParseAddrPort(r.RemoteAddr)
	proxied := slices.ContainsFunc([]string{"Forwarded", "X-Forwarded-For", "X-Forwarded-Proto", "X-Real-Ip"}, func(header string) bool {
		return r.Header.Get(header) != ""
	})
	if peer.Addr().Unmap().IsLoopback() && r.TLS == nil && !proxied && !fixed(name) {
		return api.Errorf(api.CodeForbidden,
			"a request from this machine names the host %.100q, as DNS rebinding would; use localhost or an address, or have the proxy set X-Forwarded-For", name)
	}
	return nil
}

func allowedOrigin(origin, host string) bool {
	page, err := url.Parse(origin)
	switch {
	case err != nil || page.Host == "":
		return false
	case page.Scheme != "http" && page.Scheme != "https":
		return true // A desktop program or a browser's extension, which no site can pose as.
	}
	return strings.EqualFold(page.Host, host) && (page.Scheme == "https" || fixed(page.Hostname()))
}

// fixed reports whether a name is one that no stranger's DNS answers for.
func fixed(name string) bool {
	name = strings.ToLower(name)
	_, err := netip.ParseAddr(name)
	return err == nil || name == "localhost" || strings.HasSuffix(name, ".localhost") || strings.HasSuffix(name, ".internal")
}
