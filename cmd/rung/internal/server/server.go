// Package server puts a node together from its parts, and takes it apart again.
package server

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"slices"
	"syscall"

	"github.com/rung/rung/api"
	"github.com/rung/rung/cmd/rung/internal/ladder"
	"github.com/rung/rung/cmd/rung/internal/settings"
	"github.com/rung/rung/gateway"
	"github.com/rung/rung/image"
)

// Node is one server.
type Node struct {
	Settings *settings.Server
	Version  string
	// Stdout gets the greeting, once the node answers.
	Stdout io.Writer
	Log    *slog.Logger

	// certificates is nil on a node that speaks plain HTTP.
	certificates gateway.Certificates
}

// undo holds what ends each part that was started.
type undo []func() error

func (u *undo) add(end func() error) { *u = append(*u, end) }

// run ends the parts, the last first, so that each outlives those that use it.
func (u *undo) run() (err error) {
	for _, end := range slices.Backward(*u) {
		err = errors.Join(err, end())
	}
	return err
}

// Serve answers requests until ctx ends. Then it lets those under way finish,
// pauses the sessions, leaves the cluster, and writes out the usage and audit records that are left.
func (n *Node) Serve(ctx context.Context) (err error) {
	// The folder, the port, the certificate and the store come first, so that their faults show before any download.
	unlock, err := n.Settings.DataDir.Lock()
	if err != nil {
		return err
	}
	defer unlock()
	listener, err := listen(n.Settings.Listen)
	if err != nil {
		return err
	}
	defer func() { _ = listener.Close() }()

	var parts undo
	defer func() { err = errors.Join(err, parts.run()) }()
	sv, keys, err := n.start(ctx, listener.Addr().String(), &parts)
	switch {
	case err == nil:
		return n.answer(ctx, sv, listener, keys)
	case ctx.Err() != nil:
		return nil
	}
	return err
}

func (n *Node) start(ctx context.Context, listening string, undo *undo) (sv service, k keys, err error) {
	if n.certificates, err = n.openTLS(undo); err != nil {
		return sv, k, err
	}
	st, err := n.openState(ctx, undo)
	if err != nil {
		return sv, k, err
	}
	st.listening = listening
	if st.vault, err = n.openVault(st.registry); err != nil {
		return sv, k, err
	}
	if st.proxy, err = n.openProxy(ctx, st.vault, listening, undo); err != nil {
		return sv, k, err
	}
	// The Linux rungs are set up behind, and a peer may spare them building the default image.
	images, started := image.Open(n.Settings.CacheDir, string(n.Settings.DataDir)), make(chan struct{})
	defer close(started)
	images.BeforeBuilding(func(ctx context.Context) {
		select {
		case <-started:
			sv.peers.FetchDefault(ctx)
		case <-ctx.Done():
		}
	})
	rungs, err := ladder.WithImages(n.Settings.Ladder, images, n.Log).Open(ctx, func(tier api.Tier, step string) {
		n.Log.Info("preparing", "tier", tier, "step", step)
	})
	if err != nil {
		return sv, k, err
	}
	undo.add(func() error { return ladder.Close(rungs) })
	if k, err = n.keys(ctx, st.registry); err == nil {
		sv, err = n.assemble(ctx, st, rungs, images, k, undo)
	}
	return sv, k, err
}

func (n *Node) answer(ctx context.Context, sv service, listener *net.TCPListener, keys keys) error {
	local, scheme := localAddress(listener.Addr().(*net.TCPAddr)), "http://"
	if n.certificates != nil {
		scheme = "https://"
	}
	withdraw, err := n.Settings.DataDir.Publish(scheme + local)
	if err != nil {
		return err
	}
	served := make(chan error, 1)
	go func() { served <- sv.front.Serve(listener) }()
	n.Log.Info("serving", "node", n.Settings.Node, "address", listener.Addr().String(), "version", n.Version, "data", string(n.Settings.DataDir))
	if !n.Settings.Listen.Loopback() && n.certificates == nil {
		n.Log.Warn("keys and programs cross the network in clear text, unless a TLS proxy is in front; or set RUNG_TLS_CERT_FILE and RUNG_TLS_KEY_FILE")
	}
	n.greet(local, keys)

	select {
	case err = <-served:
	case <-ctx.Done():
	}
	withdraw()
	n.Log.Info("draining; a second signal ends the server at once", "timeout", n.Settings.DrainTimeout.String())
	drain, cancel := context.WithTimeout(context.WithoutCancel(ctx), n.Settings.DrainTimeout)
	defer cancel()
	stopErr := sv.drain(drain)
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

// localAddress reaches a listener from its own host.
func localAddress(address *net.TCPAddr) string {
	if address.IP.IsUnspecified() {
		address = &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1), Port: address.Port}
	}
	return address.String()
}
