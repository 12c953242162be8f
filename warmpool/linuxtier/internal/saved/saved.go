// Package saved keeps the record beside a session's saved machine: what the
// state depends on, and enough about its files to notice damage quickly.
package saved

import (
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"github.com/rung/rung/tiers"
)

const (
	format     = 1
	recordFile = "saved.json"
	// maxSummed is the largest file that gets a checksum. Reading a guest's memory would take longer than resuming it.
	maxSummed = 8 << 20
	// maxPrefetch bounds what is read ahead of a file, which may be far larger than what is used of it.
	maxPrefetch = 256 << 20
)

// Origin is what must be the same where a state is resumed.
type Origin struct {
	Backend string `json:"backend"`
	Agent   string `json:"agent"`
	Image   string `json:"image"`
	Host    string `json:"host"`
}

// Record describes a saved machine.
type Record struct {
	Format int `json:"format"`
	Origin
	// MemoryMB and CPUs are the machine's size.
	MemoryMB   int64           `json:"memory_mb"`
	CPUs       int64           `json:"cpus"`
	LayerBytes int64           `json:"layer_bytes"`
	Files      map[string]File `json:"files"`
}

// File is one of the machine's files. Sum is zero for a large one.
type File struct {
	Size int64  `json:"size"`
	Sum  uint32 `json:"crc32,omitempty"`
}

// Stale makes an error that wraps tiers.ErrStale.
func Stale(reason string) error { return fmt.Errorf("%w: %s", tiers.ErrStale, reason) }

// Seal adds the record to a folder that a machine was saved in. All is then on disk, and none of it in memory.
func Seal(dir string, r Record) error {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return err
	}
	r.Format, r.Files = format, map[string]File{}
	for _, entry := range entries {
		path := filepath.Join(dir, entry.Name())
		if r.Files[entry.Name()], err = describe(path); err != nil {
			return err
		}
		if err := flush(path); err != nil {
			return err
		}
	}
	record, err := json.Marshal(r)
	if err != nil {
		return err
	}
	path := filepath.Join(dir, recordFile)
	if err := os.WriteFile(path, record, 0o600); err != nil {
		return err
	}
	return errors.Join(flush(path), flush(dir))
}

// Read returns the record of a folder whose files are as they were sealed. Only lasting faults give tiers.ErrStale.
func Read(dir string) (*Record, error) {
	data, err := os.ReadFile(filepath.Join(dir, recordFile))
	if err != nil {
		return nil, missing(err)
	}
	var r Record
	switch err := json.Unmarshal(data, &r); {
	case r.Format != 0 && r.Format != format:
		return nil, Stale("it was saved by another version of Rung")
	case err != nil || r.Format == 0 || len(r.Files) == 0:
		return nil, Stale("its record is damaged")
	}
	for name, want := range r.Files {
		if got, err := describe(filepath.Join(dir, name)); err != nil {
			return nil, missing(err)
		} else if got != want {
			return nil, Stale("one of its files is damaged")
		}
	}
	return &r, nil
}

// Suits says, with tiers.ErrStale, why the state can't be resumed here.
func (r *Record) Suits(here Origin) error {
	switch {
	case r.Agent != here.Agent:
		return Stale("it was saved by another version of Rung")
	case r.Image != here.Image:
		return Stale("its image has changed")
	case r.Host != here.Host:
		return Stale("the host's kernel, CPUs or user have changed")
	case r.Backend != here.Backend:
		return Stale("the software that runs sandboxes has changed")
	}
	return nil
}

// Bytes is the size of the files together, holes included.
func (r *Record) Bytes() (n int64) {
	for _, f := range r.Files {
		n += f.Size
	}
	return n
}

// Prefetch has the disk read the large files while the machine is still starting.
func (r *Record) Prefetch(dir string) {
	for name, f := range r.Files {
		if f.Size <= maxSummed {
			continue
		}
		file, err := os.Open(filepath.Join(dir, name))
		if err != nil {
			continue
		}
		go readAhead(file)
	}
}

func readAhead(file *os.File) {
	defer file.Close()
	// The kernel cuts each request down to the disk's largest read.
	const step = 256 << 10
	var at int64
	for range maxPrefetch / step {
		start, err := file.Seek(at, unix.SEEK_DATA)
		if err != nil {
			return
		}
		willNeed(file, start, step)
		at = start + step
	}
}

func missing(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return Stale("one of its files is missing")
	}
	return err
}

func describe(path string) (File, error) {
	info, err := os.Stat(path)
	if err != nil {
		return File{}, err
	}
	if info.Size() > maxSummed {
		return File{Size: info.Size()}, nil
	}
	data, err := os.ReadFile(path)
	return File{Size: info.Size(), Sum: crc32.ChecksumIEEE(data)}, err
}

// flush writes a file or folder to disk, and drops it from the page cache, where it is charged to the sandbox.
func flush(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	err = file.Sync()
	uncache(file)
	return errors.Join(err, file.Close())
}
