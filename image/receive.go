package image

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/rung/rung/api"
	"github.com/rung/rung/internal/cachedir"
)

// Same reports whether two images run programs alike.
func (i *Image) Same(other *Image) bool { return i.identity() == other.identity() }

func (i *Image) identity() string {
	return cachedir.Key(i.Digest, fmt.Sprintf("%q %q %q", i.Env, i.Languages, i.Runtimes))
}

// Receive keeps a copy of another node's image, under its name. It reads the
// file from open, unless it has that already, and refuses one that doesn't match
// the digest. It never replaces an image that was added here with a different one.
// A default image must be of this node's Recipe.
func (s *Store) Receive(ctx context.Context, from *Image, open func() (io.ReadCloser, error)) error {
	img := *from
	if !validName.MatchString(img.Name) || !validDigest.MatchString(img.Digest) || img.Size <= 0 || img.Size > 2*limits.Bytes {
		return fmt.Errorf("the description of the image %.80q isn't valid", img.Name)
	}
	img.Fetched = true
	download := func(dir string) error { return img.download(dir, open) }
	if img.Name == Default {
		return cachedir.Ensure(ctx, s.entry(defaultEntry), download)
	}
	unlock, err := s.lock(ctx, img.Name)
	if err != nil {
		return err
	}
	defer unlock()
	switch own, err := s.readRecord(img.Name); {
	case api.CodeOf(err) == api.CodeNotFound:
	case err != nil:
		return err
	case !own.Fetched && own.Digest != img.Digest:
		return fmt.Errorf("another image was added here as %q", img.Name)
	case !own.Fetched: // Only its file was lost.
		img = own.Image
	}
	rec := &record{Format: format, Entry: s.entryPrefix(img.Name) + img.identity(), Image: img}
	if err := cachedir.Ensure(ctx, s.entry(rec.Entry), download); err != nil {
		return err
	}
	if err := s.writeRecord(rec); err != nil {
		return err
	}
	return s.sweep(img.Name, rec.Entry)
}

func (i *Image) download(dir string, open func() (io.ReadCloser, error)) error {
	source, err := open()
	if err != nil {
		return err
	}
	defer func() { _ = source.Close() }()
	path := filepath.Join(dir, i.file())
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	if err != nil {
		return err
	}
	_, err = io.Copy(f, io.LimitReader(source, i.Size+1))
	// A sandbox's user must be able to read it, whatever the umask.
	if err := errors.Join(err, f.Chmod(0o644), f.Close(), os.Chmod(dir, 0o755)); err != nil {
		return err
	}
	got, size, err := digest(path)
	if err != nil {
		return err
	}
	if got != i.Digest || size != i.Size {
		return fmt.Errorf("its file should be %d bytes with the digest %s, and what came is %d with %s", i.Size, i.Digest, size, got)
	}
	data, err := json.Marshal(i)
	if err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(dir, description), data, 0o644)
}
