package e2b

import (
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/rung/rung/api"
	"github.com/rung/rung/gateway/compat"
)

type execution struct {
	Code     string            `json:"code"`
	Language string            `json:"language"`
	Context  string            `json:"context_id"`
	Env      map[string]string `json:"env_vars"`
}

// output is one line of an execution's reply.
type output map[string]any

func (a *adapter) execute(w http.ResponseWriter, r *http.Request) (err error) {
	var asked execution
	if err := compat.ReadJSON(r, &asked); err != nil {
		return err
	}
	c := api.Context{Language: asked.Language}
	if asked.Context != "" {
		if asked.Language != "" {
			return compat.Invalid("language", "comes with the context; give only one of the two")
		}
		if c, err = a.findContext(r, asked.Context); err != nil {
			return err
		}
	}
	if asked.Code == "" {
		asked.Code = "\n" // A notebook takes an empty cell.
	}
	out := newStream(w, "application/x-ndjson")
	request := compat.Request(r, &api.RunRequest{Session: sandboxID(r), Context: c.Name, Language: c.Language, Code: asked.Code, Env: asked.Env})
	request.Dir, request.Emit = c.Dir, func(e api.Event) error { return tell(out, e) }
	// Node's fetch gives up on a silent reply. Python's timeout is one of silence, so a ping would defeat it.
	stop := func() {}
	if fromFetch(r) {
		stop = out.keepAlive(func() error { return out.line(output{"type": "keepalive"}) })
	}
	defer stop()
	reply, err := a.Dispatcher.Run(r.Context(), request)
	stop()
	switch {
	case err == nil:
		for _, o := range closing(reply) {
			_ = out.line(o) // It fails only if the client has gone.
		}
	case out.hasBegun():
		refusal := compat.Judge(r, a.explain(r, err))
		_ = out.line(failed("SandboxError", string(refusal.Code)+": "+refusal.Message))
	default:
		return err
	}
	return nil
}

func tell(out *stream, e api.Event) error {
	switch e.Kind {
	case api.EventStdout, api.EventStderr:
		return out.line(printed(e.Kind, e.Text))
	case api.EventResult:
		return out.line(resultOf(e.Result, e.Last))
	default:
		// The SDKs start a cell's own timeout when the headers come.
		return out.write(nil)
	}
}

func printed(kind api.EventKind, text string) output {
	return output{"type": kind, "text": text, "timestamp": time.Now().UnixNano()}
}

var formats = map[string]string{
	"text/plain": "text", "text/html": "html", "text/markdown": "markdown", "text/latex": "latex", "image/svg+xml": "svg",
	"image/png": "png", "image/jpeg": "jpeg", "application/pdf": "pdf", "application/javascript": "javascript",
}

func resultOf(bundle api.Bundle, last bool) output {
	result, extra := output{"type": "result", "is_main_result": last}, output{}
	for mediaType, text := range bundle {
		var value any = text
		if parsed := jsontext.Value(text); strings.HasSuffix(mediaType, "json") && parsed.IsValid() {
			value = parsed
		}
		switch name, known := formats[mediaType]; {
		case name == "text":
			result[name] = unquote(text)
		case known:
			result[name] = text
		case mediaType == "application/json":
			result["json"] = value
		default:
			extra[mediaType], result["extra"] = value, extra
		}
	}
	return result
}

// unquote takes the quotes off a string's repr, since code written for E2B expects the bare text.
func unquote(text string) string {
	if n := len(text); n >= 2 && text[0] == text[n-1] && (text[0] == '\'' || text[0] == '"') {
		return text[1 : n-1]
	}
	return text
}

func failed(name, value string) output {
	return output{"type": "error", "name": name, "value": value, "traceback": name + ": " + value + "\n"}
}

// closing tells what only the end of a run shows. What E2B has no field for goes to stderr.
func closing(reply *api.RunReply) (lines []output) {
	for _, denial := range reply.Denied {
		lines = append(lines, printed(api.EventStderr, denial.Line()))
	}
	if reply.StateLost {
		lines = append(lines, printed(api.EventStderr, "rung: "+reply.StateNote+"\n"))
	}
	if reply.Cell > 0 {
		lines = append(lines, output{"type": "number_of_executions", "execution_count": reply.Cell})
	}
	switch e := reply.Exception; {
	case reply.Status == api.StatusTimeout:
		return append(lines, failed("TimeoutError", "the cell reached limits.timeout_ms, of the key's defaults or the tenant"))
	case reply.Status == api.StatusMemoryLimit:
		return append(lines, failed("MemoryError", "the sandbox ran out of memory; create one with more, or raise the key's default limits.memory_mb"))
	case reply.Status == api.StatusOutputLimit:
		return append(lines, failed("OutputLimitError", "the cell wrote too much; write to a file, or raise the key's default limits.output_bytes"))
	case reply.Status == api.StatusCancelled:
		return append(lines, failed("KeyboardInterrupt", "the cell was interrupted, or its sandbox was killed or reached its timeout"))
	case e != nil:
		return append(lines, output{"type": "error", "name": e.Name, "value": e.Message, "traceback": e.Traceback})
	case reply.Status != api.StatusOK:
		return append(lines, failed("SystemExit", strconv.Itoa(reply.ExitCode)))
	}
	return lines
}
