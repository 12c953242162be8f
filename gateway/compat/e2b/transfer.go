package e2b

import (
	"cmp"
	"compress/gzip"
	"errors"
	"io"
	"mime"
	"mime/multipart"
	"net/http"
	"path"
	"strconv"
	"strings"

	"github.com/rung/rung/api"
	"github.com/rung/rung/gateway/compat"
)

// maxParts bounds the files of one upload.
const maxParts = 10_000

func (a *adapter) download(w http.ResponseWriter, r *http.Request) error {
	content, info, err := a.files(r).Open(r.Context(), absolute(r.URL.Query().Get("path")))
	if err != nil {
		return err
	}
	defer content.Close()
	w.Header().Set("Content-Type", "application/octet-stream")
	w.Header().Set("Content-Disposition", "attachment")
	w.Header().Set("Content-Length", strconv.FormatInt(info.Size, 10))
	if _, err := io.Copy(w, content); err != nil {
		_ = compat.Judge(r, err) // Only the log can still be told.
		panic(http.ErrAbortHandler)
	}
	return nil
}

type written struct {
	Name string `json:"name"`
	Path string `json:"path"`
	Type string `json:"type"`
}

// upload takes one file as the body, or any number as a form. Each is whole or absent, and those before a failure stay.
func (a *adapter) upload(w http.ResponseWriter, r *http.Request) error {
	compat.Unlimit(r)
	// The workspace bounds the files. This bounds what is around them, before and after decompression.
	most := 2 * compat.Caller(r).Ceilings().WorkspaceMB << 20
	body, size := io.Reader(&bounded{r.Body, most}), r.ContentLength
	switch encoding := r.Header.Get("Content-Encoding"); encoding {
	case "", "identity":
	case "gzip":
		unzipped, err := gzip.NewReader(body)
		if err != nil {
			return broken(err)
		}
		body, size = &bounded{unzipped, most}, -1
	default:
		return notSupported("uploads in that Content-Encoding", "use gzip, or none")
	}
	var list []written
	write := func(given string, content io.Reader, size int64) error {
		if given == "" {
			return compat.Invalid("path", "is missing; name the file")
		}
		name := absolute(given)
		list = append(list, written{path.Base(name), name, "file"})
		_, err := a.files(r).Write(r.Context(), name, content, size)
		return err
	}
	var err error
	named := r.URL.Query().Get("path")
	if kind, params, _ := mime.ParseMediaType(r.Header.Get("Content-Type")); kind == "multipart/form-data" {
		err = eachFile(compat.Form(body, params["boundary"]), func(name string, content io.Reader) error {
			return write(cmp.Or(named, name), &bounded{content, most}, -1)
		})
	} else {
		err = write(named, body, size)
	}
	if err == nil {
		compat.WriteJSON(w, http.StatusOK, list)
	}
	return err
}

// formEscapes are those that a form's file names are sent with.
var formEscapes = strings.NewReplacer("%22", `"`, "%0A", "\n", "%0D", "\r")

func eachFile(form *multipart.Reader, do func(name string, content io.Reader) error) error {
	for count, found := 0, false; ; count++ {
		part, err := form.NextRawPart()
		switch {
		case errors.Is(err, io.EOF) && found:
			return nil
		case errors.Is(err, io.EOF):
			return compat.Invalid("the body", "holds no file; send one as a part named file")
		case err != nil:
			return broken(err)
		case count == maxParts:
			return api.Errorf(api.CodeTooLarge, "the upload has over %d files, and only those were written; send the rest in another", maxParts)
		}
		// Part.FileName would drop the folders.
		_, params, _ := mime.ParseMediaType(part.Header.Get("Content-Disposition"))
		if params["filename"] == "" && params["name"] != "file" {
			continue // A mere field would overwrite the file that the URL names.
		}
		found = true
		if err := do(formEscapes.Replace(params["filename"]), part); err != nil {
			return err
		}
	}
}

// bounded reads an upload, and fails only with errors that are meant for the caller.
type bounded struct {
	from io.Reader
	left int64
}

func (b *bounded) Read(p []byte) (int, error) {
	n, err := b.from.Read(p)
	switch b.left -= int64(n); {
	case b.left < 0:
		return 0, api.Errorf(api.CodeTooLarge, "the upload is larger than any workspace of this tenant; send less")
	case err == nil || errors.Is(err, io.EOF):
		return n, err
	}
	return n, broken(err)
}
