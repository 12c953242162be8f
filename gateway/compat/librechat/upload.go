package librechat

import (
	"context"
	"errors"
	"io"
	"mime"
	"mime/multipart"
	"net/http"
	"net/url"
	"slices"

	"github.com/rung/rung/api"
	"github.com/rung/rung/dispatch"
	"github.com/rung/rung/gateway/compat"
)

const (
	maxParts      = 1024
	maxFieldBytes = 256
	// formBytes is what a body may hold beyond the largest file.
	formBytes = 16 << 20
)

// knownFields say how the files that follow them are to be kept.
var knownFields = []string{"kind", "id", "version", "entity_id", "read_only"}

type uploadReply struct {
	Message          string     `json:"message"`
	SessionID        string     `json:"session_id"`
	StorageSessionID string     `json:"storage_session_id"`
	Files            []uploaded `json:"files"`
	Succeeded        int        `json:"succeeded"`
	Failed           int        `json:"failed"`
}

type uploaded struct {
	Status   string `json:"status"`
	FileID   string `json:"fileId,omitempty"`
	Filename string `json:"filename"`
	Error    string `json:"error,omitempty"`
}

func (a *adapter) upload(w http.ResponseWriter, r *http.Request) error { return a.receive(w, r, false) }

// uploadBatch goes on after a file whose name is refused.
func (a *adapter) uploadBatch(w http.ResponseWriter, r *http.Request) error {
	return a.receive(w, r, true)
}

// form is an upload on its way in.
type form struct {
	a      *adapter
	r      *http.Request
	batch  bool
	fields url.Values
	// files is nil until the first file, by when the fields have said whose it is.
	files *dispatch.Locker
	reply uploadReply
}

func (a *adapter) receive(w http.ResponseWriter, r *http.Request, batch bool) error {
	_, params, _ := mime.ParseMediaType(r.Header.Get("Content-Type"))
	if params["boundary"] == "" {
		return compat.Invalid("Content-Type", "must be multipart/form-data, with its boundary")
	}
	compat.Unlimit(r)
	anyone, _ := a.locker(r, "")
	body := http.MaxBytesReader(nil, r.Body, anyone.MaxFileBytes()+formBytes)
	f := &form{a: a, r: r, batch: batch, fields: url.Values{}}
	if err := f.read(compat.Form(body, params["boundary"])); err != nil {
		f.discard()
		return err
	}
	// What follows the last boundary is read, so that the connection can serve again.
	_, _ = io.Copy(io.Discard, body)
	f.reply.SessionID, f.reply.Message = f.files.Bucket(), "success"
	f.reply.StorageSessionID = f.reply.SessionID
	if f.reply.Succeeded == 0 {
		f.reply.Message = "error"
	} else if f.reply.Failed > 0 {
		f.reply.Message = "partial_success"
	}
	compat.WriteJSON(w, http.StatusOK, f.reply)
	return nil
}

func (f *form) read(parts *multipart.Reader) error {
	for range maxParts + 1 {
		part, err := parts.NextPart()
		switch {
		case errors.Is(err, io.EOF) && f.files != nil:
			return nil
		case errors.Is(err, io.EOF):
			return compat.Invalid("the body", "holds no file; send one as a part that has a filename")
		case err != nil:
			return malformed(err)
		}
		// Part.FileName would drop the folders.
		_, params, err := mime.ParseMediaType(part.Header.Get("Content-Disposition"))
		if err != nil {
			return compat.Invalid("Content-Disposition", "can't be read; leave quotes and line breaks out of a file's name")
		}
		if name, ok := params["filename"]; ok {
			err = f.file(name, partReader{part})
		} else if slices.Contains(knownFields, params["name"]) {
			err = f.field(params["name"], partReader{part})
		}
		if err != nil {
			return err
		}
	}
	return api.Errorf(api.CodeTooLarge, "the body has over %d parts; send fewer files at once", maxParts)
}

func (f *form) field(name string, content io.Reader) error {
	value, err := io.ReadAll(io.LimitReader(content, maxFieldBytes+1))
	switch {
	case err != nil:
		return err
	case f.files != nil:
		return compat.Invalid(name, "came after a file; send the fields first")
	case len(value) > maxFieldBytes:
		return compat.Invalid(name, "is over %d bytes; shorten it", maxFieldBytes)
	}
	f.fields.Set(name, string(value))
	return nil
}

func (f *form) file(name string, content io.Reader) error {
	h, group := holderOf(f.fields), ""
	if err := h.check(); err != nil {
		return err
	}
	if h.shared() {
		group = h.group()
	}
	if f.files == nil {
		f.files, _ = f.a.locker(f.r, h.user())
	}
	file, err := f.files.Put(f.r.Context(), name, group, f.fields.Get("read_only") == "true", content)
	switch refusal, refused := errors.AsType[*api.Error](err); {
	case err == nil:
		f.reply.Succeeded++
		f.reply.Files = append(f.reply.Files, uploaded{Status: "success", FileID: file.ID, Filename: file.Name})
	case f.batch && refused && refusal.Code == api.CodeInvalidRequest:
		f.reply.Failed++
		f.reply.Files = append(f.reply.Files, uploaded{Status: "error", Filename: name[:min(len(name), maxFieldBytes)], Error: refusal.Message})
	default:
		return err
	}
	return nil
}

// discard removes what a failed upload had kept, since no one will learn the ids. What it can't reach expires.
func (f *form) discard() {
	for _, file := range f.reply.Files {
		if file.FileID != "" {
			_ = f.files.Remove(context.WithoutCancel(f.r.Context()), dispatch.Ref{Bucket: f.files.Bucket(), ID: file.FileID})
		}
	}
}

// partReader makes a part's faults the client's.
type partReader struct{ part *multipart.Part }

func (p partReader) Read(b []byte) (int, error) {
	n, err := p.part.Read(b)
	if err != nil && !errors.Is(err, io.EOF) {
		err = malformed(err)
	}
	return n, err
}

func malformed(err error) error {
	if over, ok := errors.AsType[*http.MaxBytesError](err); ok {
		return api.Errorf(api.CodeTooLarge, "the body is over %d MiB; send fewer files at once, or raise RUNG_FILES_MAX_MB", over.Limit>>20)
	}
	if api.CodeOf(err) != "" {
		return err
	}
	return compat.Invalid("the body", "isn't whole multipart/form-data; send it again")
}
