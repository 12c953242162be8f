package main

import (
	"context"
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
)

const wasmtimeName = "CPython on wasmtime"

// wasmtime runs the module and the compiled library that Rung serves with, as they are before Rung rewrites or snapshots anything.
func (b *bench) wasmtime(ctx context.Context) (contender, error) {
	peer, source := contender{name: wasmtimeName}, filepath.Join(b.engine.source, "module.wasm")
	venv, err := b.install(ctx, "wasmtime")
	if err != nil {
		return peer, err
	}
	module, err := os.ReadFile(source)
	if err != nil {
		return peer, err
	}
	// Compiled code holds for one kind of processor.
	key := sha256.Sum256(append(module, procField("/proc/cpuinfo", "flags")...))
	args := []string{source, filepath.Join(venv, fmt.Sprintf("%x.cwasm", key[:12]))}

	// The stock engine has its library inside the module.
	library := filepath.Join(b.engine.source, "library.zip")
	if _, err := os.Stat(library); err == nil {
		args = append(args, library)
	}
	if peer, err = b.drive(ctx, wasmtimeName, "wasmtime", args...); err != nil {
		return peer, err
	}
	peer.about += ", with Rung's " + b.engine.runtime + ", precompiled; a new instance for each run"
	return peer, nil
}
