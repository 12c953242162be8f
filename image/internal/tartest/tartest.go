// Package tartest writes small tar streams for tests.
package tartest

import (
	"archive/tar"
	"bytes"
	"io/fs"
	"os"
	"path/filepath"
	"time"
)

// Time is the modification time of every entry.
var Time = time.Unix(1_700_000_000, 0)

// Entry is one member of a stream.
type Entry struct {
	Type             byte
	Name, Link, Body string
	Mode             int64
}

// File is a plain file.
func File(name, body string) Entry {
	return Entry{Type: tar.TypeReg, Name: name, Body: body, Mode: 0o644}
}

// Program is an executable file.
func Program(name, body string) Entry {
	return Entry{Type: tar.TypeReg, Name: name, Body: body, Mode: 0o755}
}

// Dir is a folder.
func Dir(name string) Entry { return Entry{Type: tar.TypeDir, Name: name, Mode: 0o755} }

// Symlink is a symbolic link.
func Symlink(name, to string) Entry { return Entry{Type: tar.TypeSymlink, Name: name, Link: to} }

// HardLink is a hard link.
func HardLink(name, to string) Entry { return Entry{Type: tar.TypeLink, Name: name, Link: to} }

// Stream returns the entries as a tar stream. It panics on one that tar can't hold.
func Stream(entries ...Entry) []byte {
	var out bytes.Buffer
	w := tar.NewWriter(&out)
	for _, e := range entries {
		h := &tar.Header{Typeflag: e.Type, Name: e.Name, Linkname: e.Link, Mode: e.Mode, Size: int64(len(e.Body)), ModTime: Time}
		if err := w.WriteHeader(h); err != nil {
			panic(err)
		}
		_, _ = w.Write([]byte(e.Body))
	}
	_ = w.Close()
	return out.Bytes()
}

// Contents maps each path under dir to a file's text, "-> " and a link's
// target, or "/" for a folder.
func Contents(dir string) (map[string]string, error) {
	found := map[string]string{}
	return found, fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil || name == ".":
		case entry.IsDir():
			found[name] = "/"
		case entry.Type() == fs.ModeSymlink:
			found[name], err = os.Readlink(filepath.Join(dir, name))
			found[name] = "-> " + found[name]
		case entry.Type().IsRegular():
			var data []byte
			data, err = os.ReadFile(filepath.Join(dir, name))
			found[name] = string(data)
		default:
			found[name] = entry.Type().String()
		}
		return err
	})
}
