package image

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/rung/rung/api"
	"github.com/rung/rung/internal/cachedir"
)

// Store finds images by name. Their files are in the cache, and the records of
// added ones in the data folder. It is safe for concurrent use, and sees what
// other processes change.
type Store struct {
	cacheDir, recordDir string
	// fetchDefault may be nil.
	fetchDefault func(context.Context)

	mu sync.Mutex
	// checks holds the verdict on each cache entry, by its folder.
	checks map[string]check
}

// check is the verdict on a cache entry, good while its EROFS file is unchanged.
type check struct {
	file    fs.FileInfo
	verdict func() error
}

// Open returns the store in those folders. It touches neither until asked to.
func Open(cacheDir, dataDir string) *Store {
	if abs, err := filepath.Abs(dataDir); err == nil {
		dataDir = abs
	}
	return &Store{cacheDir: filepath.Join(cacheDir, "images"), recordDir: filepath.Join(dataDir, "images"), checks: map[string]check{}}
}

func (s *Store) entry(name string) string { return filepath.Join(s.cacheDir, name) }

// Get returns an image that is ready to mount; "" names the default one. Only
// the first call for an image reads its file through. An unknown name gives
// api.CodeNotFound, and an absent or damaged file api.CodeTierUnavailable.
func (s *Store) Get(name string) (*Image, error) {
	rec, err := s.describe(name)
	if err != nil {
		return nil, err
	}
	rec.Path = filepath.Join(s.entry(rec.Entry), rec.file())
	if s.verify(rec.Path) == nil {
		return &rec.Image, nil
	}
	if rec.Name == Default {
		return nil, api.Errorf(api.CodeTierUnavailable, "the default image is damaged; run `rung setup`")
	}
	if now, err := s.readRecord(name); err != nil || now.Entry != rec.Entry { // Replaced or removed meanwhile.
		return s.Get(name)
	}
	return nil, api.Errorf(api.CodeTierUnavailable, "the file of image %q is missing from the cache or damaged; run `rung image add` for it again", name)
}

func (s *Store) describe(name string) (*record, error) {
	if name != "" && name != Default {
		return s.readRecord(name)
	}
	rec, err := s.readEntry(defaultEntry)
	if err != nil {
		return nil, api.Errorf(api.CodeTierUnavailable, "the default image isn't built; run `rung setup`")
	}
	return rec, nil
}

func (s *Store) verify(path string) error {
	now, err := os.Stat(path)
	if err != nil {
		return err
	}
	dir := filepath.Dir(path)
	s.mu.Lock()
	c, ok := s.checks[dir]
	if !ok || !os.SameFile(c.file, now) || c.file.Size() != now.Size() || !c.file.ModTime().Equal(now.ModTime()) {
		c = check{now, sync.OnceValue(func() error { return cachedir.Verify(dir) })}
		s.checks[dir] = c
	}
	s.mu.Unlock()
	err = c.verdict()
	if errors.As(err, new(*fs.PathError)) { // Unlike damage, a failure to read may pass.
		s.mu.Lock()
		delete(s.checks, dir)
		s.mu.Unlock()
	}
	return err
}

// List returns the default image if it is built, then the added ones by name.
// It verifies none.
func (s *Store) List() ([]*Image, error) {
	files, err := os.ReadDir(s.recordDir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("listing images: %w", err)
	}
	var names []string
	for _, file := range files {
		if name, ok := strings.CutSuffix(file.Name(), ".json"); ok && name != Default {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	var images []*Image
	for _, name := range append([]string{Default}, names...) {
		img, err := s.Describe(name)
		if api.CodeOf(err) != "" { // Not built, or removed just now.
			continue
		} else if err != nil {
			return nil, err
		}
		images = append(images, img)
	}
	return images, nil
}

// Describe returns one image as List would.
func (s *Store) Describe(name string) (*Image, error) {
	rec, err := s.describe(name)
	if err != nil {
		return nil, err
	}
	path := filepath.Join(s.entry(rec.Entry), rec.file())
	if _, err := os.Stat(path); err == nil {
		rec.Path = path
	}
	return &rec.Image, nil
}

// Languages returns the canonical names of all that an image runs, sorted. It
// answers for the default image even before that is built.
func (s *Store) Languages(name string) ([]string, error) {
	if name == "" || name == Default {
		return []string{api.Bash, api.JavaScript, api.Python, api.TypeScript}, nil
	}
	rec, err := s.readRecord(name)
	if err != nil {
		return nil, err
	}
	return rec.Runs(), nil
}

// Runs returns the canonical names of the image's languages, sorted.
func (i *Image) Runs() []string {
	names := slices.AppendSeq(slices.Collect(maps.Keys(i.Runtimes)), maps.Keys(i.Languages))
	if i.Runtimes[api.JavaScript] != "" {
		names = append(names, api.TypeScript)
	}
	slices.Sort(names)
	return slices.Compact(names)
}
