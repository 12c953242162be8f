package shelf

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"

	"github.com/rung/rung/api"
	"github.com/rung/rung/tiers"
)

const (
	format       = 1
	manifestName = "manifest"
)

// ErrDamaged is wrapped by the error for a manifest whose first line is unreadable.
var ErrDamaged = errors.New("the copy of the workspace is damaged")

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// manifest is a line for its header and one for each item. Each has its own checksum, so damage costs only the lines that it hits.
type manifest struct {
	header
	items []item
}

type header struct {
	Format int `json:"format"`
	Items  int `json:"items"`
	// Partial is true if the workspace had more entries than can be listed.
	Partial bool `json:"partial,omitempty"`
}

// item is an entry of the workspace.
type item struct {
	Path     raw          `json:"path"`
	Type     api.FileType `json:"type"`
	Size     int64        `json:"size,omitempty"`
	Mode     uint32       `json:"mode"`
	Target   raw          `json:"target,omitempty"`
	Modified int64        `json:"modified"`
	Guarded  bool         `json:"guarded,omitempty"`
	Version  uint64       `json:"version,omitempty"`
	location
}

// location says where a file's content is. Data is empty for a file that couldn't be copied.
type location struct {
	Data   string `json:"data,omitempty"`
	Offset int64  `json:"offset,omitempty"`
	Sum    uint32 `json:"crc32c,omitempty"`
}

func itemOf(e tiers.Entry, at location) item {
	return item{raw(e.Path), e.Type, e.Size, e.Mode, raw(e.Target), e.Modified, e.Guarded, e.Version, at}
}

func (i item) entry() tiers.Entry {
	return tiers.Entry{
		Path: string(i.Path), Type: i.Type, Size: i.Size, Mode: i.Mode,
		Target: string(i.Target), Modified: i.Modified, Guarded: i.Guarded, Version: i.Version,
	}
}

// raw is any bytes. It is stored with Go's escapes, as JSON holds only UTF-8.
type raw string

func (r raw) MarshalText() ([]byte, error) {
	quoted := strconv.AppendQuote(nil, string(r))
	return quoted[1 : len(quoted)-1], nil
}

func (r *raw) UnmarshalText(text []byte) error {
	s, err := strconv.Unquote(`"` + string(text) + `"`)
	*r = raw(s)
	return err
}

// load reads the header, and perhaps the items. Those that are damaged are left out, so there are fewer than the header says.
func (s *Shelf) load(items bool) (manifest, error) {
	file, err := os.Open(filepath.Join(s.dir, manifestName))
	if errors.Is(err, fs.ErrNotExist) {
		return manifest{header: header{Format: format}}, nil
	} else if err != nil {
		return manifest{}, err
	}
	defer file.Close()
	var m manifest
	in := bufio.NewReader(file)
	line, err := in.ReadBytes('\n')
	switch {
	case err != nil && !errors.Is(err, io.EOF):
		return manifest{}, err
	case !parseLine(line, &m.header):
		return manifest{}, fmt.Errorf("%w: %s has no header", ErrDamaged, file.Name())
	case m.Format != format:
		return manifest{}, fmt.Errorf("%s has format %d, and this version of Rung reads %d: run the version that wrote it", file.Name(), m.Format, format)
	}
	for items && err == nil {
		var i item
		if line, err = in.ReadBytes('\n'); parseLine(line, &i) && (i.Data == "" || dataName.MatchString(i.Data)) {
			m.items = append(m.items, i)
		}
	}
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return m, err
}

func parseLine(line []byte, into any) bool {
	sum, text, _ := bytes.Cut(bytes.TrimSuffix(line, []byte("\n")), []byte(" "))
	want, err := strconv.ParseUint(string(sum), 16, 32)
	return err == nil && uint32(want) == crc32.Checksum(text, castagnoli) && json.Unmarshal(text, into) == nil
}

func writeLine(out *bufio.Writer, value any) {
	text, _ := json.Marshal(value) // Headers and items always encode.
	fmt.Fprintf(out, "%08x %s\n", crc32.Checksum(text, castagnoli), text)
}

// replace puts a manifest in place in one step, once it and the names of its data files are on the disk.
func (s *Shelf) replace(m manifest) error {
	file, err := os.CreateTemp(s.dir, manifestName+".*")
	if err != nil {
		return err
	}
	out := bufio.NewWriter(file)
	writeLine(out, m.header)
	for _, i := range m.items {
		writeLine(out, i)
	}
	if err := errors.Join(out.Flush(), file.Sync(), file.Close(), syncFolder(s.dir)); err != nil {
		return err
	}
	return os.Rename(file.Name(), filepath.Join(s.dir, manifestName))
}
