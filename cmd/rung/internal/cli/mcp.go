package cli

import (
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/rung/rung/client"
	"github.com/rung/rung/cmd/rung/internal/mcprelay"
)

func mcpCommand() *cobra.Command {
	cmd := leaf("mcp", "Serve MCP on stdin and stdout, for a desktop client or an editor", func(cmd *cobra.Command, _ []string) error {
		// A client that dies closes stdout too, and the sandbox must still be ended.
		signal.Ignore(syscall.SIGPIPE)
		// The server is found anew for each call: it may have been restarted, and another program may have its old port.
		relay := mcprelay.Relay{Version: version(), Call: func(body func(*client.Client) error) error {
			return calling(asTenant, func(_ *cobra.Command, c *client.Client, _ []string) error { return body(c) })(cmd, nil)
		}}
		return relay.Serve(cmd.Context(), cmd.InOrStdin(), cmd.OutOrStdout())
	})
	cmd.Long = `Serve MCP on stdin and stdout, for a desktop client or an editor.

The tools are those of a running server's /mcp: the local one, or the one that
RUNG_URL and RUNG_API_KEY name. The sandbox ends when stdin is closed.`
	return cmd
}
