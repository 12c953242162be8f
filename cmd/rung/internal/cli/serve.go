package cli

import (
	"fmt"
	"log/slog"
	"strings"

	"github.com/spf13/cobra"

	"github.com/rung/rung/api"
	"github.com/rung/rung/cmd/rung/internal/ladder"
	"github.com/rung/rung/cmd/rung/internal/server"
	"github.com/rung/rung/cmd/rung/internal/settings"
	"github.com/rung/rung/cmd/rung/internal/termtext"
	"github.com/rung/rung/internal/confine"
)

// onHost gives the server's settings to a command that works on this host.
func onHost(body func(cmd *cobra.Command, s *settings.Server, args []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		s, err := settings.LoadServer()
		if err != nil {
			return err
		}
		settings.HideSecrets()
		if unknown := settings.Unknown(); len(unknown) > 0 {
			logger(cmd, s).Warn("these variables aren't settings of Rung; docs/cli.md lists those", "variables", list(unknown))
		}
		return body(cmd, s, args)
	}
}

func logger(cmd *cobra.Command, s *settings.Server) *slog.Logger {
	options := &slog.HandlerOptions{Level: s.LogLevel}
	if s.LogJSON {
		return slog.New(slog.NewJSONHandler(cmd.ErrOrStderr(), options))
	}
	return slog.New(slog.NewTextHandler(cmd.ErrOrStderr(), options))
}

func serveCommand() *cobra.Command {
	cmd := leaf("serve", "Serve the API", onHost(func(cmd *cobra.Command, s *settings.Server, _ []string) error {
		node := server.Node{Settings: s, Version: version(), Stdout: cmd.OutOrStdout(), Log: logger(cmd, s)}
		if confine.Shortfall != "" {
			node.Log.Warn(confine.Shortfall)
		}
		return node.Serve(cmd.Context())
	}))
	cmd.Long = `Serve the API, as soon as Wasm is ready. The other rungs are prepared behind it.

Settings are environment variables, all listed in docs/cli.md. The main ones are
RUNG_LISTEN, RUNG_DATA_DIR, RUNG_CACHE_DIR and RUNG_TIERS.`
	return cmd
}

func setupCommand() *cobra.Command {
	return leaf("setup", "Prepare every rung that this host can run", onHost(func(cmd *cobra.Command, s *settings.Server, _ []string) error {
		return ladder.New(s.Ladder, logger(cmd, s)).Setup(cmd.Context(), func(tier api.Tier, step string) {
			for line := range strings.SplitSeq(step, "\n") {
				_, _ = fmt.Fprintf(cmd.OutOrStdout(), "%s: %s\n", tier, termtext.Line(line))
			}
		})
	}))
}
