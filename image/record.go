package image

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"

	"github.com/rung/rung/api"
)

// format is the version of a record. One from a later Rung is refused.
const format = 1

var (
	validName   = regexp.MustCompile(`^[a-z0-9][a-z0-9._-]{0,63}$`)
	validDigest = regexp.MustCompile(`^sha256:[0-9a-f]{64}$`)
	validEntry  = regexp.MustCompile(`^added-[0-9a-f]+$`)
)

// record is what the data folder holds of an added image.
type record struct {
	Format int `json:"format"`
	// Entry is the folder in the cache that has its file.
	Entry string `json:"entry"`
	Image
}

func (s *Store) recordPath(name string) string { return filepath.Join(s.recordDir, name+".json") }

func notFound(name string) error {
	return api.Errorf(api.CodeNotFound, "there is no image %.80q; `rung image list` shows those there are, and `rung image add` adds one", name)
}

func (s *Store) readRecord(name string) (*record, error) {
	if !validName.MatchString(name) {
		return nil, notFound(name)
	}
	data, err := os.ReadFile(s.recordPath(name))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, notFound(name)
	} else if err != nil {
		return nil, err
	}
	var rec record
	err = json.Unmarshal(data, &rec)
	if rec.Format > format {
		return nil, fmt.Errorf("%s has format %d, and this Rung reads format %d; upgrade Rung, or remove the image and add it again", s.recordPath(name), rec.Format, format)
	}
	if err != nil || rec.Format != format || rec.Name != name || !validDigest.MatchString(rec.Digest) || !validEntry.MatchString(rec.Entry) {
		return nil, fmt.Errorf("%s is damaged; add the image again, or remove it", s.recordPath(name))
	}
	return &rec, nil
}

// readEntry makes a record from a cache entry's own description.
func (s *Store) readEntry(entry string) (*record, error) {
	path := filepath.Join(s.entry(entry), description)
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	rec := &record{Format: format, Entry: entry}
	if json.Unmarshal(data, &rec.Image) != nil || !validDigest.MatchString(rec.Digest) {
		return nil, fmt.Errorf("%s is damaged", path)
	}
	return rec, nil
}

// writeRecord replaces a record in one step. The caller holds the name's lock.
func (s *Store) writeRecord(rec *record) error {
	data, err := json.MarshalIndent(rec, "", "  ")
	if err != nil {
		return err
	}
	path := s.recordPath(rec.Name)
	f, err := os.OpenFile(path+".partial", os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o644)
	if err != nil {
		return err
	}
	_, err = f.Write(data)
	if err := errors.Join(err, f.Sync(), f.Close()); err != nil {
		return err
	}
	return os.Rename(f.Name(), path)
}
