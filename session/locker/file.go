package locker

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"time"
)

// Access says whose a file is, or whom a call speaks for. A file outside the call's Realm is always closed.
type Access struct {
	// Owner is a tenants.Caller's. It stays the same for a tenant's whole life.
	Owner string `json:"owner"`
	Realm string `json:"realm,omitempty"`
	// User closes a file that has no Group to calls that name another user.
	User string `json:"user,omitempty"`
	// Group opens a file to every user, and closes it to calls that name another group.
	Group string `json:"group,omitempty"`
}

func (file Access) opensTo(call Access) bool {
	switch {
	case file.Owner != call.Owner || file.Realm != call.Realm:
		return false
	case file.Group != "":
		return call.Group == "" || call.Group == file.Group
	}
	return file.User == "" || call.User == "" || file.User == call.User
}

// File describes what is kept. It never changes.
type File struct {
	// Bucket groups the files that came together.
	Bucket string `json:"bucket"`
	ID     string `json:"id,omitempty"`
	// Name is the caller's, and names nothing on the host.
	Name     string    `json:"name"`
	ReadOnly bool      `json:"read_only,omitempty"`
	Size     int64     `json:"size,omitempty"`
	StoredAt time.Time `json:"stored_at,omitzero"`
}

// On disk a file is named by its id, and holds its header as a line of JSON and then its content.
const (
	format         = 1
	maxHeaderBytes = 64 << 10
	// scratchPrefix begins the name of a file that is still being written. No id has a dot.
	scratchPrefix = ".new-"
)

var errNewer = errors.New("a later version of Rung wrote it")

// header leaves out the ID and the Size, which the file system knows.
type header struct {
	Format int `json:"format"`
	Access
	File
}

// entry is a file in the index. Its content begins at offset.
type entry struct {
	header
	offset int64
}

func readEntry(path, id string) (*entry, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	info, err := f.Stat()
	if err != nil {
		return nil, err
	}
	line, err := bufio.NewReader(io.LimitReader(f, maxHeaderBytes)).ReadBytes('\n')
	if err != nil {
		return nil, fmt.Errorf("it has no header: %w", err)
	}
	e := &entry{offset: int64(len(line))}
	switch err := json.Unmarshal(line, &e.header); {
	case e.Format > format:
		return nil, errNewer
	case err != nil || e.Format != format || e.Owner == "":
		return nil, errors.New("its header is damaged")
	}
	e.ID, e.Size = id, info.Size()-e.offset
	return e, nil
}
