package sandboxfusion

import (
	"cmp"
	"io/fs"
	"maps"
	"net/http"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/rung/rung/api"
	"github.com/rung/rung/gateway/compat"
)

const (
	// defaultSeconds is SandboxFusion's, for both timeouts.
	defaultSeconds = 10
	// longestSeconds keeps the arithmetic far from overflow.
	longestSeconds = 1e6
	// outputBytes is above the answers of common test sets, which are compared whole.
	outputBytes = 16 << 20
)

type request struct {
	Language       string  `json:"language"`
	Code           *string `json:"code"`
	Stdin          string  `json:"stdin"`
	CompileSeconds float64 `json:"compile_timeout"`
	RunSeconds     float64 `json:"run_timeout"`
	MemoryMB       float64 `json:"memory_limit_MB"`
	// Files holds base64 by path. A null is no file.
	Files map[string]*string `json:"files"`
	Fetch []string           `json:"fetch_files"`

	// sent holds the same by the paths within the workspace.
	sent map[string]string
}

func seconds(asked float64) float64 {
	return min(cmp.Or(max(asked, 0), defaultSeconds), longestSeconds)
}

// patience is how long the reply may take.
func (q *request) patience() time.Duration {
	return time.Duration((seconds(q.CompileSeconds)+seconds(q.RunSeconds))*float64(time.Second)) + slack
}

func (q *request) program(r *http.Request) (*api.RunRequest, error) {
	if q.Code == nil {
		return nil, compat.Invalid("code", "is required; send the program's source")
	}
	body := &api.RunRequest{Language: q.Language, Code: compat.Source(*q.Code), Stdin: q.Stdin}
	timeout, caller := seconds(q.RunSeconds), compat.Caller(r)
	if !compat.BuiltIn(q.Language) {
		timeout += seconds(q.CompileSeconds)
	}
	var tooLong, tooMuch error
	body.Limits.TimeoutMS, tooLong = compat.TimeoutMS(r, "run_timeout", timeout*1000)
	body.Limits.MemoryMB, tooMuch = compat.MemoryMB(r, "memory_limit_MB", q.MemoryMB)
	body.Limits.OutputBytes = min(cmp.Or(caller.Key.Defaults.Limits.OutputBytes, outputBytes), caller.Ceilings().OutputBytes)

	q.sent = map[string]string{}
	for _, name := range slices.Sorted(maps.Keys(q.Files)) {
		if content := q.Files[name]; content != nil {
			body.Files = append(body.Files, api.InputFile{Path: name, Content: *content, Encoding: api.Base64})
			q.sent[inWorkspace(name)] = *content
		}
	}
	for _, name := range q.Fetch {
		if !fs.ValidPath(inWorkspace(name)) {
			return nil, compat.Invalid("fetch_files", "%.200q is outside the working directory, from which alone files come back; write it there", name)
		}
	}
	return body, cmp.Or(tooLong, tooMuch)
}

func inWorkspace(name string) string {
	name = path.Clean(name)
	for _, root := range []string{"/workspace/", "/mnt/data/"} {
		if rest, ok := strings.CutPrefix(name, root); ok {
			return rest
		}
	}
	return name
}
