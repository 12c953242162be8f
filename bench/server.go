package main

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/rung/rung/api"
	"github.com/rung/rung/client"
	"github.com/rung/rung/internal/child"
)

// server is a running `rung serve`, with its own data folder, logging to a file as it would in service.
type server struct {
	*caller
	rung, dir          string
	env                []string
	cmd                *exec.Cmd
	ended              chan struct{}
	url, key, adminKey string
	admin              *client.Client
}

// notInherited keeps a benchmark out of its user's own cluster, and off stand-ins.
var notInherited = regexp.MustCompile(`^RUNG_(REDIS_|CLUSTER_|PEER_|ADVERTISE_|GVISOR_FOR_)`)

// serve starts a server with the given RUNG_TIERS, and any more settings. The caller stops it.
func (b *bench) serve(ctx context.Context, tiers string, more ...string) (*server, error) {
	if strings.Contains(tiers, string(api.Wasm)) {
		if err := b.chooseEngine(ctx); err != nil {
			return nil, err
		}
		more = append(more, b.engine.setting())
	}
	return b.launch(ctx, tiers, more...)
}

func (b *bench) launch(ctx context.Context, tiers string, more ...string) (*server, error) {
	dir, err := os.MkdirTemp(b.scratch, "data")
	if err != nil {
		return nil, err
	}
	s := &server{rung: b.rung, dir: dir, adminKey: rand.Text()}
	s.env = slices.Concat(slices.DeleteFunc(os.Environ(), notInherited.MatchString), more,
		[]string{"RUNG_DATA_DIR=" + dir, "RUNG_LISTEN=127.0.0.1:0", "RUNG_TIERS=" + tiers, "RUNG_ADMIN_KEY=" + s.adminKey})
	return s, s.start(ctx)
}

func (s *server) start(ctx context.Context) error {
	log, err := os.Create(filepath.Join(s.dir, "log"))
	if err != nil {
		return err
	}
	defer func() { _ = log.Close() }()
	cmd, ended := exec.Command(s.rung, "serve"), make(chan struct{})
	cmd.Env = s.env
	cmd.Stderr = log
	if err := child.Start(cmd); err != nil {
		return err
	}
	s.cmd, s.ended = cmd, ended
	go func() {
		_ = cmd.Wait()
		close(ended)
	}()
	for s.url = ""; s.url == "" && err == nil; s.url = s.read("url") {
		err = s.pause(ctx, 2*time.Millisecond)
	}
	if err == nil {
		s.key = s.read("default.key")
		s.caller = newCaller(s.url)
		s.admin, err = client.New(s.url, s.adminKey)
	}
	if err != nil {
		s.stop()
	}
	return err
}

func (s *server) read(name string) string {
	data, _ := os.ReadFile(filepath.Join(s.dir, name))
	return strings.TrimSpace(string(data))
}

// pause waits, unless the server or ctx ends.
func (s *server) pause(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-s.ended:
		log := s.read("log")
		return fmt.Errorf("the server ended: %s", log[max(0, len(log)-2000):])
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (s *server) stop() {
	_ = s.cmd.Process.Signal(syscall.SIGTERM)
	<-s.ended
}

func (s *server) pss() (int64, error) { return processes().pss(s.cmd.Process.Pid) }

// summing returns a function that runs a new variant of print(1+1) on a rung.
func (s *server) summing(l language, tier api.Tier) func() error {
	return func() error { return s.run(s.key, sum(l), tier) }
}

func (s *server) status(ctx context.Context, tier api.Tier) (api.TierStatus, error) {
	capacity, err := s.admin.Capacity(ctx)
	if err != nil {
		return api.TierStatus{}, err
	}
	return capacity.Nodes[0].Tiers[tier], nil
}

// stocked is how many sandboxes a Linux rung keeps when idle: Python, the data stack, Node and a shell.
const stocked = 4

// ready waits for a Linux rung to be prepared and to fill its pools.
func (s *server) ready(ctx context.Context, tier api.Tier) (api.TierStatus, error) {
	status, err := s.available(ctx, tier)
	if err != nil {
		return status, err
	}
	return status, s.settle(ctx, tier)
}

func (s *server) available(ctx context.Context, tier api.Tier) (api.TierStatus, error) {
	for {
		status, err := s.status(ctx, tier)
		switch {
		case err != nil || status.Available:
			return status, err
		case !strings.HasPrefix(status.Reason, "it is being set up"):
			return status, skipped(status.Reason)
		}
		if err := s.pause(ctx, 200*time.Millisecond); err != nil {
			return status, err
		}
	}
}

// settle waits until a rung's pools are stocked, and have stopped growing.
func (s *server) settle(ctx context.Context, tier api.Tier) error {
	const patience = 5 * time.Minute
	// quiet is longer than a refill takes.
	quiet := 400 * time.Millisecond
	if tier == api.MicroVM {
		quiet = time.Second
	}
	for before, start := -1, time.Now(); time.Since(start) < patience; {
		status, err := s.status(ctx, tier)
		if err != nil || status.Warm == before && status.Warm >= stocked {
			return err
		}
		before = status.Warm
		if err := s.pause(ctx, quiet); err != nil {
			return err
		}
	}
	return errors.New("the pools never filled; run `rung setup` with the same settings, and check RUNG_POOL_MB")
}
