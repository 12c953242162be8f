package tiers

import (
	"fmt"
	"io/fs"
	"strings"
	"unicode/utf8"

	"github.com/rung/rung/api"
)

// The bounds on the files in one reply.
const (
	MaxFiles     = 1000
	MaxFileBytes = 64 << 20
	MaxPathBytes = 4096
)

// Harvest gathers the files that a run made or changed, within the bounds of
// a reply. Rungs offer files in the order of their paths.
type Harvest struct {
	Files   []File
	Skipped []api.SkippedFile

	bytes int64
}

// Admit says whether a file of this size fits, before it is read. One that
// doesn't is recorded as skipped. One that does must then be passed to Add.
func (h *Harvest) Admit(path string, size int64) bool {
	switch {
	case !utf8.ValidString(path):
		h.Skip(path, "its name isn't UTF-8")
	case !fs.ValidPath(path) || path == "." || len(path) > MaxPathBytes || strings.ContainsRune(path, 0):
		h.Skip(path, "its name isn't a path in the workspace")
	case len(h.Files) >= MaxFiles:
		h.Skip(path, fmt.Sprintf("a reply holds at most %d files", MaxFiles))
	case size < 0 || size > MaxFileBytes-h.bytes:
		h.Skip(path, fmt.Sprintf("a reply holds at most %d MiB of files", MaxFileBytes>>20))
	default:
		return true
	}
	return false
}

// Add keeps a file that Admit let in.
func (h *Harvest) Add(path string, data []byte) {
	h.Files = append(h.Files, File{Path: path, Data: data})
	h.bytes += int64(len(data))
}

// Skip names something that is left out. After MaxFiles names, one last entry stands for the rest.
func (h *Harvest) Skip(path, reason string) {
	switch {
	case len(h.Skipped) < MaxFiles:
		h.Skipped = append(h.Skipped, api.SkippedFile{Path: clip(path), Reason: clip(reason)})
	case len(h.Skipped) == MaxFiles:
		h.Skipped = append(h.Skipped, api.SkippedFile{Path: "*", Reason: "more files were left out than a reply can name"})
	}
}

func clip(s string) string { return Text([]byte(s[:min(len(s), MaxPathBytes)])) }
