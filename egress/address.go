package egress

import (
	"context"
	"fmt"
	"net/netip"
	"slices"
)

var (
	// global6 holds every public IPv6 address. Outside it are loopback,
	// link-local, unique local (with AWS's and Google's metadata), multicast,
	// local NAT64, and the old ways to embed IPv4.
	global6 = netip.MustParsePrefix("2000::/3")
	nat64   = netip.MustParsePrefix("64:ff9b::/96")

	notPublic = []netip.Prefix{
		netip.MustParsePrefix("0.0.0.0/8"),        // this host
		netip.MustParsePrefix("10.0.0.0/8"),       // private
		netip.MustParsePrefix("100.64.0.0/10"),    // carrier-grade NAT, and Alibaba's metadata
		netip.MustParsePrefix("127.0.0.0/8"),      // loopback
		netip.MustParsePrefix("168.63.129.16/32"), // Azure's host services
		netip.MustParsePrefix("169.254.0.0/16"),   // link-local, and most clouds' metadata
		netip.MustParsePrefix("172.16.0.0/12"),    // private
		netip.MustParsePrefix("192.0.0.0/24"),     // protocol assignments, and Oracle's metadata
		netip.MustParsePrefix("192.88.99.0/24"),   // 6to4 relays
		netip.MustParsePrefix("192.168.0.0/16"),   // private
		netip.MustParsePrefix("198.18.0.0/15"),    // benchmarks, and VPNs' stand-in addresses
		netip.MustParsePrefix("224.0.0.0/4"),      // multicast
		netip.MustParsePrefix("240.0.0.0/4"),      // reserved, and broadcast
		netip.MustParsePrefix("2001::/23"),        // protocol assignments, and Teredo
		netip.MustParsePrefix("2002::/16"),        // 6to4
	}
)

// plain is where packets to an address end up: it has no zone, and is IPv4 if it only wraps that.
func plain(address netip.Addr) netip.Addr {
	address = address.WithZone("").Unmap()
	if nat64.Contains(address) {
		return netip.AddrFrom4([4]byte(address.AsSlice()[12:]))
	}
	return address
}

func public(address netip.Addr) bool {
	address = plain(address)
	return (address.Is4() || global6.Contains(address)) &&
		!slices.ContainsFunc(notPublic, func(p netip.Prefix) bool { return p.Contains(address) })
}

// checkAddress decides whether a target's address may be dialled. With the
// zero address, for a name that isn't resolved here, it checks only the name.
func (p *Proxy) checkAddress(ctx context.Context, granted pass, address netip.Addr) *verdict {
	own, err := p.local.isService(ctx, granted.to, address)
	switch {
	case err != nil:
		return ownService.because("it can't be told apart from Rung's own services just now; try again").from(err)
	case own:
		return ownService.because("that is one of Rung's own services, which no policy opens")
	case granted.private || !address.IsValid():
		return nil
	}
	if here, err := p.local.isHere(address); here || err != nil || !public(address) {
		return offPublicInternet().from(fmt.Errorf("its address is %s", address))
	}
	return nil
}

func offPublicInternet() *verdict {
	return privateAddress.because("it isn't on the public internet; that needs the tenant's egress.allow_private to name it, and a key with the scope private")
}
