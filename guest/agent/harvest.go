package agent

import (
	"hash/maphash"
	"io"
	"io/fs"
	"os"
	"slices"
	"strings"
	"syscall"

	"github.com/rung/rung/guest/protocol"
	"github.com/rung/rung/tiers"
)

// harvest sends the files that are new or changed, and names those it leaves out.
func (w *workspace) harvest(out *protocol.Writer, call uint64) {
	c := consignment{out: out, call: call}
	walk(w.root, "", &c.reply, func(path string, file *os.File, size int64) {
		if before, ok := w.known[path]; ok && before.size == size && before == scan(file, size, nil) {
			return
		}
		if sent, ok := c.offer(path, file, size); ok {
			w.known[path] = sent
		}
	})
	c.finish()
}

// consignment is the files of one reply.
type consignment struct {
	out   *protocol.Writer
	call  uint64
	reply tiers.Harvest
	sent  int64
}

// offer sends a file if the reply has room for it.
func (c *consignment) offer(path string, file *os.File, size int64) (fingerprint, bool) {
	// Contents are streamed, not kept, so the bytes sent so far are counted with each file.
	if !c.reply.Admit(path, c.sent+size) {
		return fingerprint{}, false
	}
	c.reply.Add(path, nil)
	c.sent += size
	c.out.JSON(c.call, protocol.KindFile, protocol.File{Path: path, Size: size})
	return scan(file, size, func(p []byte, more bool) {
		c.out.Frame(protocol.Frame{Call: c.call, Kind: protocol.KindContent, More: more, Payload: p})
	}), true
}

func (c *consignment) finish() {
	for _, skipped := range c.reply.Skipped {
		c.out.JSON(c.call, protocol.KindSkipped, skipped)
	}
}

// acceptChanges makes the workspace as it is now the state that the next harvest compares with.
func (w *workspace) acceptChanges() {
	walk(w.root, "", &tiers.Harvest{}, func(path string, file *os.File, size int64) {
		if size <= tiers.MaxFileBytes {
			w.known[path] = scan(file, size, nil)
		}
	})
}

// scan reads exactly size bytes, with zeros for any that a dying process has just cut off.
func scan(file io.ReaderAt, size int64, each func(p []byte, more bool)) fingerprint {
	var hash maphash.Hash
	hash.SetSeed(hashSeed)
	buffer := make([]byte, min(size, protocol.MaxPayload))
	for at, more := int64(0), true; more; {
		p := buffer[:min(size-at, protocol.MaxPayload)]
		n, _ := file.ReadAt(p, at)
		clear(p[n:])
		_, _ = hash.Write(p)
		at += int64(len(p))
		if more = at < size; each != nil {
			each(p, more)
		}
	}
	return fingerprint{size, hash.Sum64()}
}

// walk visits the regular files below dir in the order of their paths, until reply can name no more.
func walk(dir *os.Root, prefix string, reply *tiers.Harvest, visit func(path string, file *os.File, size int64)) {
	entries, err := list(dir)
	if err != nil {
		reply.Skip(prefix, "the folder can't be read")
	}
	for _, entry := range entries {
		name, path := entry.Name(), prefix+entry.Name()
		switch {
		case len(reply.Skipped) > tiers.MaxFiles:
			return
		case len(path) > tiers.MaxPathBytes:
			reply.Skip(path, "its path is too long")
		case entry.IsDir() && name == "__pycache__":
		case entry.IsDir():
			sub, err := dir.OpenRoot(name)
			if err != nil {
				reply.Skip(path, "the folder can't be read")
				continue
			}
			walk(sub, path+"/", reply, visit)
			sub.Close()
		case !entry.Type().IsRegular() || !visitFile(dir, name, path, visit):
			reply.Skip(path, "it isn't a regular file")
		}
	}
}

func visitFile(dir *os.Root, name, path string, visit func(string, *os.File, int64)) bool {
	file, err := dir.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return false
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil || !info.Mode().IsRegular() {
		return false
	}
	// A sparse file can be of any size. All sizes past the bound are alike, and this one can't overflow a sum.
	visit(path, file, min(info.Size(), 1<<50))
	return true
}

func list(dir *os.Root) ([]fs.DirEntry, error) {
	folder, err := dir.Open(".")
	if err != nil {
		return nil, err
	}
	defer folder.Close()
	entries, err := folder.ReadDir(-1)
	key := func(e fs.DirEntry) string {
		if e.IsDir() {
			return e.Name() + "/"
		}
		return e.Name()
	}
	slices.SortFunc(entries, func(a, b fs.DirEntry) int { return strings.Compare(key(a), key(b)) })
	return entries, err
}
