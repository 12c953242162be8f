package tenants

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/rung/rung/api"
	"github.com/rung/rung/internal/hostpattern"
	"github.com/rung/rung/internal/pkgspec"
)

const (
	maxEntries = 1000
	nameRule   = "1 to 64 letters, digits, dots, dashes or underscores, starting with a letter or digit"
)

var (
	namePattern   = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._-]{0,63}$`)
	secretPattern = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]{0,127}$`)
)

// CheckRisk validates the factors that are set. An error names the field, after prefix.
func CheckRisk(prefix string, risk api.Risk) error {
	return cmp.Or(
		oneOf(prefix, "author", risk.Author, api.AuthorTrusted, api.AuthorReviewed, api.AuthorModel),
		oneOf(prefix, "reach", risk.Reach, api.ReachNone, api.ReachPublic, api.ReachPrivate, api.ReachSecrets),
		oneOf(prefix, "tenancy", risk.Tenancy, api.TenancySingle, api.TenancyMulti),
	)
}

// CheckOptions validates the fields that a request shares with a key's
// defaults. An error names the field, after prefix.
func CheckOptions(prefix string, o api.Defaults, ceilings api.Limits) error {
	if o.Image != "" && !namePattern.MatchString(o.Image) {
		return invalid(prefix+"image", "%.80q isn't an image's name; use one that `rung image list` shows", o.Image)
	}
	var hosts []string
	if o.Network != nil {
		hosts = o.Network.Allow
	}
	return cmp.Or(
		checkLimits(prefix, o.Limits, ceilings, "the tenant's ceiling"),
		checkList(prefix+"network.allow", hosts, checkHost),
		checkList(prefix+"secrets", o.Secrets, checkSecret),
		checkList(prefix+"packages", o.Packages, pkgspec.Check),
	)
}

func oneOf[T ~string](prefix, field string, value T, known ...T) error {
	if value == "" || slices.Contains(known, value) {
		return nil
	}
	return invalid(prefix+field, "%.80q is unknown; use one of %q", value, slices.Clone(known))
}

func checkList(field string, entries []string, check func(string) error) error {
	if len(entries) > maxEntries {
		return invalid(field, "has %d entries; send at most %d", len(entries), maxEntries)
	}
	for i, entry := range entries {
		if err := check(entry); err != nil {
			return invalid(fmt.Sprintf("%s[%d]", field, i), "%.80q isn't valid; %v", entry, err)
		}
	}
	return nil
}

func checkHost(entry string) error {
	_, err := hostpattern.Parse(entry)
	return err
}

func checkSecret(name string) error {
	if !secretPattern.MatchString(name) {
		return errors.New("a secret's name is 1 to 128 letters, digits or underscores, and doesn't start with a digit")
	}
	return nil
}

func checkScope(scope string) error {
	switch scope {
	case api.ScopeNetwork, api.ScopePrivate, api.ScopePackages, api.ScopeOverride, api.ScopeSecretPrefix + "*":
		return nil
	}
	if name, ok := strings.CutPrefix(scope, api.ScopeSecretPrefix); ok {
		return checkSecret(name)
	}
	return errors.New("the scopes are network, private, packages, override, secret:NAME and secret:*")
}

func invalid(field, format string, args ...any) error {
	return api.Errorf(api.CodeInvalidRequest, "%s: %s", field, fmt.Sprintf(format, args...))
}
