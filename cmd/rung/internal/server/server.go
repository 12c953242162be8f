// Package server puts a node together from its parts, and takes it apart again.
package server

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"syscall"

	"github.com/rung/rung/api"
	"github.com/rung/rung/cmd/rung/internal/ladder"
	"github.com/rung/rung/cmd/rung/internal/settings"
	"github.com/rung/rung/dispatch"
	"github.com/rung/rung/gateway"
	"github.com/rung/rung/image"
	"github.com/rung/rung/store"
	"github.com/rung/rung/tenants"
)

// Node is one server.
type Node struct {
	Settings *settings.Server
	Version  string
	// Stdout gets the greeting, once the node answers.
	Stdout io.Writer
	Log    *slog.Logger
}

// Serve answers requests until ctx ends, and then lets those under way finish.
func (n *Node) Serve(ctx context.Context) (err error) {
	s := n.Settings
	// The folder and the port come first, so that a clash shows before any download.
	unlock, err := s.DataDir.Lock()
	if err != nil {
		return err
	}
	defer unlock()
	listener, err := listen(s.Listen)
	if err != nil {
		return err
	}
	defer func() { _ = listener.Close() }()

	db, err := store.Open(s.DataDir.StorePath())
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, db.Close()) }()
	registry, err := tenants.New(db)
	if err != nil {
		return err
	}
	rungs, err := ladder.New(s.Ladder, n.Log).Open(ctx, func(tier api.Tier, step string) {
		n.Log.Info("preparing", "tier", tier, "step", step)
	})
	if err != nil {
		if ctx.Err() != nil {
			return nil
		}
		return err
	}
	defer func() { err = errors.Join(err, ladder.Close(rungs)) }()

	keys, err := n.keys(ctx, registry)
	if err != nil {
		return err
	}
	front := gateway.New(gateway.Options{
		Dispatcher: dispatch.New(dispatch.Options{
			Node: s.Node, Tiers: rungs, GVisorForMicroVM: s.GVisorForMicroVM, WasmBudget: s.WasmBudget,
			Languages: image.Open(s.CacheDir, string(s.DataDir)).Languages, Log: n.Log,
		}),
		Tenants: registry, AdminKey: keys.admin, Version: n.Version, MaxBodyBytes: int64(s.MaxBodyMB) << 20, Log: n.Log,
	})
	return n.answer(ctx, front, listener, keys)
}

func (n *Node) answer(ctx context.Context, front *gateway.Server, listener *net.TCPListener, keys keys) error {
	url := localURL(listener.Addr().(*net.TCPAddr))
	withdraw, err := n.Settings.DataDir.Publish(url)
	if err != nil {
		return err
	}
	served := make(chan error, 1)
	go func() { served <- front.Serve(listener) }()
	n.Log.Info("serving", "address", listener.Addr().String(), "version", n.Version, "data", string(n.Settings.DataDir))
	if !n.Settings.Listen.Loopback() {
		n.Log.Warn("keys and programs cross the network in clear text, unless a TLS proxy is in front")
	}
	n.greet(url, keys)

	select {
	case err = <-served:
	case <-ctx.Done():
	}
	withdraw()
	n.Log.Info("draining; a second signal ends the server at once", "timeout", n.Settings.DrainTimeout.String())
	drain, cancel := context.WithTimeout(context.WithoutCancel(ctx), n.Settings.DrainTimeout)
	defer cancel()
	stopErr := front.Shutdown(drain)
	if drain.Err() != nil {
		n.Log.Warn("cancelled the runs that outlasted RUNG_DRAIN_TIMEOUT")
		return err
	}
	return errors.Join(err, stopErr)
}

func listen(address settings.Address) (*net.TCPListener, error) {
	listener, err := net.Listen("tcp", string(address))
	switch {
	case errors.Is(err, syscall.EADDRINUSE):
		return nil, fmt.Errorf("another program is listening on %s; stop it, or set RUNG_LISTEN to a free port (port 0 picks one)", address)
	case err != nil:
		return nil, fmt.Errorf("RUNG_LISTEN: %w; name one of this host's addresses, and a port above 1023", err)
	}
	return listener.(*net.TCPListener), nil
}

// localURL reaches a listener from its own host.
func localURL(address *net.TCPAddr) string {
	if address.IP.IsUnspecified() {
		address = &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1), Port: address.Port}
	}
	return "http://" + address.String()
}
