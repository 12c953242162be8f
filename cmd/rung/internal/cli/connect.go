package cli

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"strings"

	"github.com/spf13/cobra"

	"github.com/rung/rung/api"
	"github.com/rung/rung/client"
	"github.com/rung/rung/cmd/rung/internal/datadir"
	"github.com/rung/rung/cmd/rung/internal/settings"
)

// role is which key a command calls with.
type role int

const (
	asTenant role = iota
	asAdmin
)

// remote is the body of a command that calls a server.
type remote func(cmd *cobra.Command, c *client.Client, args []string) error

// calling connects a command to the server, and says which setting to look at if that fails.
func calling(as role, body remote) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		s, err := settings.LoadClient()
		if err != nil {
			return err
		}
		c, keySource, err := connect(s, as)
		if err != nil {
			return err
		}
		defer c.Close()
		err = body(cmd, c, args)
		if failed, ok := errors.AsType[*net.OpError](err); ok && failed.Op == "dial" {
			return fmt.Errorf("%w; check RUNG_URL, and that the server is running", err)
		}
		if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
			return fmt.Errorf("%w; RUNG_URL must have a name from the certificate, and a private authority goes in RUNG_CA_FILE", err)
		}
		if api.CodeOf(err) == api.CodeUnauthorized {
			return fmt.Errorf("%w (the key came from %s)", err, keySource)
		}
		return err
	}
}

// callingEither is calling, as the admin if the command's flags say so.
func callingEither(admin func(*cobra.Command) bool, body remote) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		if admin(cmd) {
			return calling(asAdmin, body)(cmd, args)
		}
		return calling(asTenant, body)(cmd, args)
	}
}

// connect finds the server and the key. A key from the data folder goes only to
// the live server of that folder, and never through a proxy.
func connect(s *settings.Client, as role) (c *client.Client, keySource string, err error) {
	key, variable, file := string(s.APIKey), "RUNG_API_KEY", s.DataDir.DefaultKey()
	if as == asAdmin {
		key, variable, file = string(s.AdminKey), "RUNG_ADMIN_KEY", s.DataDir.AdminKey()
	}
	local, err := "", datadir.ErrNoServer
	if s.DataDir != "" {
		local, err = s.DataDir.URL()
	}
	if err != nil && s.URL == "" && settings.OfService() {
		return nil, "", fmt.Errorf("only root can read the keys of rung.service; use sudo, or set RUNG_URL and %s", variable)
	}
	if err != nil && s.URL == "" {
		return nil, "", fmt.Errorf("%w (looked in %s); start one with `rung serve`, or set RUNG_URL and %s", err, s.DataDir, variable)
	}
	url := cmp.Or(s.URL, local)
	isLocal := local != "" && strings.TrimRight(url, "/") == local

	keySource = variable
	if key == "" {
		if !isLocal {
			return nil, "", fmt.Errorf("set %s: RUNG_URL isn't the local server's URL, so it gets no key from the data folder", variable)
		}
		if key, err = file.Read(); err != nil {
			return nil, "", fmt.Errorf("set %s: %w", variable, err)
		}
		keySource = fmt.Sprintf("%s; set %s to use another", file, variable)
	}
	var options []client.Option
	if isLocal {
		options = append(options, client.WithTransport(localTransport(s.DataDir)))
	} else if s.CAFile != "" {
		transport, err := trustingTransport(s.CAFile)
		if err != nil {
			return nil, "", err
		}
		options = append(options, client.WithTransport(transport))
	}
	if c, err = client.New(url, key, options...); err != nil {
		return nil, "", fmt.Errorf("RUNG_URL or %s: %w", variable, err)
	}
	return c, keySource, nil
}
