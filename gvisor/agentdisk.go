package gvisor

import (
	"archive/tar"
	"bytes"
	"context"
	"errors"
	"os"
	"path"
	"time"

	"github.com/rung/rung/image/rootfs"
	"github.com/rung/rung/internal/cachedir"
)

// packAgent puts the agent on an EROFS disk of its own, and returns the hash of
// that. A bind mount would cost each sandbox a gofer process with access to the
// host's files; with only EROFS and tmpfs mounts there is none.
func packAgent(ctx context.Context, agent, disk string) (string, error) {
	program, err := os.ReadFile(agent)
	if err != nil {
		return "", err
	}
	var layer bytes.Buffer
	w := tar.NewWriter(&layer)
	err = w.WriteHeader(&tar.Header{Name: path.Base(agentPath), Mode: 0o755, Size: int64(len(program)), ModTime: time.Unix(1, 0)})
	if err == nil {
		_, err = w.Write(program)
	}
	if err := errors.Join(err, w.Close()); err != nil {
		return "", err
	}
	scratch := disk + ".tree"
	tree, err := rootfs.Create(scratch, rootfs.Limits{Bytes: 2 * int64(layer.Len()), Entries: 8})
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(scratch)
	defer tree.Close()
	if err := tree.Apply(ctx, &layer); err != nil {
		return "", err
	}
	if err := tree.Pack(ctx, disk); err != nil {
		return "", err
	}
	packed, err := os.ReadFile(disk)
	return cachedir.Key(string(packed)), err
}
