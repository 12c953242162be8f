package cli

import (
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
	"unicode/utf8"

	"github.com/rung/rung/api"
	"github.com/rung/rung/client"
)

// maxInputBytes keeps a slip, such as /dev/zero or a home folder, from filling
// memory. The server's own limit on a request is usually lower.
const maxInputBytes = 512 << 20

// inputs gathers what a run is sent.
type inputs struct {
	files []api.InputFile
	// writable identifies the local files that the program may change.
	writable []fs.FileInfo
	bytes    int64
}

// add takes PATH or NAME=PATH. A path below the working directory keeps its
// name in the workspace, and any other keeps only its last part.
func (in *inputs) add(spec string, readOnly bool) error {
	name, local, named := strings.Cut(spec, "=")
	if _, err := os.Stat(spec); err == nil || !named {
		name, local = spec, spec
		if !filepath.IsLocal(name) {
			name = filepath.Base(name)
		}
	}
	info, err := os.Stat(local)
	if err != nil {
		return err
	}
	if !info.IsDir() {
		return in.addFile(path.Clean(name), local, readOnly)
	}
	return fs.WalkDir(os.DirFS(local), ".", func(below string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return fmt.Errorf("in %s: %w", local, err)
		case below != "." && strings.HasPrefix(entry.Name(), "."):
			// .env and .git hold what a sandbox is there to keep from the program.
			if entry.IsDir() {
				return fs.SkipDir
			}
		case entry.Type().IsRegular():
			return in.addFile(path.Join(name, below), filepath.Join(local, below), readOnly)
		}
		return nil
	})
}

func (in *inputs) addFile(name, local string, readOnly bool) error {
	info, err := os.Stat(local)
	switch {
	case err != nil:
		return err
	case !utf8.ValidString(name):
		return fmt.Errorf("the name %q isn't UTF-8; give another, as NAME=PATH", name)
	case !readOnly:
		in.writable = append(in.writable, info)
	}
	data, err := in.readFile(local)
	file := client.File(name, data)
	file.ReadOnly = readOnly
	in.files = append(in.files, file)
	return err
}

func (in *inputs) readFile(path string) ([]byte, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = f.Close() }()
	return in.readAll(f, path)
}

func (in *inputs) readAll(r io.Reader, name string) ([]byte, error) {
	data, err := io.ReadAll(io.LimitReader(r, maxInputBytes-in.bytes+1))
	if in.bytes += int64(len(data)); in.bytes > maxInputBytes {
		return nil, fmt.Errorf("with %s the request is over %d MiB; send less", name, maxInputBytes>>20)
	}
	return data, err
}
