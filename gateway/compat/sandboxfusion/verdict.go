package sandboxfusion

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"maps"
	"strings"

	"github.com/rung/rung/api"
	"github.com/rung/rung/gateway/compat"
)

// The statuses of a verdict. The last says that the program couldn't be judged.
const (
	success      = "Success"
	failed       = "Failed"
	sandboxError = "SandboxError"
)

type verdict struct {
	Status  string `json:"status"`
	Message string `json:"message"`
	// Compile is always null: compiling is part of the run.
	Compile *result           `json:"compile_result"`
	Run     *result           `json:"run_result"`
	Node    string            `json:"executor_pod_name"`
	Files   map[string]string `json:"files"`
}

type result struct {
	Status     string  `json:"status"`
	Seconds    float64 `json:"execution_time"`
	ReturnCode *int    `json:"return_code"`
	Stdout     string  `json:"stdout"`
	Stderr     string  `json:"stderr"`
}

func (q *request) verdict(reply *api.RunReply) verdict {
	run := &result{Status: "Finished", Seconds: reply.Usage.RunMS / 1000, ReturnCode: &reply.ExitCode, Stdout: reply.Stdout, Stderr: reply.Stderr}
	files, missed := q.fetch(reply)
	v := verdict{Status: success, Message: compat.Stopped(reply), Run: run, Node: reply.Route.Node, Files: files}
	switch {
	case reply.Status == api.StatusTimeout:
		v.Status, run.Status, run.ReturnCode = failed, "TimeLimitExceeded", nil
	case reply.Status == api.StatusOutputLimit:
		// The limit is Rung's, and the program may have been right.
		v.Status, v.Message = sandboxError, v.Message+"; raise limits.output_bytes in the key's defaults"
	case reply.Status != api.StatusOK:
		v.Status = failed
	case compat.Cut(reply, reply.Stdout):
		v.Status, v.Message = sandboxError, "stdout is too long to be returned whole; raise limits.output_bytes in the key's defaults"
	case missed != "":
		v.Status, v.Message = sandboxError, missed
	}
	return v
}

// fetch leaves out the files that don't exist, as SandboxFusion does. missed tells of one that does, and can't be had.
func (q *request) fetch(reply *api.RunReply) (files map[string]string, missed string) {
	if len(q.Fetch) == 0 {
		return nil, ""
	}
	all := maps.Clone(q.sent) // A reply has only the files that changed.
	for _, file := range reply.Files {
		if all[file.Path] = file.Content; file.Encoding != api.Base64 {
			all[file.Path] = base64.StdEncoding.EncodeToString([]byte(file.Content))
		}
	}
	skipped := map[string]string{}
	for _, file := range reply.FilesSkipped {
		skipped[strings.TrimSuffix(file.Path, "/")] = file.Reason
	}
	files = map[string]string{}
	// One file under many spellings would make a small request a huge reply.
	seen := map[string]bool{}
	for _, name := range q.Fetch {
		path := inWorkspace(name)
		content, exists := all[path]
		reason := skipped[path]
		if !exists {
			reason = cmp.Or(reason, skipped["*"])
		}
		if reason != "" {
			missed = fmt.Sprintf("fetch_files: %.200q can't be returned: %s", name, reason)
		} else if exists && !seen[path] {
			files[name], seen[path] = content, true
		}
	}
	return files, missed
}
