package image

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"
	"unicode"

	"github.com/rung/rung/api"
	"github.com/rung/rung/image/rootfs"
	"github.com/rung/rung/internal/cachedir"
)

// Add makes an image from source: an OCI layout's folder, a `docker save` file,
// or else a reference to a registry. It takes the place of any image of that
// name, once it is whole. languages and progress may be nil.
func (s *Store) Add(ctx context.Context, name, source string, languages map[string]Language, progress func(string)) (*Image, error) {
	if !validName.MatchString(name) || name == Default {
		return nil, api.Errorf(api.CodeInvalidRequest, "%.80q can't name an image: use up to 64 of a-z, 0-9 and ._-, starting with a letter or digit, and not %q", name, Default)
	}
	languages, err := canonicalLanguages(languages)
	if err != nil {
		return nil, err
	}
	if err := rootfs.Check(); err != nil {
		return nil, err
	}
	unlock, err := s.lock(ctx, name)
	if err != nil {
		return nil, err
	}
	defer unlock()
	rec, err := s.convert(ctx, &Image{Name: name, Source: source, Languages: languages}, orSilent(progress))
	if err != nil {
		return nil, fmt.Errorf("adding %q: %w", source, printable{err})
	}
	if err := s.writeRecord(rec); err != nil {
		return nil, err
	}
	if err := s.sweep(name, rec.Entry); err != nil {
		return nil, err
	}
	return s.Get(name)
}

// convert makes sure that the cache has img's file, and returns its record.
func (s *Store) convert(ctx context.Context, img *Image, progress func(string)) (*record, error) {
	source, err := openSource(ctx, img.Source)
	if err != nil {
		return nil, err
	}
	config, err := source.ConfigFile()
	if err != nil {
		return nil, err
	}
	if config.OS != platform.OS || config.Architecture != platform.Architecture {
		return nil, fmt.Errorf("it is built for %.40q, and this machine needs %s", config.OS+"/"+config.Architecture, platform)
	}
	img.Env = sandboxEnv(config.Config.Env)

	entry := s.entryPrefix(img.Name) + cachedir.Key(revision, fmt.Sprintf("%q %q %q", config.RootFS.DiffIDs, img.Env, img.Languages))
	err = cachedir.Ensure(ctx, s.entry(entry), func(dir string) error {
		return img.assemble(ctx, dir, progress, func(tree *rootfs.Tree, _ string) error {
			if err := unpack(ctx, source, config.RootFS.DiffIDs, tree, progress); err != nil {
				return err
			}
			return img.checkCommands(tree)
		})
	})
	if err != nil {
		if _, absent := os.Stat(s.entry(entry)); absent != nil {
			_ = os.Remove(s.entry(entry) + ".lock")
		}
		return nil, err
	}
	rec, err := s.readEntry(entry)
	if err == nil {
		rec.Source = img.Source
	}
	return rec, err
}

// sandboxEnv drops what isn't a variable, and what describes another user or place.
func sandboxEnv(env []string) []string {
	var kept []string
	for _, pair := range env {
		switch name, _, ok := strings.Cut(pair, "="); name {
		case "", "HOME", "HOSTNAME", "PWD", "USER":
		default:
			if ok && !strings.Contains(pair, "\x00") {
				kept = append(kept, pair)
			}
		}
	}
	return kept
}

// Remove deletes an added image. Sandboxes that have it open run on.
func (s *Store) Remove(name string) error {
	if name == Default {
		return api.Errorf(api.CodeInvalidRequest, "the default image can't be removed")
	}
	if _, err := s.readRecord(name); api.CodeOf(err) == api.CodeNotFound {
		return err
	}
	unlock, err := s.lock(context.Background(), name)
	if err != nil {
		return err
	}
	defer unlock()
	if err := os.Remove(s.recordPath(name)); errors.Is(err, fs.ErrNotExist) {
		return notFound(name)
	} else if err != nil {
		return err
	}
	return s.sweep(name, "")
}

func (s *Store) lock(ctx context.Context, name string) (unlock func(), err error) {
	// This may be what makes the data folder, which will hold keys.
	if err := os.MkdirAll(s.recordDir, 0o700); err != nil {
		return nil, err
	}
	return cachedir.Lock(ctx, s.recordPath(name)+".lock")
}

// entryPrefix starts the cache entries of one name in one data folder, so that
// servers that share a cache never delete each other's.
func (s *Store) entryPrefix(name string) string { return "added-" + cachedir.Key(s.recordDir, name) }

// sweep deletes a name's cache entries, whole or interrupted, but for keep.
func (s *Store) sweep(name, keep string) error {
	entries, err := os.ReadDir(s.cacheDir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), s.entryPrefix(name)) && entry.Name() != keep {
			err = errors.Join(err, os.RemoveAll(s.entry(entry.Name())))
		}
	}
	return err
}

// printable is an error that quotes an image or a registry, made safe for a terminal.
type printable struct{ error }

func (p printable) Unwrap() error { return p.error }

func (p printable) Error() string {
	return strings.Map(func(r rune) rune {
		if unicode.IsPrint(r) {
			return r
		}
		return ' '
	}, fmt.Sprintf("%.2000s", p.error.Error()))
}
