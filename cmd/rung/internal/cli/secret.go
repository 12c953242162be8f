package cli

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/rung/rung/api"
	"github.com/rung/rung/client"
	"github.com/rung/rung/cmd/rung/internal/termtext"
	"github.com/rung/rung/tenants"
)

// maxValueBytes is far above the server's own limit.
const maxValueBytes = 1 << 20

func secretCommand() *cobra.Command {
	return group("secret", "Manage secrets, which programs use and can't read",
		setSecretCommand(),
		withJSON(leaf("list [TENANT]", "List a tenant's secrets, without their values", calling(asAdmin, listSecrets))),
		removeSecretCommand(), sealCommand(),
	)
}

// takingValue makes a command refuse, without repeating it, an argument that
// may be the value: other users and the shell's history see arguments.
func takingValue(cmd *cobra.Command, names int, hosts *[]string) *cobra.Command {
	usual := cmd.Args
	cmd.Args = func(cmd *cobra.Command, args []string) error {
		if len(args) > names || strings.Contains(optional(args, 0), "=") {
			return misused(cmd, errors.New("the value is never an argument; pipe it in, or type it when asked"))
		}
		return usual(cmd, args)
	}
	cmd.Flags().StringSliceVar(hosts, "host", nil, "a `HOST` that is sent the value: host, *.host or host:port; repeat for more")
	_ = cmd.MarkFlagRequired("host")
	return withJSON(cmd)
}

// readValue asks a terminal for a line, which it doesn't show. It reads anything else to its end.
func readValue(cmd *cobra.Command) (string, error) {
	in := io.LimitReader(cmd.InOrStdin(), maxValueBytes)
	read := func() ([]byte, error) { return io.ReadAll(in) }
	if terminal, ok := cmd.InOrStdin().(*os.File); ok && termtext.IsTerminal(terminal) {
		show, err := termtext.Hide(terminal)
		if err != nil {
			return "", err
		}
		defer show()
		_, _ = fmt.Fprint(cmd.ErrOrStderr(), "Value (not shown): ")
		defer func() { _, _ = fmt.Fprintln(cmd.ErrOrStderr()) }()
		read = func() ([]byte, error) { return bufio.NewReader(in).ReadBytes('\n') }
	}
	data, err := untilSignal(cmd, read)
	if err != nil && !errors.Is(err, io.EOF) {
		return "", err
	}
	return strings.TrimRight(string(data), "\r\n"), nil
}

func setSecretCommand() *cobra.Command {
	var request api.SecretRequest
	var tenant string
	cmd := leaf("set NAME", "Store a secret, whose value comes from stdin", calling(asAdmin, func(cmd *cobra.Command, c *client.Client, args []string) (err error) {
		if request.Value, err = readValue(cmd); err != nil {
			return err
		}
		secret, err := c.PutSecret(cmd.Context(), tenant, args[0], request)
		if err != nil {
			return err
		}
		return show(cmd, secret, secretRows(*secret))
	}))
	cmd.Example = `  rung secret set API_TOKEN --host api.example.com < token.txt`
	cmd.Flags().StringVar(&tenant, "tenant", tenants.DefaultTenant, "the tenant that gets it")
	return takingValue(cmd, 1, &request.Hosts)
}

func listSecrets(cmd *cobra.Command, c *client.Client, args []string) error {
	secrets, err := c.Secrets(cmd.Context(), tenantOrDefault(args))
	if err != nil {
		return err
	}
	return show(cmd, api.SecretList{Secrets: secrets}, secretRows(secrets...))
}

func secretRows(all ...api.Secret) [][]string {
	rows := [][]string{{"NAME", "UPDATED", "HOSTS"}}
	for _, secret := range all {
		rows = append(rows, []string{secret.Name, when(secret.UpdatedAt), list(secret.Hosts)})
	}
	return rows
}

func removeSecretCommand() *cobra.Command {
	var tenant string
	cmd := leaf("rm NAME", "Delete a secret, from live sessions too", calling(asAdmin, func(cmd *cobra.Command, c *client.Client, args []string) error {
		err := c.DeleteSecret(cmd.Context(), tenant, args[0])
		if err == nil {
			note(cmd, "deleted the secret %s of the tenant %s", args[0], tenant)
		}
		return err
	}))
	cmd.Flags().StringVar(&tenant, "tenant", tenants.DefaultTenant, "the tenant that has it")
	return cmd
}

func sealCommand() *cobra.Command {
	var request api.SealRequest
	var tenant, expires string
	forAnother := func(*cobra.Command) bool { return tenant != "" }
	cmd := leaf("seal", "Print a token for a value from stdin, which Rung doesn't store", callingEither(forAnother, func(cmd *cobra.Command, c *client.Client, _ []string) (err error) {
		if request.ExpiresAt, err = moment("--expires", expires, hence); err != nil {
			return err
		}
		if request.Value, err = readValue(cmd); err != nil {
			return err
		}
		var sealed *api.SealedSecret
		if tenant == "" {
			sealed, err = c.Seal(cmd.Context(), request)
		} else {
			sealed, err = c.SealFor(cmd.Context(), tenant, request)
		}
		if err != nil {
			return err
		}
		note(cmd, "the token works until %s; pass it with --sealed", when(sealed.ExpiresAt))
		return show(cmd, sealed, [][]string{{sealed.Token}})
	}))
	cmd.Flags().StringVar(&tenant, "tenant", "", "seal for this tenant, with the admin key (default: the API key's own)")
	cmd.Flags().StringVar(&expires, "expires", "", "when the token ends: a duration such as 24h, or a time (default: in an hour)")
	return takingValue(cmd, 0, &request.Hosts)
}
