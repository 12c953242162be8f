package dispatch

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/rung/rung/api"
	"github.com/rung/rung/session/locker"
)

// Locker is one request's way to the files that are kept outside sandboxes, on
// any node. It counts as one request, however many files it moves, and is for one goroutine.
type Locker struct {
	d     *Dispatcher
	c     Call
	realm string
	// counted is true once the quota has let the request in.
	counted bool
	// bucket holds all that Put has kept.
	bucket string
}

// Locker reaches the files of the caller's tenant that are in a realm and open to c.User, as locker.Access describes.
func (d *Dispatcher) Locker(c Call, realm string) *Locker { return &Locker{d: d, c: c, realm: realm} }

// Ref names a kept file. Group is the one that the call is on behalf of, if any.
type Ref struct{ Bucket, ID, Group string }

// Counted says that the quota has let this request in already, as it has for a run's own output.
func (l *Locker) Counted() { l.counted = true }

// MaxFileBytes is the size of the largest file that this node would keep.
func (l *Locker) MaxFileBytes() int64 {
	if l.d.locker == nil {
		return 0
	}
	return l.d.locker.MaxFileBytes()
}

// Bucket is where Put has kept its files, or else one that stays empty.
func (l *Locker) Bucket() string {
	if l.bucket == "" {
		return locker.NewBucket(l.d.ladder.offer.Home, l.c.Caller.Owner())
	}
	return l.bucket
}

// Put keeps a file for a group, or else for the user. Its name is a path in a workspace.
func (l *Locker) Put(ctx context.Context, name, group string, readOnly bool, content io.Reader) (locker.File, error) {
	e := l.errand(opFileUpload, Ref{Bucket: l.bucket, Group: group})
	e.Kept.File.Name, e.Kept.File.ReadOnly, e.upload = name, readOnly, content
	got, err := l.call(ctx, e)
	if err != nil {
		return locker.File{}, err
	}
	l.bucket = got.Kept[0].Bucket
	return got.Kept[0], nil
}

// List gives the files of ref's bucket, oldest first.
func (l *Locker) List(ctx context.Context, ref Ref) ([]locker.File, error) {
	got, err := l.call(ctx, l.errand(opFileList, ref))
	return got.Kept, err
}

// Stat describes a file.
func (l *Locker) Stat(ctx context.Context, ref Ref) (locker.File, error) {
	files, err := l.List(ctx, ref)
	for _, file := range files {
		if file.ID == ref.ID {
			return file, nil
		}
	}
	if err == nil {
		err = locker.NotFound()
	}
	return locker.File{}, err
}

// Open gives a file's content, which must be closed.
func (l *Locker) Open(ctx context.Context, ref Ref) (io.ReadCloser, locker.File, error) {
	got, err := l.call(ctx, l.errand(opFileDownload, ref))
	if err != nil {
		return nil, locker.File{}, err
	}
	return got.download, got.Kept[0], nil
}

// Remove deletes a file.
func (l *Locker) Remove(ctx context.Context, ref Ref) error {
	_, err := l.call(ctx, l.errand(opFileDelete, ref))
	return err
}

func (l *Locker) errand(o op, ref Ref) *errand {
	return &errand{Op: o, ID: l.c.ID, KeyID: l.c.Caller.Key.ID, User: l.c.User, Kept: &keptAsk{
		Realm: l.realm, Group: ref.Group, File: locker.File{Bucket: ref.Bucket, ID: ref.ID},
	}}
}

func (l *Locker) call(ctx context.Context, e *errand) (result, error) {
	began := time.Now()
	return bound(ctx, l.c.Caller, e, func(ctx context.Context) (result, error) {
		if !l.counted && l.d.meter != nil {
			if _, err := l.d.meter.Count(ctx, l.c.Caller, false); err != nil {
				return result{}, err
			}
			l.counted = true
		}
		if err := e.checkKept(); err != nil {
			return result{}, err
		}
		if e.Op == opFileUpload && e.Kept.File.Bucket == "" {
			return l.d.placeFile(ctx, l.c.Caller, e)
		}
		return l.d.deliverFile(ctx, l.c.Caller, e)
	}, func(end ending) { l.record(e, began, end) })
}

// record keeps no file's name, nor its id, which can be all that guards it.
func (l *Locker) record(e *errand, began time.Time, end ending) {
	if l.d.audit == nil || e.Op == opFileList {
		return
	}
	now := time.Now()
	record := api.AuditRecord{
		Time: now, Kind: api.AuditSession, Action: string(e.Op), ID: l.c.ID, Node: l.d.node, TotalMS: milliseconds(now.Sub(began)),
		Tenant: l.c.Caller.Tenant.Name, Key: l.c.Caller.Key.ID, User: label(l.c.User), Protocol: l.c.Protocol, Outcome: string(api.StatusOK),
	}
	if e.Op != opFileDelete {
		record.Detail = fmt.Sprintf("%d bytes", end.bytes)
	}
	switch refusal, refused := errors.AsType[*api.Error](end.err); {
	case refused:
		record.Outcome = string(refusal.Code)
	case errors.Is(end.err, context.Canceled) || errors.Is(end.err, context.DeadlineExceeded):
		record.Outcome = string(api.StatusCancelled)
	case end.err != nil:
		record.Outcome = string(api.CodeInternal)
	}
	if l.d.worthKeeping(&record) {
		l.d.audit.Record(record)
	}
}
