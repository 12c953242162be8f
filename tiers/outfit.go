package tiers

import (
	"context"
	"io"
	"net"
)

// Outfitter is a Linux sandbox that can be given a way out, and packages. Every
// Box is one, and so is every Sandbox of a Keeper.
type Outfitter interface {
	// Wire gives the sandbox's programs a proxy. Call it before the first
	// program, and again after each Resume, which cuts their connections.
	Wire(ctx context.Context, wiring Wiring) error
	// Mount unpacks a layer of packages where programs find them, and can't
	// change them. Call it at most once, before the first program.
	Mount(ctx context.Context, layer Layer) error
}

// Wiring is a sandbox's way out.
type Wiring struct {
	// Serve is called, in a goroutine of its own, for each connection that a
	// program makes to its proxy. It closes conn, which has CloseWrite too.
	Serve func(conn net.Conn)
	// CA is a certificate in PEM for programs to trust besides the image's, or empty.
	CA []byte
	// Env is set for every program, besides the variables that name the proxy and the CA.
	Env map[string]string
}

// Layer is a set of installed packages.
type Layer struct {
	// Tar holds only folders, regular files and relative links, under python/, node_modules/ and bin/.
	Tar io.Reader
	// Bytes is the room that they take once unpacked. It is added to the sandbox's memory limit.
	Bytes int64
}
