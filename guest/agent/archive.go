package agent

import (
	"errors"
	"time"

	"golang.org/x/sys/unix"

	"github.com/rung/rung/api"
	"github.com/rung/rung/guest/protocol"
	"github.com/rung/rung/tiers"
)

// eachParcel reads up to a ParcelEnd.
func (t *transfer) eachParcel(use func([]byte) error) error {
	for {
		kind, payload, err := t.Next()
		if err != nil || kind == protocol.ParcelEnd {
			return err
		}
		if err := use(payload); err != nil {
			return err
		}
	}
}

// pack reads all the paths first, as the host doesn't read until it has sent them.
func (t *transfer) pack() error {
	var paths []string
	err := t.eachParcel(func(path []byte) error {
		paths = append(paths, string(path))
		return nil
	})
	for ; len(paths) > 0 && err == nil; paths, err = paths[1:], t.Err() {
		_ = t.download(paths[0], 0) // The host sees which are missing.
	}
	return err
}

func (t *transfer) unpack() error {
	var folders []tiers.Entry
	var failed []string
	err := t.eachParcel(func(payload []byte) error {
		e, err := protocol.ParseEntry(payload)
		if err != nil {
			return err
		}
		var broken error
		if e.Type == api.TypeFile {
			content := t.Content(e.Size)
			_, err = t.write(e, content, asRestore)
			broken = content.Skip()
		} else if err = t.restore(e); err == nil && e.Type == api.TypeFolder {
			folders = append(folders, e)
		}
		if err != nil {
			failed = append(failed, e.Path)
		}
		return broken
	})
	if err != nil {
		return err
	}
	// Filling a folder changes its time.
	for _, e := range folders {
		if p, err := t.work.locate(e.Path, 0); err == nil {
			_ = setModified(p, e.Modified) // Only one that has gone again fails.
			p.close()
		}
	}
	for _, path := range failed {
		t.Send(protocol.ParcelPath, []byte(path))
	}
	settle(time.Now().UnixNano())
	return nil
}

// restore makes a folder or a link.
func (k *keptSpace) restore(e tiers.Entry) error {
	k.mu.Lock()
	defer k.mu.Unlock()
	target := e.Path
	if e.Type == api.TypeFolder {
		target += "/."
	}
	p, err := k.work.locate(target, wayTo(e))
	if err != nil {
		return err
	}
	defer p.close()
	defer k.acceptLocked(k.work, p.path, nil)
	switch {
	case e.Type == api.TypeLink:
		if err := unix.Symlinkat(e.Target, p.folder, p.name); err != nil {
			return err
		}
		return errors.Join(unix.Fchownat(p.folder, p.name, sandboxID, sandboxID, unix.AT_SYMLINK_NOFOLLOW), setModified(p, e.Modified))
	case e.Guarded:
		return nil
	}
	return unix.Fchmod(p.folder, e.Mode)
}
