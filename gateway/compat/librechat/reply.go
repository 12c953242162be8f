package librechat

import (
	"bytes"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"io"
	"net/http"
	"path"
	"slices"
	"strings"

	"github.com/rung/rung/api"
	"github.com/rung/rung/dispatch"
	"github.com/rung/rung/gateway/compat"
)

// maxNotes bounds the lines about files of one kind, which cost the model's context.
const maxNotes = 10

// replyOf puts a run's values in stdout, and how it ended in stderr.
func replyOf(ran *api.RunReply, limits api.Limits) *execReply {
	reply := &execReply{Stdout: ran.Stdout, Stderr: ran.Stderr}
	var values strings.Builder
	for _, result := range ran.Results {
		if _, ok := figureOf(result); !ok && result["text/plain"] != "" {
			values.WriteString(ended(result["text/plain"]))
		}
	}
	if values.Len() > 0 {
		reply.Stdout = ended(reply.Stdout) + values.String()
	}
	switch ran.Status {
	case api.StatusTimeout:
		reply.note("timed out after %v, and was killed; do less in one call", limits.Timeout())
	case api.StatusMemoryLimit:
		reply.note("ran out of memory at %d MiB, and was killed; hold less data at once", limits.MemoryMB)
	case api.StatusOutputLimit:
		reply.note("printed too much, and was killed; print less, or write to a file")
	case api.StatusCancelled:
		reply.note("was cancelled by the server before it ended")
	case api.StatusError:
		// LibreChat matches the words of some errors, so one that speaks for itself is left alone.
		if strings.TrimSpace(ran.Stderr) == "" {
			reply.note("exited with code %d", ran.ExitCode)
		}
	}
	if ran.Truncated {
		reply.note("the output was too long, and a part of it is left out")
	}
	for _, denial := range ran.Denied {
		reply.Stderr = ended(reply.Stderr) + denial.Line()
	}
	return reply
}

func (e *execReply) note(format string, args ...any) {
	e.Stderr = ended(e.Stderr) + "rung: " + fmt.Sprintf(format, args...) + "\n"
}

func (e *execReply) noteSkipped(what string, files []api.SkippedFile) {
	for _, file := range files[:min(len(files), maxNotes)] {
		e.note("%.200q %s: %s", file.Path, what, file.Reason)
	}
	if len(files) > maxNotes {
		e.note("the same goes for %d more files", len(files)-maxNotes)
	}
}

func ended(text string) string {
	if text == "" || strings.HasSuffix(text, "\n") {
		return text
	}
	return text + "\n"
}

// keep stores what a run made. The program has run, so a file that can't be kept is only a note.
func (e *execReply) keep(r *http.Request, files *dispatch.Locker, ran *api.RunReply) {
	skipped := ran.FilesSkipped
	for _, made := range slices.Concat(ran.Files, figuresOf(ran)) {
		var content io.Reader = strings.NewReader(made.Content)
		if made.Encoding == api.Base64 {
			content = base64.NewDecoder(base64.StdEncoding, content)
		}
		file, err := files.Put(r.Context(), made.Path, "", false, content)
		if r.Context().Err() != nil {
			return
		}
		if err != nil {
			skipped = append(skipped, api.SkippedFile{Path: made.Path, Reason: compat.Judge(r, err).Message})
			continue
		}
		e.Files = append(e.Files, fileRef{ID: file.ID, Name: file.Name, SessionID: file.Bucket, StorageSessionID: file.Bucket})
	}
	e.noteSkipped("was not kept", skipped)
}

// inherit lists the inputs that no new file has replaced.
func (e *execReply) inherit(inputs []dispatch.Input) {
	replaced := map[string]bool{}
	for _, file := range e.Files {
		replaced[file.Name] = true
	}
	for _, input := range inputs {
		if !replaced[input.Path] {
			e.Files = append(e.Files, fileRef{ID: input.ID, Name: input.Path, SessionID: input.Bucket, StorageSessionID: input.Bucket, Inherited: true})
		}
	}
}

// figuresOf gives the pictures that a run showed, as files, which are all that LibreChat displays.
// Programs often save a chart and show it too, so one that saved as many pictures as it showed gets none.
func figuresOf(ran *api.RunReply) (figures []api.OutputFile) {
	for _, result := range ran.Results {
		if figure, ok := figureOf(result); ok && !slices.Contains(figures, figure) {
			figures = append(figures, figure)
		}
	}
	saved := 0
	for _, file := range ran.Files {
		if slices.Contains([]string{".png", ".jpg", ".jpeg", ".gif", ".webp"}, strings.ToLower(path.Ext(file.Path))) {
			saved++
		}
	}
	if saved >= len(figures) {
		return nil
	}
	return figures
}

// figureOf names a picture by its content, so that it doesn't replace an earlier call's.
func figureOf(result api.Bundle) (api.OutputFile, bool) {
	for _, kind := range []struct {
		mime, extension string
		encoding        api.Encoding
	}{{"image/png", "png", api.Base64}, {"image/jpeg", "jpg", api.Base64}, {"image/svg+xml", "svg", api.UTF8}} {
		figure := api.OutputFile{Content: result[kind.mime], Encoding: kind.encoding}
		if data, err := figure.Bytes(); err == nil && len(bytes.TrimSpace(data)) > 0 {
			sum := sha256.Sum256(data)
			figure.Path = fmt.Sprintf("figure-%x.%s", sum[:4], kind.extension)
			return figure, true
		}
	}
	return api.OutputFile{}, false
}
