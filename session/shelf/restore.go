package shelf

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/rung/rung/api"
	"github.com/rung/rung/tiers"
)

// maxNamed bounds the paths that an Incomplete's message gives for each cause.
const maxNamed = 10

// Incomplete is the error of a Restore that brought back all but some files. Its message is fit for the session's user.
type Incomplete struct {
	// Damaged were spoilt on the host's disk, Uncopied never reached it, and Refused weren't taken by the sandbox.
	Damaged, Uncopied, Refused []string
	// Nameless counts the entries whose lines in the manifest are damaged.
	Nameless int
	// Partial is true if the workspace had more entries than a copy holds.
	Partial bool
}

func (e *Incomplete) Error() string {
	var causes []string
	name := func(paths []string, why string) {
		if len(paths) == 0 {
			return
		}
		var quoted []string
		for _, path := range paths[:min(len(paths), maxNamed)] {
			quoted = append(quoted, fmt.Sprintf("%.100q", path))
		}
		if len(paths) > maxNamed {
			quoted = append(quoted, fmt.Sprintf("and %d more", len(paths)-maxNamed))
		}
		causes = append(causes, fmt.Sprintf("%s (%s)", strings.Join(quoted, ", "), why))
	}
	name(e.Damaged, "damaged on the server's disk")
	name(e.Uncopied, "too large to copy, or changing while copied")
	name(e.Refused, "no room in the workspace")
	if e.Nameless > 0 {
		causes = append(causes, fmt.Sprintf("%d whose names are damaged on the server's disk", e.Nameless))
	}
	if e.Partial {
		causes = append(causes, fmt.Sprintf("those beyond %d entries, or with paths too long to list", tiers.MaxEntries))
	}
	return "some files didn't come back: " + strings.Join(causes, "; ")
}

// Restore fills a new Box's workspace with folders, files and links, with
// their modes and times. If only some are missing, the error is an *Incomplete.
func (s *Shelf) Restore(ctx context.Context, to tiers.Files) error {
	archive, err := archiveOf(to)
	if err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	m, err := s.load(true)
	if err != nil {
		return err
	}
	// The next Sync must look at the manifest, whatever comes of this.
	clear(s.synced[:])
	var total int64
	for _, i := range m.items {
		if i.Data != "" {
			total += i.Size
		}
	}
	ctx, cancel := context.WithTimeout(ctx, timeFor(len(m.items), total))
	defer cancel()
	missing := &Incomplete{Nameless: max(m.Items-len(m.items), 0), Partial: m.Partial}
	damaged := map[string]bool{}
	failed, err := archive.Unpack(ctx, func(yield func(tiers.Entry, io.Reader) bool) {
		content := &dataReader{dir: s.dir}
		defer content.close()
		for _, i := range m.items {
			switch {
			case i.Type != api.TypeFile:
				if !yield(i.entry(), nil) {
					return
				}
			case i.Data == "":
				missing.Uncopied = append(missing.Uncopied, string(i.Path))
			default:
				if content.seek(i); !yield(i.entry(), content) {
					return
				} else if content.damaged {
					missing.Damaged, damaged[string(i.Path)] = append(missing.Damaged, string(i.Path)), true
				}
			}
		}
	})
	missing.Refused = slices.DeleteFunc(failed, func(path string) bool { return damaged[path] })
	if err != nil || !missing.Partial && missing.Nameless+len(missing.Damaged)+len(missing.Uncopied)+len(missing.Refused) == 0 {
		return err
	}
	return missing
}
