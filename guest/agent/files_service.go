package agent

import (
	"encoding/json"
	"errors"
	"io"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/rung/rung/api"
	"github.com/rung/rung/guest/protocol"
	"github.com/rung/rung/tiers"
)

var errNotKept = errors.New("the sandbox isn't a session's")

// answer reads a stream's request, and closes the answer that serve has begun: with its byte if it gives one, or with its error.
func answer[T any](conn *protocol.Stream, serve func(*protocol.Parcels, T) ([]byte, error)) {
	parcels := protocol.NewParcels(conn)
	var request T
	_, payload, err := parcels.Next()
	if err == nil {
		err = json.Unmarshal(payload, &request)
	}
	if err == nil {
		payload, err = serve(parcels, request)
	}
	if err == nil {
		parcels.Send(protocol.ParcelEnd, payload)
	} else {
		parcels.SendJSON(protocol.ParcelFailed, failureOf(err))
	}
	_ = parcels.Flush() // The host may have gone.
}

func (a *agent) serveFiles(conn *protocol.Stream) {
	answer(conn, func(parcels *protocol.Parcels, request protocol.FileRequest) ([]byte, error) {
		k := a.workspace.kept.Load()
		if k == nil {
			return nil, errNotKept
		}
		t := &transfer{keptSpace: k, Parcels: parcels}
		if err := t.serve(request); err != nil || !t.partial {
			return nil, k.explain(request.Path, err)
		}
		return []byte{1}, nil
	})
}

// transfer is one request for files.
type transfer struct {
	*keptSpace
	*protocol.Parcels
	encoded []byte
	// A listing may send this many more entries and bytes. It is partial if it left any out.
	entriesLeft, bytesLeft int
	partial                bool
}

func (t *transfer) serve(request protocol.FileRequest) error {
	switch request.Op {
	case protocol.FileStat:
		return t.give(t.stat(request.Path))
	case protocol.FileMkdir:
		return t.give(t.mkdir(request.Path))
	case protocol.FileMove:
		if err := t.move(request.Path, request.To); err != nil {
			return err
		}
		return t.give(t.stat(request.To))
	case protocol.FileRemove:
		return t.remove(request.Path)
	case protocol.FileList:
		return t.list(request.Path, request.Depth, protocol.MaxListed, true)
	case protocol.FileSurvey:
		return t.list(".", tiers.MaxPathBytes, tiers.MaxEntries, false)
	case protocol.FileOpen:
		return t.download(request.Path, followLast)
	case protocol.FileWrite:
		return t.upload(request.Path, request.Size)
	case protocol.FilePack:
		return t.pack()
	case protocol.FileUnpack:
		return t.unpack()
	}
	return protocol.ErrMalformed
}

// give sends an entry, unless it comes with an error. The host knows its path, which a link may have made too long to send.
func (t *transfer) give(e tiers.Entry, err error) error {
	if e.Path = ""; err == nil {
		t.Send(protocol.ParcelEntry, protocol.AppendEntry(nil, e))
	}
	return err
}

func (t *transfer) download(path string, how way) error {
	file, s, err := t.open(path, how)
	if err != nil {
		return err
	}
	defer file.Close()
	if s.size > t.limits.WorkspaceMB<<20 {
		return errSparse
	}
	// What is read from here on is at least as new as the entry's version.
	settle(s.changed)
	t.Send(protocol.ParcelEntry, protocol.AppendEntry(nil, t.entry(path, s)))
	_ = t.SendContent(io.LimitReader(file, s.size), s.size) // The host is told if it has shrunk.
	return nil
}

func (t *transfer) upload(path string, size int64) error {
	if err := t.checkUpload(path, size); err != nil {
		return err
	}
	if t.Send(protocol.ParcelEnd, nil); t.Flush() != nil {
		return t.Err()
	}
	s, err := t.write(tiers.Entry{Path: path}, t.Content(size), asUpload)
	settle(s.changed)
	return t.give(t.entry(path, s), err)
}

// list sends what is in a folder, with paths relative to it. others says whether that includes pipes and sockets.
func (t *transfer) list(path string, depth, limit int, others bool) error {
	p, err := t.locate(path, followLast)
	if err != nil {
		return err
	}
	defer p.close()
	t.entriesLeft, t.bytesLeft = limit, protocol.MaxListingBytes
	return t.listIn(p, "", depth, others)
}

func (t *transfer) listIn(p place, prefix string, depth int, others bool) error {
	folder, err := openFolder(p.folder, p.name)
	if err != nil {
		return err
	}
	defer unix.Close(folder)
	names, err := readFolder(folder)
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		at := place{folder, name, prefix + name}
		e, err := t.describe(at)
		if err != nil || e.Type == api.TypeOther && !others {
			continue
		}
		t.encoded = protocol.AppendEntry(t.encoded[:0], e)
		if t.entriesLeft == 0 || len(t.encoded) > t.bytesLeft || t.Err() != nil {
			t.partial = true
			break
		} else if len(e.Path) > tiers.MaxPathBytes {
			t.partial = true
			continue
		}
		t.entriesLeft, t.bytesLeft = t.entriesLeft-1, t.bytesLeft-len(t.encoded)
		if t.Send(protocol.ParcelEntry, t.encoded); e.Type == api.TypeFolder && depth > 1 {
			// One that a program has just removed or replaced isn't missing.
			err := t.listIn(at, at.path+"/", depth-1, others)
			t.partial = t.partial || err != nil && !errors.Is(err, unix.ENOENT) && !errors.Is(err, unix.ENOTDIR)
		}
	}
	return err
}
