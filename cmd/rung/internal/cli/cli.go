// Package cli holds the commands of rung.
package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"runtime"
	"runtime/debug"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/rung/rung/cmd/rung/internal/termtext"
)

const (
	exitFailed = 1
	// exitNotRun tells Rung's own failure in `rung run` from the program's, as env and timeout do.
	exitNotRun      = 125
	exitInterrupted = 130
)

// exitCode ends a command that has already said all there is to say.
type exitCode int

func (e exitCode) Error() string { return fmt.Sprint("exit code ", int(e)) }

// Main runs the command that args name, and returns its exit code. The first
// SIGINT or SIGTERM asks the command to finish, and a second ends the process.
func Main(args []string) int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop)

	run := runCommand()
	root := group("rung", "Run a model's code on the lowest rung of isolation that holds its risk",
		serveCommand(), setupCommand(), doctorCommand(), run, batchCommand(), explainCommand(), sessionCommand(), fileCommand(),
		tenantCommand(), keyCommand(), secretCommand(), imageCommand(), capacityCommand(), usageCommand(), auditCommand(),
		zoningCommand(), exportCommand(), importCommand(), backupCommand(), mcpCommand(), versionCommand())
	root.Version, root.SilenceErrors, root.SilenceUsage = version(), true, true
	root.SetFlagErrorFunc(misused)
	root.SetArgs(args)

	cmd, err := root.ExecuteContextC(ctx)
	if err == nil {
		return 0
	}
	if code, ok := errors.AsType[exitCode](err); ok {
		return int(code)
	}
	if ctx.Err() != nil && errors.Is(err, context.Cause(ctx)) || errors.Is(err, context.Canceled) {
		note(cmd, "interrupted")
		return exitInterrupted
	}
	_, _ = fmt.Fprintln(cmd.ErrOrStderr(), "rung:", termtext.Lines(err.Error()))
	if cmd == run {
		return exitNotRun
	}
	return exitFailed
}

// group is a command that only holds others. Cobra's own would answer a
// misspelt one with its help and exit code 0.
func group(name, short string, commands ...*cobra.Command) *cobra.Command {
	cmd := &cobra.Command{
		Use: name, Short: short, Args: cobra.ArbitraryArgs, SuggestionsMinimumDistance: 2,
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) == 0 {
				return cmd.Help()
			}
			err := fmt.Errorf("there is no command %q", args[0])
			if near := cmd.SuggestionsFor(args[0]); len(near) > 0 {
				err = fmt.Errorf("%w (is it %s?)", err, strings.Join(near, " or "))
			}
			return misused(cmd, err)
		},
	}
	cmd.AddCommand(commands...)
	return cmd
}

// leaf is a command whose Use line names its arguments: NAME, [NAME] if optional, and ... for more.
func leaf(use, short string, run func(cmd *cobra.Command, args []string) error) *cobra.Command {
	words := strings.Fields(use)[1:]
	least := len(words) - strings.Count(use, "[")
	return &cobra.Command{
		Use: use, Short: short, RunE: run,
		Args: func(cmd *cobra.Command, args []string) error {
			switch {
			case len(args) < least:
				return misused(cmd, fmt.Errorf("%s is missing", words[len(args)]))
			case len(args) > len(words) && !strings.Contains(use, "..."):
				return misused(cmd, fmt.Errorf("%q is one argument too many", args[len(words)]))
			}
			return nil
		},
	}
}

func misused(cmd *cobra.Command, err error) error {
	return fmt.Errorf("%w; see `%s --help`", err, cmd.CommandPath())
}

func versionCommand() *cobra.Command {
	return leaf("version", "Print the version", func(cmd *cobra.Command, _ []string) error {
		_, err := fmt.Fprintf(cmd.OutOrStdout(), "rung %s %s %s/%s\n", version(), runtime.Version(), runtime.GOOS, runtime.GOARCH)
		return err
	})
}

// release is set by `make dist` when it is given a version.
var release string

func version() string {
	if release != "" {
		return release
	}
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		return info.Main.Version
	}
	return "(devel)"
}
