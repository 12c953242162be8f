package e2b

import (
	"fmt"
	"strings"
	"testing"

	"github.com/rung/rung/api"
)

func TestNetworkRulesBecomeAListOfHosts(t *testing.T) {
	defaults, all := &api.Network{Allow: []string{"default.invalid"}}, []string{everywhere}
	for _, c := range []struct {
		rules    networkRules
		offline  bool
		defaults *api.Network
		want     string
	}{
		{defaults: defaults, want: "<nil> <nil>"},
		{offline: true, defaults: defaults, want: "&{[]}"},
		{rules: networkRules{DenyOut: all}, defaults: defaults, want: "&{[]}"},
		{rules: networkRules{AllowOut: []string{"a.invalid", "192.0.2.1/32"}, DenyOut: all}, defaults: defaults, want: "&{[a.invalid 192.0.2.1]}"},
		{rules: networkRules{AllowOut: all}, defaults: defaults, want: "&{[default.invalid]}"},
		{rules: networkRules{AllowOut: all}, want: "&{[]}"},
		{rules: networkRules{DenyOut: []string{"192.0.2.1"}}, want: "<nil> <nil>"},
		{rules: networkRules{DenyOut: []string{"192.0.2.1"}}, defaults: defaults, want: "denying only some"},
		{rules: networkRules{AllowOut: []string{"192.0.2.0/31"}}, want: "ranges"},
		{rules: networkRules{Transforms: map[string]any{"a.invalid": nil}}, want: "network.rules"},
		{rules: networkRules{Public: true}, want: "ports"},
	} {
		if got := fmt.Sprintln(c.rules.allowed(c.offline, c.defaults)); !strings.Contains(got, c.want) {
			t.Errorf("%+v gave %s", c, got)
		}
	}
}
