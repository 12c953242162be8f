package server

import (
	"context"
	"crypto/x509"
	"sync"

	"github.com/rung/rung/cmd/rung/internal/keypair"
	"github.com/rung/rung/gateway"
)

// openTLS gives nil on a node that speaks plain HTTP. It follows renewals until undo has run.
func (n *Node) openTLS(undo *undo) (gateway.Certificates, error) {
	s := n.Settings
	if s.TLSCertFile == "" {
		return nil, nil
	}
	files, err := keypair.Open(s.TLSCertFile, s.TLSKeyFile)
	if err == nil {
		err = s.DataDir.PublishCertificates(files.Current().Leaf)
	}
	if err != nil {
		return nil, err
	}
	ctx, stop := context.WithCancel(context.Background())
	var follower sync.WaitGroup
	follower.Go(func() {
		files.Follow(ctx, n.Log, func(next *x509.Certificate) {
			// A handshake that is under way still shows the old one.
			if err := s.DataDir.PublishCertificates(next, files.Current().Leaf); err != nil {
				n.Log.Error("the CLI on this host won't know the renewed certificate", "error", err)
			}
		})
	})
	undo.add(func() error {
		stop()
		follower.Wait()
		return nil
	})
	return files, nil
}
