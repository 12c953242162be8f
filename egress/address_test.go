package egress

import (
	"errors"
	"net"
	"net/netip"
	"slices"
	"strings"
	"testing"
)

// decide runs the address check alone. Nothing is dialled.
func (r *rig) decide(where, address string, private bool) rule {
	to, _ := parseTarget(where, 0)
	if v := r.proxy.checkAddress(r.t.Context(), pass{to: to, private: private}, netip.MustParseAddr(address)); v != nil {
		return v.rule
	}
	return allowed
}

func TestRanges(t *testing.T) {
	r := setUp(t, Options{}, Policy{})
	for _, row := range []struct{ name, denied, outside string }{
		{"this network", "0.0.0.0 0.255.255.255", "1.0.0.0"},
		{"10/8", "10.0.0.0 10.255.255.255", "9.255.255.255 11.0.0.0"},
		{"CGNAT", "100.64.0.0 100.100.100.200 100.127.255.255", "100.63.255.255 100.128.0.0"},
		{"loopback", "127.0.0.0 127.255.255.255 ::1 ::", "126.255.255.255 128.0.0.0"},
		{"Azure", "168.63.129.16", "168.63.129.15 168.63.129.17"},
		{"link-local", "169.254.0.0 169.254.169.254 169.254.255.255", "169.253.255.255 169.255.0.0"},
		{"172.16/12", "172.16.0.0 172.31.255.255", "172.15.255.255 172.32.0.0"},
		{"assignments", "192.0.0.0 192.0.0.192 192.0.0.255", "191.255.255.255 192.0.1.0"},
		{"6to4 relays", "192.88.99.0 192.88.99.255", "192.88.98.255 192.88.100.0"},
		{"192.168/16", "192.168.0.0 192.168.255.255", "192.167.255.255 192.169.0.0"},
		{"benchmarks", "198.18.0.0 198.19.255.255", "198.17.255.255 198.20.0.0"},
		{"multicast to broadcast", "224.0.0.0 239.255.255.255 240.0.0.0 255.255.255.255", "223.255.255.255"},
		{"this host's interface", "198.51.100.7 ::ffff:198.51.100.7 64:ff9b::198.51.100.7", "198.51.100.6 198.51.100.8"},
		{"mapped", "::ffff:127.0.0.1 ::ffff:a9fe:a9fe ::127.0.0.1 ::ffff:0:10.0.0.1", "::ffff:11.0.0.0"},
		{"NAT64", "64:ff9b::10.0.0.1 64:ff9b::a9fe:a9fe 64:ff9b:1::11.0.0.0", "64:ff9b::11.0.0.0"},
		{"Teredo", "2001:: 2001:0:1::80ff:fffe 2001:1ff:ffff::", "2000:ffff:: 2001:200::"},
		{"6to4", "2002:: 2002:7f00:1:: 2002:ffff::", "2001:ffff:: 2003::"},
		{"not global", "1fff:ffff:: 4000:: fc00:: fd00:ec2::254 fe80::1 fec0::1 ff02::1", "2000:: 3fff:ffff::"},
		{"zones", "fe80::1%eth0 2002::1%eth0 64:ff9b::a00:1%1", "2003::1%eth0"},
	} {
		for address := range strings.FieldsSeq(row.denied) {
			if r.decide("a.test:443", address, false) != privateAddress || r.decide("a.test:443", address, true) != allowed {
				t.Errorf("%s: %s must need allow_private", row.name, address)
			}
		}
		for address := range strings.FieldsSeq(row.outside) {
			if got := r.decide("a.test:443", address, false); got != allowed {
				t.Errorf("%s: %s gave %s", row.name, address, got)
			}
		}
	}
	r.touched("", "")
}

func TestOddSpellingsAreNoHosts(t *testing.T) {
	for host := range strings.FieldsSeq(`2130706433 0x7f000001 0x7f.1 0177.0.0.1 127.1 127.0.0.01 127.0.0.1. 0 [fe80::1%eth0]
		*.a.test a..test a.test/x u@a.test bücher.test ①.test a.test%00`) {
		if to, ok := parseTarget(host+":80", 0); ok {
			t.Errorf("%s gave %v", host, to)
		}
	}
	for spelling, want := range map[string]string{"A.Test.": "a.test:80", "[::FFFF:7f00:1]:81": "127.0.0.1:81", "[0::1]": "[::1]:80"} {
		to, _ := parseTarget(spelling, 80)
		is(t, to.String(), want)
	}
}

func TestOwnServicesAreDeniedWhateverLeadsToThem(t *testing.T) {
	r := setUp(t, Options{}, Policy{})
	r.name("redis.test", "10.0.0.5", "fd00::5")
	r.name("self.test", "127.0.0.1")
	r.proxy.Forbid(func() []string {
		return []string{":8080", "0.0.0.0:8081", "[::]:8082", "127.0.0.1:8083", "self.test:8084"}
	})
	r.proxy.Forbid(func() []string { return []string{"Redis.test:6379", "203.0.113.9:443", "gone.test:7000"} })
	for _, port := range strings.Fields("8080 8081 8082 8083 8084") {
		for address := range strings.FieldsSeq("127.0.0.1 127.9.9.9 0.0.0.0 :: ::1 ::ffff:127.0.0.1 198.51.100.7") {
			is(t, r.decide("alias.test:"+port, address, true), ownService)
			is(t, r.decide("alias.test:8079", address, true), allowed)
		}
		is(t, r.decide("alias.test:"+port, "10.0.0.1", true), allowed)
	}
	check := func() {
		for row, want := range map[[2]string]rule{
			{"redis.test:6379", "10.9.9.9"}: ownService, {"alias.test:6379", "fd00::5"}: ownService, {"alias.test:6379", "64:ff9b::10.0.0.5"}: ownService,
			{"alias.test:6379", "10.0.0.6"}: allowed, {"alias.test:6380", "10.0.0.5"}: allowed,
			{"alias.test:443", "203.0.113.9"}: ownService, {"alias.test:443", "203.0.113.10"}: allowed,
			{"alias.test:7000", "10.0.0.6"}: ownService, {"alias.test:7000", "203.0.113.10"}: allowed,
		} {
			if got := r.decide(row[0], row[1], true); got != want {
				t.Errorf("%v gave %s, want %s", row, got, want)
			}
		}
	}
	check()
	// The last answer stands when DNS fails.
	r.name("redis.test")
	r.proxy.local.known["redis.test"] = lookup{addresses: r.proxy.local.known["redis.test"].addresses}
	check()
}

func TestNothingIsPublicIfTheInterfacesAreUnknown(t *testing.T) {
	r := setUp(t, Options{}, Policy{})
	r.proxy.local.interfaces = func() ([]net.Addr, error) { return nil, errors.New("no netlink") }
	is(t, r.decide("a.test:443", "203.0.113.1", false), privateAddress)
}

func TestTheRealInterfacesAreRead(t *testing.T) {
	own, err := newLocal(nil).addressesOf(t.Context(), thisHost)
	if err != nil || !slices.ContainsFunc(own, netip.Addr.IsLoopback) {
		t.Errorf("got %v, %v", own, err)
	}
}
