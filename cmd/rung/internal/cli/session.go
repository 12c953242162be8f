package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/rung/rung/api"
	"github.com/rung/rung/client"
)

func sessionCommand() *cobra.Command {
	return group("session", "Manage sandboxes that keep their state",
		createSessionCommand(), listSessionsCommand(), updateSessionCommand(), forkCommand(),
		onSession("get ID", "Show a session", (*client.Client).Session),
		onSession("interrupt ID", "Stop its running cells, and keep its state", (*client.Client).Interrupt),
		onSession("pause ID", "Write its state to disk, and free its memory", (*client.Client).Pause),
		onSession("resume ID", "Start a paused session ahead of its next use", (*client.Client).Resume),
		withAdmin(withUser(leaf("rm ID...", "End sessions, and remove their files", callingEither(isAdmin, endSessions))), "end any tenant's"),
	)
}

// withUser gives a command the flag --user, which forUser reads.
func withUser(cmd *cobra.Command) *cobra.Command {
	cmd.Flags().String("user", "", "act for this end user, to whom other users' sessions are closed")
	return cmd
}

func forUser(cmd *cobra.Command) client.RunOption {
	user, _ := cmd.Flags().GetString("user")
	return client.User(user)
}

// withAdmin gives a command the flag --admin, which isAdmin reads.
func withAdmin(cmd *cobra.Command, does string) *cobra.Command {
	cmd.Flags().Bool("admin", false, "use the admin key, to "+does)
	cmd.MarkFlagsMutuallyExclusive("admin", "user")
	return cmd
}

func isAdmin(cmd *cobra.Command) bool {
	on, _ := cmd.Flags().GetBool("admin")
	return on
}

func lifetimeFlags(flags *pflag.FlagSet, l *api.Lifetimes) {
	flags.Var((*milliseconds)(&l.PauseAfterMS), "pause-after", "how long it may go unused before it is paused")
	flags.Var((*milliseconds)(&l.IdleTimeoutMS), "idle-timeout", "how long it may go unused before it ends")
	flags.Var((*milliseconds)(&l.LifetimeMS), "lifetime", "how long from now it ends, used or not")
}

func createSessionCommand() *cobra.Command {
	var s sandbox
	cmd := leaf("create", "Start a session, and print its id", calling(asTenant, func(cmd *cobra.Command, c *client.Client, _ []string) error {
		if err := s.load(); err != nil {
			return err
		}
		session, err := c.CreateSession(cmd.Context(), s.request, client.Pin(s.pin))
		if err != nil {
			return err
		}
		note(cmd, "started a session on %s; `rung run --session ID` runs in it", session.Tier)
		return show(cmd, session, [][]string{{session.ID}})
	}))
	s.declare(cmd.Flags())
	lifetimeFlags(cmd.Flags(), &s.request.Lifetimes)
	return withJSON(cmd)
}

type sessionCall func(c *client.Client, ctx context.Context, id string, options ...client.RunOption) (*api.Session, error)

// onSession is a command that makes one call, and shows the session afterwards.
func onSession(use, short string, call sessionCall) *cobra.Command {
	return withJSON(withUser(leaf(use, short, calling(asTenant, func(cmd *cobra.Command, c *client.Client, args []string) error {
		session, err := call(c, cmd.Context(), args[0], forUser(cmd))
		if err != nil {
			return err
		}
		return show(cmd, session, sessionRows(*session))
	}))))
}

func updateSessionCommand() *cobra.Command {
	var lifetimes api.Lifetimes
	cmd := onSession("update ID", "Change the lifetimes that the flags name",
		func(c *client.Client, ctx context.Context, id string, options ...client.RunOption) (*api.Session, error) {
			return c.UpdateSession(ctx, id, lifetimes, options...)
		})
	lifetimeFlags(cmd.Flags(), &lifetimes)
	return cmd
}

func listSessionsCommand() *cobra.Command {
	cmd := leaf("list", "List the sessions, oldest first", callingEither(isAdmin, func(cmd *cobra.Command, c *client.Client, _ []string) (err error) {
		var list *api.SessionList
		if isAdmin(cmd) {
			list, err = c.AllSessions(cmd.Context())
		} else {
			list, err = c.Sessions(cmd.Context(), forUser(cmd))
		}
		if err != nil {
			return err
		}
		for _, node := range list.Unreachable {
			note(cmd, "the node %s didn't answer, so its sessions are missing", node)
		}
		return show(cmd, list, sessionRows(list.Sessions...))
	}))
	return withAdmin(withJSON(withUser(cmd)), "list every tenant's")
}

func forkCommand() *cobra.Command {
	var count int
	cmd := leaf("fork ID", "Make independent copies of a session, and print their ids", calling(asTenant, func(cmd *cobra.Command, c *client.Client, args []string) error {
		if count < 1 {
			return misused(cmd, errors.New("--count must be at least 1"))
		}
		forks, err := c.Fork(cmd.Context(), args[0], count, forUser(cmd))
		if err != nil {
			return err
		}
		var rows [][]string
		for _, fork := range forks {
			rows = append(rows, []string{fork.ID})
		}
		return show(cmd, api.SessionList{Sessions: forks}, rows)
	}))
	cmd.Flags().IntVarP(&count, "count", "n", 1, "how many copies")
	return withJSON(withUser(cmd))
}

// endSessions goes on after one that is refused, as rm does.
func endSessions(cmd *cobra.Command, c *client.Client, ids []string) (failed error) {
	for _, id := range ids {
		var err error
		if isAdmin(cmd) {
			err = c.EndAnySession(cmd.Context(), id)
		} else {
			err = c.EndSession(cmd.Context(), id, forUser(cmd))
		}
		if failed = errors.Join(failed, err); err == nil {
			note(cmd, "ended %s", id)
		} else if api.CodeOf(err) == "" {
			break
		}
	}
	return failed
}

func sessionRows(all ...api.Session) [][]string {
	rows := [][]string{{"ID", "TENANT", "USER", "RUNG", "NODE", "STATE", "MEMORY", "LAST USED", "ENDS"}}
	for _, s := range all {
		state, ends := string(s.State), s.LastUsedAt.Add(time.Duration(s.IdleTimeoutMS)*time.Millisecond)
		if s.Busy {
			state = "busy"
		}
		if s.ExpiresAt.Before(ends) {
			ends = s.ExpiresAt
		}
		rows = append(rows, []string{
			s.ID, s.Tenant, cmp.Or(s.User, "-"), string(s.Tier), s.Route.Node, state,
			fmt.Sprint(s.Limits.MemoryMB, " MiB"), when(s.LastUsedAt), when(ends),
		})
	}
	return rows
}
