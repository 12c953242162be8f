// Package hostpattern reads and compares the entries of egress lists.
package hostpattern

import (
	"errors"
	"net"
	"net/netip"
	"regexp"
	"strconv"
	"strings"
)

const maxName = 253

var (
	// A name's last label starts with a letter, so that no resolver takes it
	// for an address, as some do 0x7f.1 and 2130706433.
	hostName     = regexp.MustCompile(`^([a-z0-9_][a-z0-9_-]{0,62}\.)*[a-z][a-z0-9_-]{0,62}$`)
	carrierGrade = netip.MustParsePrefix("100.64.0.0/10")

	errShape = errors.New("write host, *.host or host:port, in ASCII, with no scheme or path")
	errPort  = errors.New("a port is a number from 1 to 65535")
)

// Pattern is a set of hosts and ports.
type Pattern struct {
	host string
	// below stands for every name under host, and not host itself.
	below bool
	// port is zero for 80 and 443.
	port uint16
}

// Parse reads host or *.host, with or without :port. A host is a name or an IP address.
func Parse(entry string) (Pattern, error) {
	var p Pattern
	if host, port, err := net.SplitHostPort(entry); err == nil && !strings.Contains(entry, "/") {
		n, err := strconv.ParseUint(port, 10, 16)
		if err != nil || n == 0 {
			return p, errPort
		}
		entry, p.port = host, uint16(n)
	} else if strings.HasPrefix(entry, "[") && strings.HasSuffix(entry, "]") {
		entry = entry[1 : len(entry)-1]
	}
	if addr, err := netip.ParseAddr(entry); err == nil && addr.Zone() == "" {
		p.host = addr.Unmap().String()
		return p, nil
	}
	lower := strings.ToLower(entry)
	p.host, p.below = strings.CutPrefix(strings.TrimSuffix(lower, "."), "*.")
	// The lengths differ where lowering turned a letter outside ASCII into one inside.
	if len(lower) != len(entry) || len(p.host) > maxName || !hostName.MatchString(p.host) {
		return Pattern{}, errShape
	}
	return p, nil
}

// Single returns the host and port of a pattern that matches no others. The
// host is in its one spelling: lower case, with no final dot or brackets.
func (p Pattern) Single() (host string, port uint16, ok bool) {
	return p.host, p.port, !p.below && p.port != 0
}

// Contains reports whether p matches everything that q does.
func (p Pattern) Contains(q Pattern) bool { return p.hasHosts(q) && p.hasPorts(q) }

// Overlaps reports whether some host and port match both.
func (p Pattern) Overlaps(q Pattern) bool {
	return (p.hasHosts(q) || q.hasHosts(p)) && (p.hasPorts(q) || q.hasPorts(p))
}

// Private reports whether the pattern is plainly off the public internet, without resolving it.
func (p Pattern) Private() bool {
	if addr, err := netip.ParseAddr(p.host); err == nil {
		return !addr.IsGlobalUnicast() || addr.IsPrivate() || carrierGrade.Contains(addr)
	}
	top := p.host[strings.LastIndexByte(p.host, '.')+1:]
	return top == "localhost" || top == "local" || top == "internal"
}

func (p Pattern) hasHosts(q Pattern) bool {
	return p.host == q.host && p.below == q.below || p.below && strings.HasSuffix(q.host, "."+p.host)
}

func (p Pattern) hasPorts(q Pattern) bool {
	return p.port == q.port || p.port == 0 && (q.port == 80 || q.port == 443)
}
