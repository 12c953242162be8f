package mcp

import (
	"bufio"
	"cmp"
	"encoding/base64"
	"fmt"
	"io"
	"strings"

	"github.com/rung/rung/api"
	"github.com/rung/rung/gateway/compat"
	"github.com/rung/rung/gateway/compat/internal/cells"
	"github.com/rung/rung/gateway/compat/internal/picture"
	"github.com/rung/rung/tiers"
)

const (
	// pageBytes is how much of a file, or of a listing, one result holds.
	pageBytes = 24 << 10
	maxDepth  = 8
)

type readArgs struct {
	Path     string `json:"path" jsonschema:"Relative to /workspace, or under /tmp."`
	Offset   int64  `json:"offset,omitempty" jsonschema:"The byte to start at."`
	Encoding string `json:"encoding,omitempty" jsonschema:"utf8 by default, or base64 for a binary file's bytes."`
	place
}

type writeArgs struct {
	Path     string `json:"path" jsonschema:"Relative to /workspace, or under /tmp."`
	Content  string `json:"content" jsonschema:"All that the file is to hold."`
	Encoding string `json:"encoding,omitempty" jsonschema:"How content is written: utf8 by default, or base64."`
	place
}

type listArgs struct {
	Path  string `json:"path,omitempty" jsonschema:"The folder, by default /workspace."`
	Depth int    `json:"depth,omitempty" jsonschema:"How many levels to list, from 1 (the default) to 8."`
	place
}

func (v *visit) files(session string) tiers.Files {
	return v.Dispatcher.Files(compat.Call(v.r, session))
}

// withFiles does work that is safe to repeat.
func (v *visit) withFiles(s *sandbox, work func(tiers.Files) error) error {
	return v.within(s, func(session string) (bool, error) { return false, work(v.files(session)) })
}

func isBase64(encoding string) (bool, error) {
	switch strings.ToLower(encoding) {
	case "", "utf8", "utf-8":
		return false, nil
	case "base64":
		return true, nil
	}
	return false, compat.Invalid("encoding", "%.40q is unknown; use utf8 or base64", encoding)
}

func (v *visit) readFile(s *sandbox, in readArgs, out *answer) error {
	raw, err := isBase64(in.Encoding)
	if err != nil {
		return err
	}
	return v.withFiles(s, func(files tiers.Files) error {
		file, info, err := files.Open(v.ctx, in.Path)
		if err != nil {
			return err
		}
		defer func() { _ = file.Close() }()
		if in.Offset < 0 || in.Offset > info.Size {
			return compat.Invalid("offset", "must be from 0 to the file's size, %d", info.Size)
		}
		content := bufio.NewReader(file)
		if start, _ := content.Peek(8); !raw && picture.Is(start) {
			data, err := io.ReadAll(io.LimitReader(content, picture.MaxBytes+1))
			if err == nil {
				out.show(v.ctx, [][]byte{data})
				out.failed = len(out.pictures) == 0
			}
			return err
		}
		return readPage(content, in.Offset, info.Size, raw, out)
	})
}

func readPage(content io.Reader, offset, size int64, raw bool, out *answer) error {
	if _, err := io.CopyN(io.Discard, content, offset); err != nil {
		return err
	}
	// One byte more shows whether the page ends within a character.
	data, err := io.ReadAll(io.LimitReader(content, pageBytes+1))
	if err != nil {
		return err
	}
	switch {
	case raw:
		data = data[:min(len(data), pageBytes/4*3)]
		out.output = base64.StdEncoding.EncodeToString(data)
	case strings.Contains(string(data), "\x00"):
		return compat.Invalid("path", "is a binary file of %d bytes; open it with run_code, or set encoding to base64", size)
	default:
		data = data[:cells.Boundary(string(data), pageBytes)]
		out.output = tiers.Text(data)
	}
	if next := offset + int64(len(data)); next < size {
		out.note("That is bytes %d to %d of %d. For more, call again with offset=%[2]d.", offset, next, size)
	} else if len(data) == 0 {
		out.note("There is nothing to read: the file has %d bytes.", size)
	}
	return nil
}

func (v *visit) writeFile(s *sandbox, in writeArgs, out *answer) error {
	encoded, err := isBase64(in.Encoding)
	if err != nil {
		return err
	}
	if encoded {
		data, err := base64.RawStdEncoding.DecodeString(strings.TrimRight(in.Content, "=\r\n"))
		if err != nil {
			return compat.Invalid("content", "%v; send base64, or leave out encoding", err)
		}
		in.Content = string(data)
	}
	return v.withFiles(s, func(files tiers.Files) error {
		info, err := files.Write(v.ctx, in.Path, strings.NewReader(in.Content), int64(len(in.Content)))
		if err == nil {
			out.output = fmt.Sprintf("Wrote %d bytes to %q.", info.Size, info.Path)
		}
		return err
	})
}

func (v *visit) listFiles(s *sandbox, in listArgs, out *answer) error {
	return v.withFiles(s, func(files tiers.Files) error {
		list, err := files.List(v.ctx, cmp.Or(in.Path, "."), min(max(in.Depth, 1), maxDepth))
		if err != nil {
			return err
		}
		var lines strings.Builder
		for _, file := range list.Files {
			if lines.Len() > pageBytes {
				list.Truncated = true
				break
			}
			// Quoted, since a name may hold a line break.
			if file.Type == api.TypeFile {
				fmt.Fprintf(&lines, "%.1000q %d bytes\n", file.Path, file.Size)
			} else {
				fmt.Fprintf(&lines, "%.1000q %.10s\n", file.Path, file.Type)
			}
		}
		out.output = cmp.Or(lines.String(), "The folder is empty.")
		if list.Truncated {
			out.note("There are more entries. List one folder at a time, or use find with run_command.")
		}
		return nil
	})
}

func (v *visit) reset(s *sandbox, _ place, out *answer) error {
	if s.handle != "" && !s.mustExist {
		return compat.Invalid("sandbox", "is missing; pass the handle of the one to discard")
	}
	if err := v.end(s.name); err != nil {
		return err
	}
	out.output = "The sandbox is discarded. The next call starts a new one."
	if s.handle != "" {
		out.output += " Leave the sandbox argument out of that call."
	}
	return nil
}
