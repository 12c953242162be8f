package main

import (
	"context"
	"embed"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/rung/rung/internal/cachedir"
	"github.com/rung/rung/internal/child"
)

// For each peer that is a Python library, NAME.txt pins it and on_NAME.py drives it.
//
//go:embed peers/*.py peers/*.txt
var peerFiles embed.FS

// install makes a virtual environment for a peer in the cache, and returns its folder.
func (b *bench) install(ctx context.Context, peer string) (string, error) {
	cache, cacheErr := cachedir.Default()
	pins, err := peerFiles.ReadFile("peers/" + peer + ".txt")
	if err = errors.Join(err, cacheErr); err != nil {
		return "", err
	}
	dir := filepath.Join(cache, "bench", peer+"-"+cachedir.Key(b.python, string(pins)))
	unlock, err := cachedir.Lock(ctx, dir+".lock")
	if err != nil {
		return "", err
	}
	defer unlock()
	ready := filepath.Join(dir, "ready")
	if _, err := os.Stat(ready); err == nil {
		return dir, nil
	}
	if err := child.Run(exec.CommandContext(ctx, b.python, "-m", "venv", "--clear", dir)); err != nil {
		return "", skipped(fmt.Sprintf("%s can't make a virtual environment, for which Debian needs python3-venv: %v", b.python, err))
	}
	install := append([]string{"-m", "pip", "install", "--quiet", "--disable-pip-version-check"}, strings.Fields(string(pins))...)
	if err := child.Run(exec.CommandContext(ctx, filepath.Join(dir, "bin", "python"), install...)); err != nil {
		return "", skipped(fmt.Sprintf("it can't be installed: %v", err))
	}
	return dir, os.WriteFile(ready, nil, 0o644)
}

// driver is a Python process that holds a peer. It times each program itself, so the peer pays nothing for the pipe.
type driver struct {
	cmd     *exec.Cmd
	in      io.WriteCloser
	out     *json.Decoder
	log     child.Tail
	version string
}

// drive starts a peer, under a name for the report. The caller stops it.
func (b *bench) drive(ctx context.Context, name, peer string, args ...string) (contender, error) {
	venv, err := b.install(ctx, peer)
	if err != nil {
		return contender{name: name}, err
	}
	home, err := os.MkdirTemp(b.scratch, peer)
	if err == nil {
		err = os.CopyFS(home, peerFiles)
	}
	if err != nil {
		return contender{name: name}, err
	}
	bin, script := filepath.Join(venv, "bin"), filepath.Join(home, "peers", "on_"+peer+".py")
	d := &driver{cmd: exec.CommandContext(ctx, filepath.Join(bin, "python"), append([]string{script}, args...)...)}
	// The user's own kernels and profiles stay out of it.
	d.cmd.Dir, d.cmd.Env = home, []string{"HOME=" + home, "TMPDIR=" + home, "PATH=" + bin, "LANG=C.UTF-8"}
	err = d.start()
	return contender{name: name, about: d.version, run: d.run, stop: d.stop}, err
}

func (d *driver) start() (err error) {
	d.cmd.Stderr, d.cmd.WaitDelay = &d.log, 5*time.Second
	if d.in, err = d.cmd.StdinPipe(); err != nil {
		return err
	}
	out, err := d.cmd.StdoutPipe()
	if err == nil {
		err = child.Start(d.cmd)
	}
	if err != nil {
		return err
	}
	d.out = json.NewDecoder(out)
	return d.receive(&d.version)
}

func (d *driver) run(p program) (o outcome, err error) {
	_ = json.NewEncoder(d.in).Encode(p.code) // If it has ended, receive says why.
	err = d.receive(&o)
	return o, err
}

func (d *driver) receive(reply any) error {
	if err := d.out.Decode(reply); err != nil {
		d.stop()
		return fmt.Errorf("%s gave no answer (%w): %s", filepath.Base(d.cmd.Args[1]), err, d.log.String())
	}
	return nil
}

func (d *driver) stop() {
	_ = d.in.Close()
	_ = d.cmd.Wait()
}
