package main

import (
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/rung/rung/api"
	"github.com/rung/rung/tiers/tiertest"
)

// askingTheProxy prints the rule that answers a CONNECT to each of its arguments.
const askingTheProxy = `import http.client, os, sys, urllib.parse
for host in sys.argv[1:]:
    proxy = http.client.HTTPConnection(urllib.parse.urlsplit(os.environ['HTTP_PROXY']).netloc)
    proxy.request('CONNECT', host, headers={'Host': host})
    reply = proxy.getresponse()
    print(host, reply.getheader('X-Rung-Rule', reply.status))
    reply.close()`

var peerURL = regexp.MustCompile(`joined the cluster.*https://(127\.0\.0\.1:\d+)`)

// ownServices has a tenant allow, by mistake, every listener of the test's own cluster.
func (c trio) ownServices(t *testing.T) {
	if gvisor := c.host.sees(t)["host"].Tiers[api.GVisor]; !gvisor.Available {
		tiertest.Missing(t, errors.New(gvisor.Reason))
	}
	other := httptest.NewServer(http.NotFoundHandler())
	defer other.Close()
	own := []string{c.redis.Addr()}
	for _, n := range c.all {
		awaitThat(t, n.name+" logs its address", func() bool { return peerURL.Match(n.log.bytes()) })
		own = append(own, strings.TrimPrefix(n.url, "http://"), string(peerURL.FindSubmatch(n.log.bytes())[1]))
	}
	var want strings.Builder
	var hosts []string
	for _, address := range own {
		_, port, _ := net.SplitHostPort(address)
		hosts = append(hosts, address, "localhost:"+port)
		fmt.Fprintf(&want, "%s own_service\nlocalhost:%s own_service\n", address, port)
	}
	hosts = append(hosts, other.Listener.Addr().String())
	fmt.Fprintln(&want, other.Listener.Addr(), http.StatusOK)

	must(c.host.admin.CreateTenant(t.Context(), api.TenantRequest{Name: "careless", Tenancy: api.TenancySingle, Egress: &api.Egress{AllowPrivate: hosts}}))
	key := must(c.host.admin.CreateKey(t.Context(), "careless", api.KeyRequest{Author: api.AuthorTrusted, Scopes: []string{api.ScopeNetwork, api.ScopePrivate}}))
	reply, err := c.host.submit(t.Context(), key, api.RunRequest{Code: askingTheProxy, Args: hosts, Network: &api.Network{Allow: hosts}})
	if err != nil || reply.Stdout != want.String() || len(reply.Denied) != 2*len(own) ||
		slices.ContainsFunc(reply.Denied, func(d api.Denial) bool { return d.Rule != "own_service" }) {
		t.Fatalf("want\n%sgot %+v, %v", &want, reply, err)
	}
}
