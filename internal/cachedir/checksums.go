package cachedir

import (
	"encoding/json"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"os"
	"path/filepath"
)

// checksums is the file in an entry that lists its other files. A CRC is
// enough: it is there to catch damage, and whoever can write the cache is trusted.
const checksums = "checksums.json"

// Verify reads an entry's files, and says how they differ from when it was built.
func Verify(dir string) error {
	data, err := os.ReadFile(filepath.Join(dir, checksums))
	if err != nil {
		return err
	}
	var sums map[string]uint32
	if err := json.Unmarshal(data, &sums); err != nil {
		return fmt.Errorf("%s is damaged: %w", dir, err)
	}
	for name, want := range sums {
		got, err := checksum(filepath.Join(dir, name))
		if err != nil {
			return err
		}
		if got != want {
			return fmt.Errorf("%s is damaged", filepath.Join(dir, name))
		}
	}
	return nil
}

// Digest tells entries of different content apart, without reading their files.
func Digest(dir string) string {
	sums, _ := os.ReadFile(filepath.Join(dir, checksums))
	return Key(string(sums))
}

// seal lists the regular files of dir. Nothing is synced: after a power cut,
// Verify finds what didn't reach the disk.
func seal(dir string) error {
	sums := map[string]uint32{}
	err := fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			sums[name], err = checksum(filepath.Join(dir, name))
		}
		return err
	})
	if err != nil {
		return err
	}
	data, err := json.Marshal(sums)
	if err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(dir, checksums), data, 0o644)
}

func checksum(path string) (uint32, error) {
	f, err := os.Open(path)
	if err != nil {
		return 0, err
	}
	defer func() { _ = f.Close() }()
	h := crc32.New(crc32.MakeTable(crc32.Castagnoli))
	_, err = io.Copy(h, f)
	return h.Sum32(), err
}
