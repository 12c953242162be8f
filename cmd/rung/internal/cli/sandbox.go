package cli

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"unicode/utf8"

	"github.com/spf13/pflag"

	"github.com/rung/rung/api"
)

// sandbox holds the flags that describe a run's sandbox, or a session's.
type sandbox struct {
	request     api.SessionRequest
	pin         api.Tier
	allow       []string
	env, sealed []string
}

func (s *sandbox) declare(flags *pflag.FlagSet) {
	r := &s.request
	flags.SortFlags = false
	flags.StringArrayVarP(&s.env, "env", "e", nil, "`NAME=VALUE`, or NAME to pass on its value here; repeat for more")
	flags.StringVarP((*string)(&s.pin), "tier", "t", "", "pin a rung: wasm, gvisor or microvm")
	flags.StringVar(&r.Image, "image", "", "the image to run in")
	flags.StringVar(&r.User, "user", "", "your name for the end user")
	reachFlags(flags, &s.allow, &r.Secrets, &r.Packages, "")
	flags.StringArrayVar(&s.sealed, "sealed", nil, "a token from rung secret seal: `NAME=TOKEN`, or NAME for that variable's value here; repeat for more")
	authorAndReachFlags(flags, &r.Risk.Author, &r.Risk.Reach)
	tenancyFlag(flags, &r.Risk.Tenancy)
	limitFlags(flags, &r.Limits, "limit on")
}

// reachFlags declares what a sandbox may ask for beyond its image. A list that isn't given stays nil.
func reachFlags(flags *pflag.FlagSet, allow, secrets, packages *[]string, when string) {
	flags.StringSliceVar(allow, "allow", nil, when+"a `HOST` that programs may reach: host, *.host or host:port; repeat for more")
	flags.StringSliceVar(secrets, "secret", nil, when+"the `NAME` of a stored secret that programs may use; repeat for more")
	// A comma can be part of a version.
	flags.StringArrayVar(packages, "package", nil, when+"a pip or npm `PACKAGE` to install first; repeat for more")
}

func network(allow []string) *api.Network {
	if allow == nil {
		return nil
	}
	return &api.Network{Allow: allow}
}

// load completes the request.
func (s *sandbox) load() error {
	var envErr, sealedErr error
	s.request.Network = network(s.allow)
	s.request.Env, envErr = variables("--env", s.env)
	s.request.SealedSecrets, sealedErr = variables("--sealed", s.sealed)
	return errors.Join(envErr, sealedErr)
}

// variables reads NAME=VALUE, or NAME for its value here. Its errors quote no more than a name's worth.
func variables(flag string, pairs []string) (map[string]string, error) {
	values := map[string]string{}
	for _, pair := range pairs {
		name, value, given := strings.Cut(pair, "=")
		if !given {
			if value, given = os.LookupEnv(name); !given {
				return nil, fmt.Errorf("%s: %.32s isn't set here; write NAME=VALUE", flag, name)
			}
		}
		if !utf8.ValidString(name) || !utf8.ValidString(value) {
			return nil, fmt.Errorf("%s: a variable isn't UTF-8; send such bytes as a file", flag)
		}
		values[name] = value
	}
	return values, nil
}
