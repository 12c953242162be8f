// Package image makes and keeps the root file systems of the Linux rungs: the
// default one, from Debian, and those that an operator adds.
package image

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"io"
	"os"
	"path/filepath"

	"github.com/rung/rung/api"
	"github.com/rung/rung/image/rootfs"
)

// Default is the name of the image that Rung builds itself.
const Default = api.DefaultImage

// Image is a root file system. It is shared, so don't change it.
type Image struct {
	Name string `json:"name"`
	// Source is what it was added from.
	Source string `json:"source"`
	// Fetched is true of a copy from another node.
	Fetched bool `json:"fetched,omitempty"`
	// Digest is "sha256:" and the hash of the file at Path.
	Digest string `json:"digest"`
	// Path is the uncompressed EROFS file. List leaves it empty if the cache has lost it.
	Path string `json:"-"`
	Size int64  `json:"size"`
	// Env holds NAME=value pairs to lay over tiers.BaseEnv.
	Env []string `json:"env,omitempty"`
	// Languages are those declared beyond the built-in ones.
	Languages map[string]Language `json:"languages,omitempty"`
	// Runtimes names the interpreters that it has for "python", "javascript"
	// and "bash", such as "CPython 3.13.5".
	Runtimes map[string]string `json:"runtimes,omitempty"`
	// Software is empty for the default image, which has DefaultSoftware.
	Software Software `json:"software,omitzero"`
}

// Language says how an image runs code. Commands run in the workspace, without a shell.
type Language struct {
	// File is the name that the code is saved under.
	File string `json:"file"`
	// Compile is optional, and must succeed before Run starts.
	Compile []string `json:"compile,omitempty"`
	Run     []string `json:"run"`
}

// description is the file in a cache entry that holds its Image.
const description = "image.json"

// limits are far above any image that is meant for a sandbox.
var limits = rootfs.Limits{Bytes: 32 << 30, Entries: 2_000_000}

// file is the name of the image's EROFS file within its cache entry.
func (i *Image) file() string { return i.Digest[len("sha256:"):] + ".erofs" }

// assemble has fill unpack an image's files, packs them into a file in dir, and
// completes i. fill may use the folder scratch.
func (i *Image) assemble(ctx context.Context, dir string, progress func(string), fill func(tree *rootfs.Tree, scratch string) error) error {
	// Only this user may reach the loose files.
	scratch := filepath.Join(dir, "scratch")
	if err := errors.Join(os.Chmod(dir, 0o755), os.Mkdir(scratch, 0o700)); err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(scratch) }()
	tree, err := rootfs.Create(filepath.Join(scratch, "root"), limits)
	if err != nil {
		return err
	}
	defer func() { _ = tree.Close() }()
	if err := fill(tree, scratch); err != nil {
		return err
	}
	if err := tree.Furnish(); err != nil {
		return err
	}
	i.Runtimes = findRuntimes(tree, i.Env)
	if i.Name != Default {
		i.Software = findSoftware(tree, i.Env)
	}

	progress("packing the image")
	packed := filepath.Join(scratch, "packed")
	if err := tree.Pack(ctx, packed); err != nil {
		return err
	}
	if i.Digest, i.Size, err = digest(packed); err != nil {
		return err
	}
	data, err := json.Marshal(i)
	if err != nil {
		return err
	}
	return errors.Join(os.Rename(packed, filepath.Join(dir, i.file())), os.WriteFile(filepath.Join(dir, description), data, 0o644))
}

func digest(path string) (string, int64, error) {
	f, err := os.Open(path)
	if err != nil {
		return "", 0, err
	}
	defer func() { _ = f.Close() }()
	h := sha256.New()
	size, err := io.Copy(h, f)
	return "sha256:" + hex.EncodeToString(h.Sum(nil)), size, err
}
