package main

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/rung/rung/api"
	"github.com/rung/rung/image"
	"github.com/rung/rung/internal/child"
	"github.com/rung/rung/tiers"
)

//go:embed sales.py
var salesScript string

// salesChart is the script with a new CSV of a thousand rows.
func salesChart() program {
	n := serial.Add(1)
	var csv strings.Builder
	var total int64
	csv.WriteString("region,units\n")
	for i := range int64(1000) {
		units := n + i*i%97
		total += units
		_, _ = fmt.Fprintf(&csv, "region %d,%d\n", i%8, units)
	}
	return program{
		language: api.Python, code: fmt.Sprintln(salesScript+"#", n), stdout: fmt.Sprintln(total, "True"),
		files: []api.InputFile{{Path: "sales.csv", Content: csv.String()}},
	}
}

// unpacked is an image's files in a folder, to run its Python with no sandbox.
type unpacked struct {
	root string
	env  []string
}

// unpackedImage unpacks the default image, once for all the sections.
func (b *bench) unpackedImage(ctx context.Context) (*unpacked, error) {
	if b.image != nil {
		return b.image, nil
	}
	options, err := b.linuxOptions()
	if err != nil {
		return nil, err
	}
	img, err := options.Images.Get(api.DefaultImage)
	if err == nil {
		b.image, err = unpack(ctx, img, filepath.Join(b.scratch, "image"))
	}
	return b.image, err
}

func unpack(ctx context.Context, img *image.Image, root string) (*unpacked, error) {
	if err := child.Run(exec.CommandContext(ctx, "fsck.erofs", "--extract="+root, "--no-preserve-owner", "--preserve-perms", img.Path)); err != nil {
		return nil, fmt.Errorf("unpacking the image for the baseline: %w", err)
	}
	u := &unpacked{root: root}
	for name, value := range tiers.BaseEnv() {
		u.env = append(u.env, name+"="+value)
	}
	u.env = append(u.env, img.Env...)
	// Writing all that back to the disk would otherwise go on during the measurement.
	syscall.Sync()
	return u, errors.Join(os.MkdirAll(filepath.Join(root, tiers.Workspace), 0o755), os.MkdirAll(filepath.Join(root, tiers.Home), 0o755))
}

// run changes root in a user namespace, which takes no privilege and costs next to nothing.
func (u *unpacked) run(ctx context.Context, p program) error {
	for _, file := range p.files {
		if err := os.WriteFile(filepath.Join(u.root, tiers.Workspace, file.Path), []byte(file.Content), 0o644); err != nil {
			return err
		}
	}
	cmd := exec.CommandContext(ctx, "/usr/bin/python3", "-c", p.code)
	cmd.Dir, cmd.Env = tiers.Workspace, u.env
	cmd.SysProcAttr = &syscall.SysProcAttr{
		Chroot: u.root, Cloneflags: syscall.CLONE_NEWUSER,
		UidMappings: []syscall.SysProcIDMap{{HostID: os.Geteuid(), Size: 1}},
		GidMappings: []syscall.SysProcIDMap{{HostID: os.Getegid(), Size: 1}},
	}
	return expect(cmd, p.stdout)
}
