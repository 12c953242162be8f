package main

import (
	"context"
	"debug/buildinfo"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"time"

	"github.com/rung/rung/gvisor/runsc"
	"github.com/rung/rung/internal/cachedir"
	"github.com/rung/rung/wasm"
)

const (
	docs            = "share/doc/rung"
	versionVariable = "github.com/rung/rung/cmd/rung/internal/cli.release"
)

var versionPattern = regexp.MustCompile(`^v\d+\.\d+\.\d+(-[0-9A-Za-z.-]+)?(\+[0-9A-Za-z.]+)?$`)

// stage fills the tree that both packages are made of.
func (r *release) stage(ctx context.Context) error {
	r.progress("building the programs for " + r.os + "/" + r.arch)
	if err := r.buildPrograms(ctx); err != nil {
		return err
	}
	r.progress("gathering the engines")
	entries, err := wasm.Sources(ctx, wasm.Options{CacheDir: r.cacheDir}, r.progress)
	if err != nil {
		return err
	}
	files := map[string]string{"docs": docs}
	if r.os == "linux" {
		dir, err := runsc.BuildFor(ctx, r.cacheDir, r.arch, r.progress)
		if err != nil {
			return err
		}
		entries = append(entries, dir)
		files["deploy/systemd/rung.service"] = "lib/systemd/system/rung.service"
		files["deploy/systemd/rung.env"] = docs + "/examples/rung.env"
	}
	var errs []error
	for _, entry := range entries {
		errs = append(errs, place(entry, filepath.Join(r.tree, cachedir.BundlePath(entry))))
	}
	for from, to := range files {
		errs = append(errs, place(filepath.Join(r.checkout, from), filepath.Join(r.tree, to)))
	}
	if err := errors.Join(errs...); err != nil {
		return err
	}
	r.progress("gathering the licence notices")
	if err := r.gatherNotices(ctx); err != nil {
		return err
	}
	return r.settle(r.tree)
}

func (r *release) buildPrograms(ctx context.Context) error {
	bin := filepath.Join(r.tree, "bin")
	build := func(args ...string) error {
		_, err := output(ctx, r.checkout, []string{"CGO_ENABLED=0", "GOOS=" + r.os, "GOARCH=" + r.arch},
			"go", slices.Concat([]string{"build", "-trimpath", "-o", bin + "/"}, args)...)
		return err
	}
	if err := build("-ldflags=-s -w -X "+versionVariable+"="+r.version, "./cmd/rung"); err != nil {
		return err
	}
	info, err := buildinfo.ReadFile(filepath.Join(bin, "rung"))
	if err != nil {
		return err
	}
	if r.version == "" {
		if r.version = info.Main.Version; !versionPattern.MatchString(r.version) {
			return errors.New(`git gives this folder no version; name one, as in: make dist DIST="-version 1.2.3"`)
		}
	}
	r.time = time.Now()
	for _, setting := range info.Settings {
		if committed, err := time.Parse(time.RFC3339, setting.Value); setting.Key == "vcs.time" && err == nil {
			r.time = committed
		}
	}
	if r.os != "linux" {
		return nil
	}
	// With no commit stamped in it, an unchanged agent keeps its snapshots and paused sessions.
	return build("-ldflags=-s -w", "-buildvcs=false", "./cmd/rung-guest")
}

// place copies a file or a folder.
func place(from, to string) error {
	if info, err := os.Stat(from); err == nil && info.IsDir() {
		return os.CopyFS(to, os.DirFS(from))
	}
	content, err := os.ReadFile(from)
	if err != nil {
		return err
	}
	return write(to, content)
}

func write(path string, content []byte) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	return os.WriteFile(path, content, 0o644)
}

// settle gives everything a mode and a time that owe nothing to the host that built it.
func (r *release) settle(root string) error {
	return filepath.Walk(root, func(path string, info fs.FileInfo, err error) error {
		if err != nil {
			return err
		}
		mode := fs.FileMode(0o644)
		if info.Mode()&0o100 != 0 && filepath.Ext(path) != ".wasm" {
			mode = 0o755
		}
		return errors.Join(os.Chmod(path, mode), os.Chtimes(path, r.time, r.time))
	})
}
