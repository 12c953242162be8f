package soak

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/rung/rung/api"
	"github.com/rung/rung/client"
	"github.com/rung/rung/internal/servertest"
)

// steps runs each until one fails.
func steps(all ...func() error) error {
	for _, step := range all {
		if err := step(); err != nil {
			return err
		}
	}
	return nil
}

func (j *job) onSession(request func(context.Context, *client.Client) error) error {
	return j.send(&call{inSession: true}, j.key, request)
}

// open makes a session whose variable kept holds the marker. It gives the session even with an error, if there is one.
func (j *job) open() (made *api.Session, err error) {
	err = j.onSession(func(ctx context.Context, c *client.Client) (err error) {
		made, err = c.CreateSession(ctx, api.SessionRequest{Limits: j.limits(api.Limits{})}, client.Pin(j.tier))
		return err
	})
	if err != nil {
		return nil, err
	}
	return made, j.cell(made.ID, "kept = '"+j.marker+"'", want{})
}

func (j *job) cell(session, code string, w want) error {
	return j.run(order{request: api.RunRequest{Session: session, Code: code}, streamed: j.random.IntN(2) == 0, want: w})
}

func (j *job) pause(session string) error {
	return j.onSession(func(ctx context.Context, c *client.Client) error {
		paused, err := c.Pause(ctx, session)
		if err == nil && paused.State != api.SessionPaused {
			return api.Errorf("wrong answer", "after a pause the session is %s", paused.State)
		}
		return err
	})
}

func (j *job) end(session string) error {
	err := j.onSession(func(ctx context.Context, c *client.Client) error { return c.EndSession(ctx, session) })
	if err == nil {
		j.record.ended.Store(session, true)
	}
	return err
}

// converse takes a session through an upload, a pause, a fork and a download. One that fails is left for sweep.
func (j *job) converse() error {
	parent, err := j.open()
	if err != nil {
		return err
	}
	content, fork := strings.Repeat(j.marker, 100), ""
	middle := []func() error{
		func() error { return j.pause(parent.ID) },
		func() error {
			return j.onSession(func(ctx context.Context, c *client.Client) error {
				forks, err := c.Fork(ctx, parent.ID, 1)
				if err == nil {
					fork = forks[0].ID
				}
				return err
			})
		},
	}
	// So a paused session is forked at times, and a running one at others.
	first := j.random.IntN(2)
	return steps(
		func() error {
			return j.onSession(func(ctx context.Context, c *client.Client) error {
				_, err := c.Upload(ctx, parent.ID, "in", strings.NewReader(content), int64(len(content)))
				return err
			})
		},
		middle[first], middle[1-first],
		func() error {
			return j.cell(fork, "kept += ' fork'\nwith open('out', 'w') as f: f.write(open('in').read() + kept)",
				want{files: map[string]string{"out": content + j.marker + " fork"}})
		},
		func() error { return j.download(fork, "out", content+j.marker+" fork") },
		func() error { return j.end(fork) },
		func() error {
			return j.cell(parent.ID, "import os\nprint(kept, os.listdir())", want{stdout: j.marker + " ['in']\n"})
		},
		func() error { return j.end(parent.ID) },
	)
}

func (j *job) download(session, path, content string) error {
	var got []byte
	err := j.send(&call{inSession: true, download: true}, j.key, func(ctx context.Context, c *client.Client) error {
		body, err := c.Download(ctx, session, path)
		if err != nil {
			return err
		}
		got, err = io.ReadAll(body)
		return errors.Join(err, body.Close())
	})
	if err == nil && string(got) != content {
		return fmt.Errorf("the download is %.200q, of %d bytes", got, len(got))
	}
	return err
}

// sweep ends the sessions and the tenants of the jobs that were cut short. None that was ended may be among them.
func (s *soak) sweep() {
	ctx, admin := s.t.Context(), s.steady.life.Load().Admin
	servertest.Await(s.t, "no session or passing tenant is left", func() bool {
		list, listErr := admin.AllSessions(ctx)
		tenants, err := admin.Tenants(ctx)
		if err = errors.Join(err, listErr); err != nil {
			s.progress("waiting: " + err.Error()) // A busy host can outlast the server's wait for Redis.
			return false
		}
		left := len(list.Sessions) + len(list.Unreachable)
		for _, session := range list.Sessions {
			if _, ended := s.record.ended.Load(session.ID); ended {
				s.t.Errorf("%s is back after it was ended", session.ID)
			}
			_ = admin.EndAnySession(ctx, session.ID) // The next list tells.
		}
		for _, tenant := range tenants {
			if anyMarker.MatchString(tenant.Name) {
				left++
				_ = admin.DeleteTenant(ctx, tenant.Name)
			}
		}
		return left == 0
	})
}
