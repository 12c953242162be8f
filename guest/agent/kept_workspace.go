package agent

import (
	"errors"
	"io"
	"io/fs"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"golang.org/x/sys/unix"

	"github.com/rung/rung/api"
	"github.com/rung/rung/guest/protocol"
	"github.com/rung/rung/tiers"
)

// keptSpace is what a session's workspace has beyond a run's. It is safe for concurrent use.
type keptSpace struct {
	work, tmp *area
	limits    api.Limits
	ownKernel bool
	// staged numbers the files on their way in. unchecked counts their bytes since the room was last looked at.
	staged, unchecked atomic.Int64

	// mu makes one step of a change by the host and its entry in the ledger.
	mu     sync.Mutex
	ledger *ledger
	// restored gives the version that an unpacked file had in its last sandbox.
	restored map[uint64]uint64
}

// areaOf splits a path of tiers.Files.
func (k *keptSpace) areaOf(path string) (*area, string) {
	if rest, ok := strings.CutPrefix(path+"/", protocol.Tmp+"/"); ok {
		return k.tmp, strings.TrimSuffix(rest, "/")
	}
	return k.work, path
}

func (k *keptSpace) locate(path string, how way) (place, error) {
	a, rest := k.areaOf(path)
	return a.locate(rest, how)
}

// put places one of a cell's input files. It may replace an earlier read-only one.
func (w *workspace) put(f protocol.File, content io.Reader) error {
	k := w.kept.Load()
	e := tiers.Entry{Path: f.Path, Size: f.Size, Mode: 0o644, Guarded: f.ReadOnly}
	if f.ReadOnly {
		e.Mode = 0o444
	}
	err := k.checkRoom(k.work, f.Size)
	if err == nil {
		var s stamp
		s, err = k.write(e, content, asInput)
		settle(s.changed)
	}
	return k.explain(f.Path, err)
}

// harvestCell sends the files that programs have made or changed since the last
// call, and says whether anything at all has changed. Two cells that end at once
// each get a share, and one whose reader is slow holds up only itself.
func (w *workspace) harvestCell(out *protocol.Writer, call uint64) bool {
	found := w.kept.Load().review()
	slices.Sort(found.written)
	c := consignment{out: out, call: call}
	for _, path := range found.written {
		if len(c.reply.Skipped) > tiers.MaxFiles {
			break
		}
		file, s, err := w.kept.Load().open(path, 0)
		switch {
		case err == nil:
			c.offer(path, file, min(s.size, 1<<50))
			file.Close()
		case !errors.Is(err, fs.ErrNotExist):
			c.reply.Skip(path, "it isn't a regular file")
		}
	}
	c.finish()
	return w.forgotten.Swap(false) || found.any
}

// forgetCell keeps what has changed so far out of the next harvest's files.
func (w *workspace) forgetCell() {
	if w.kept.Load().review().any {
		w.forgotten.Store(true)
	}
}

func (k *keptSpace) review() changes {
	k.mu.Lock()
	found := k.ledger.review(k.work.files)
	k.mu.Unlock()
	if found.latest != 0 {
		settle(found.latest)
	}
	return found
}

var (
	errGuarded    = errors.New("it is a read-only input")
	errNotRegular = errors.New("it isn't a regular file")
	errSparse     = errors.New("it is larger than the workspace")
	errTop        = errors.New("it is the workspace itself")
	errMemory     = errors.New("memory is short")
)

// explain says what a failure means to the caller.
func (k *keptSpace) explain(path string, err error) error {
	code, why := api.CodeInvalidRequest, ""
	args := []any{path}
	switch is := func(target error) bool { return errors.Is(err, target) }; {
	case is(unix.ENOENT):
		code, why = api.CodeNotFound, "doesn't exist: list the folder to see what does"
	case is(errLeaves):
		why = "goes through a link that leads out of the workspace: have a program copy the file in"
	case is(unix.ELOOP):
		why = "goes through too many links: one of them may lead to itself"
	case is(unix.ENOTDIR):
		why = "has a file where a folder is needed: remove the file, or choose another path"
	case is(unix.EISDIR), is(unix.ENOTEMPTY), is(unix.EEXIST):
		why = "is a folder: name a file in it, or remove it first"
	case is(unix.ENAMETOOLONG):
		why, args = "leads to a name that is too long: one may have %d bytes", append(args, protocol.MaxNameBytes)
	case is(unix.EXDEV):
		why = "can't be moved between the workspace and /tmp: have a program do that"
	case is(unix.EINVAL):
		why = "can't be moved into itself: choose another path"
	case is(errNotRegular):
		why = "is a pipe, a socket or a device: only regular files can be read or written"
	case is(errGuarded):
		why = "is a read_only input, or a folder that holds one: it stays until the session ends, unless a run brings another file of that name"
	case is(errTop):
		why = "is the top folder, which can't be moved or removed: name something in it"
	case is(errSparse):
		code, why = api.CodeTooLarge, "is a sparse file, whose size is above the workspace's %d MiB: have a program compress it, or copy out the part that you need"
		args = append(args, k.limits.WorkspaceMB)
	case is(unix.ENOSPC):
		code, why = api.CodeWorkspaceFull, "doesn't fit in what is left of a workspace of %d MiB: remove files (one that it replaces counts too), or start a session with a higher limits.workspace_mb"
		args = append(args, k.limits.WorkspaceMB)
	case is(errMemory), is(unix.ENOMEM):
		code, why = api.CodeWorkspaceFull, "doesn't fit in memory, which the workspace shares with the session's programs: free some, or start a session with limits.memory_mb above %d"
		args = append(args, k.limits.MemoryMB)
	default:
		return err
	}
	return api.Errorf(code, "%.200q "+why, args...)
}
