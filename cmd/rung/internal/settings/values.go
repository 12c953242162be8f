package settings

import (
	"errors"
	"fmt"
	"net"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/caarlos0/env/v11"

	"github.com/rung/rung/api"
)

// parsers replace the library's own, to say what would be right.
var parsers = map[reflect.Type]env.ParserFunc{
	reflect.TypeFor[bool](): func(text string) (any, error) {
		value, err := strconv.ParseBool(text)
		if err != nil {
			return nil, fmt.Errorf("%q is neither true nor false", text)
		}
		return value, nil
	},
	reflect.TypeFor[time.Duration](): func(text string) (any, error) {
		value, err := time.ParseDuration(text)
		if err != nil || value <= 0 {
			return nil, fmt.Errorf("%q isn't a time above zero, such as 200ms or 30s", text)
		}
		return value, nil
	},
}

// Count is a whole number above zero.
type Count int

const maxCount = 1 << 24

// UnmarshalText implements encoding.TextUnmarshaler.
func (c *Count) UnmarshalText(text []byte) error {
	n, err := strconv.Atoi(string(text))
	if err != nil || n < 1 || n > maxCount {
		return fmt.Errorf("%q isn't a whole number from 1 to %d", text, maxCount)
	}
	*c = Count(n)
	return nil
}

// Address is host:port.
type Address string

// UnmarshalText implements encoding.TextUnmarshaler.
func (a *Address) UnmarshalText(text []byte) error {
	_, port, err := net.SplitHostPort(string(text))
	if err == nil {
		_, err = strconv.ParseUint(port, 10, 16)
	}
	if err != nil {
		return fmt.Errorf("%q isn't host:port, such as 127.0.0.1:8080 or :8080", text)
	}
	*a = Address(text)
	return nil
}

// Loopback says whether only this host can reach the address.
func (a Address) Loopback() bool {
	host, _, _ := net.SplitHostPort(string(a))
	return host == "localhost" || net.ParseIP(host).IsLoopback()
}

// Tiers is a set of rungs, in the ladder's order.
type Tiers []api.Tier

// UnmarshalText implements encoding.TextUnmarshaler.
func (t *Tiers) UnmarshalText(text []byte) error {
	if strings.EqualFold(strings.TrimSpace(string(text)), "none") {
		*t = nil
		return nil
	}
	var named Tiers
	for name := range strings.SplitSeq(string(text), ",") {
		tier := api.Tier(strings.ToLower(strings.TrimSpace(name)))
		if !slices.Contains(api.Ladder(), tier) {
			return fmt.Errorf("%q isn't a rung; list some of wasm,gvisor,microvm, or say none", name)
		}
		named = append(named, tier)
	}
	*t = slices.DeleteFunc(api.Ladder(), func(tier api.Tier) bool { return !slices.Contains(named, tier) })
	return nil
}

// Hosts is a list of host names.
type Hosts []string

// UnmarshalText implements encoding.TextUnmarshaler.
func (h *Hosts) UnmarshalText(text []byte) error {
	for name := range strings.SplitSeq(string(text), ",") {
		if name = strings.TrimSpace(name); name == "" || strings.ContainsAny(name, ":/* ") {
			return fmt.Errorf("%q isn't a host's name; list names such as rung.internal, with no scheme, port or wildcard", name)
		}
		*h = append(*h, name)
	}
	return nil
}

// Zone is the kind of run that a node takes while zoning is on.
type Zone api.Zone

// UnmarshalText implements encoding.TextUnmarshaler.
func (z *Zone) UnmarshalText(text []byte) error {
	zone := api.Zone(strings.ToLower(strings.TrimSpace(string(text))))
	if zone != api.ZonePublic && zone != api.ZonePrivate {
		return fmt.Errorf("%q is neither public nor private", text)
	}
	*z = Zone(zone)
	return nil
}

// Password is any text that is, or may hold, a password. It prints as a placeholder, until converted to a string.
type Password string

func (Password) String() string { return "[secret]" }

// Secret is a key. It prints as a placeholder, until converted to a string.
type Secret string

// UnmarshalText implements encoding.TextUnmarshaler.
func (s *Secret) UnmarshalText(text []byte) error {
	key := strings.TrimSpace(string(text))
	if key == "" || strings.ContainsFunc(key, func(r rune) bool { return r <= ' ' || r > '~' }) {
		return errors.New("a key travels in a header, so it must be printable ASCII with no spaces")
	}
	*s = Secret(key)
	return nil
}

func (Secret) String() string { return "[secret]" }
