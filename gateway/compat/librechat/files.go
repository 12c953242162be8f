package librechat

import (
	"io"
	"mime"
	"net/http"
	"path"
	"strconv"

	"github.com/rung/rung/dispatch"
	"github.com/rung/rung/gateway/compat"
	"github.com/rung/rung/session/locker"
)

// object describes a kept file. LibreChat uploads it again if that is missing, or 23 hours old.
type object struct {
	// Name is the bucket and the id, as clients cut it up.
	Name         string            `json:"name"`
	FileID       string            `json:"fileId"`
	Size         int64             `json:"size"`
	LastModified string            `json:"lastModified"`
	ETag         string            `json:"etag"`
	Metadata     map[string]string `json:"metadata"`
}

func objectOf(f locker.File) object {
	return object{
		Name: f.Bucket + "/" + f.ID, FileID: f.ID, Size: f.Size, LastModified: f.StoredAt.Format("2006-01-02T15:04:05.000Z07:00"),
		ETag: f.ID, Metadata: map[string]string{"original-filename": f.Name},
	}
}

// named finds the file, or the bucket, in the request's URL.
func (a *adapter) named(r *http.Request) (*dispatch.Locker, dispatch.Ref, error) {
	h := holderOf(r.URL.Query())
	files, _ := a.locker(r, h.user())
	return files, dispatch.Ref{Bucket: r.PathValue("bucket"), ID: r.PathValue("id"), Group: h.group()}, h.check()
}

func (a *adapter) list(w http.ResponseWriter, r *http.Request) error {
	files, ref, err := a.named(r)
	if err != nil {
		return err
	}
	listed, err := files.List(r.Context(), ref)
	if err != nil {
		return err
	}
	objects := make([]object, len(listed))
	for i, file := range listed {
		objects[i] = objectOf(file)
	}
	compat.WriteJSON(w, http.StatusOK, objects)
	return nil
}

func (a *adapter) stat(w http.ResponseWriter, r *http.Request) error {
	files, ref, err := a.named(r)
	if err != nil {
		return err
	}
	file, err := files.Stat(r.Context(), ref)
	if err == nil {
		compat.WriteJSON(w, http.StatusOK, objectOf(file))
	}
	return err
}

func (a *adapter) download(w http.ResponseWriter, r *http.Request) error {
	files, ref, err := a.named(r)
	if err != nil {
		return err
	}
	content, file, err := files.Open(r.Context(), ref)
	if err != nil {
		return err
	}
	defer content.Close()
	w.Header().Set("Content-Type", "application/octet-stream")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.Header().Set("Cache-Control", "no-store")
	w.Header().Set("Content-Disposition", mime.FormatMediaType("attachment", map[string]string{"filename": path.Base(file.Name)}))
	w.Header().Set("Content-Length", strconv.FormatInt(file.Size, 10))
	if _, err := io.CopyN(w, content, file.Size); err != nil {
		panic(http.ErrAbortHandler)
	}
	return nil
}

func (a *adapter) remove(w http.ResponseWriter, r *http.Request) error {
	files, ref, err := a.named(r)
	if err == nil {
		err = files.Remove(r.Context(), ref)
	}
	if err == nil {
		compat.WriteJSON(w, http.StatusOK, map[string]string{"message": "success"})
	}
	return err
}
