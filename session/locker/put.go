package locker

import (
	"cmp"
	"encoding/json"
	"errors"
	"io"
	"os"
	"syscall"
	"time"

	"github.com/rung/rung/api"
)

// overhead is charged for each file besides its size. It bounds their number, and so the index's memory.
const overhead = 64 << 10

// Put keeps content under a new id, as the Bucket, Name and ReadOnly of file say. After an error nothing of it is left.
func (l *Locker) Put(access Access, file File, content io.Reader) (_ File, err error) {
	file.ID, file.Size, file.StoredAt = "", 0, time.Now().UTC()
	e := &entry{header: header{format, access, file}}
	line, err := json.Marshal(e.header)
	if e.offset = int64(len(line)) + 1; err != nil || e.offset > maxHeaderBytes {
		return File{}, api.Errorf(api.CodeInvalidRequest, "the names of the file and of its owner are too long; shorten them")
	}
	if err := l.reserve(access.Owner, overhead); err != nil {
		return File{}, err
	}
	e.ID = randomID()
	err = l.write(e, append(line, '\n'), content)
	if errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT) {
		err = api.Errorf(api.CodeWorkspaceFull, "the server's disk is full; try again once its operator has made room")
	}

	l.mu.Lock()
	defer l.mu.Unlock()
	if err != nil {
		l.chargeLocked(access.Owner, -overhead-e.Size)
		return File{}, err
	}
	l.addLocked(e)
	return e.File, nil
}

// write gives the file its name only once all of it is on the disk.
func (l *Locker) write(e *entry, head []byte, content io.Reader) error {
	scratch := scratchPrefix + e.ID
	f, err := os.OpenFile(l.path(scratch), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	if _, err = f.Write(head); err == nil {
		_, err = io.Copy(metered{l, e, f}, content)
	}
	if err == nil {
		err = f.Sync()
	}
	if err = cmp.Or(err, f.Close()); err == nil {
		err = os.Rename(l.path(scratch), l.path(e.ID))
	}
	if err != nil {
		l.erase(scratch)
	}
	return err
}

// metered charges for bytes before it writes them, since no one states a size.
type metered struct {
	l  *Locker
	e  *entry
	to io.Writer
}

func (m metered) Write(p []byte) (int, error) {
	size := int64(len(p))
	if m.e.Size+size > m.l.MaxFileBytes() {
		return 0, api.Errorf(api.CodeTooLarge, "the file is over %d MiB; send a smaller one, or raise RUNG_FILES_MAX_MB", m.l.o.FileMB)
	}
	if err := m.l.reserve(m.e.Owner, size); err != nil {
		return 0, err
	}
	m.e.Size += size
	return m.to.Write(p)
}

func (l *Locker) reserve(owner string, bytes int64) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	const full = "%s kept files have reached %d MiB; delete some, wait for them to expire, or raise %s"
	switch {
	case l.used[owner]+bytes > l.o.TenantMB<<20:
		return api.Errorf(api.CodeWorkspaceFull, full, "the tenant's", l.o.TenantMB, "RUNG_FILES_TENANT_MB")
	case l.total+bytes > l.o.DiskMB<<20:
		return api.Errorf(api.CodeWorkspaceFull, full, "the node's", l.o.DiskMB, "RUNG_FILES_DISK_MB")
	}
	l.chargeLocked(owner, bytes)
	return nil
}

func (l *Locker) chargeLocked(owner string, bytes int64) {
	l.total += bytes
	if l.used[owner] += bytes; l.used[owner] == 0 {
		delete(l.used, owner)
	}
}
