package mcp

import (
	"cmp"
	"encoding/base64"
	"errors"
	"fmt"
	"math"
	"strings"

	"github.com/rung/rung/api"
	"github.com/rung/rung/gateway/compat"
	"github.com/rung/rung/gateway/compat/internal/cells"
	"github.com/rung/rung/gateway/compat/internal/picture"
)

const (
	// These bound a result at some 6,000 tokens.
	stdoutBytes, valuesBytes, stderrBytes = 12 << 10, 6 << 10, 6 << 10
	// overflowPath is in /tmp, so that it isn't among the user's files.
	overflowPath = "/tmp/last-output.txt"
)

type timed struct {
	TimeoutSeconds float64 `json:"timeout_seconds,omitempty" jsonschema:"How long it may run, if it needs more than the default."`
}

type codeArgs struct {
	Code     string `json:"code" jsonschema:"The code to run."`
	Language string `json:"language,omitempty" jsonschema:"python by default. Each language keeps its own variables, and all share the files."`
	timed
	place
}

type commandArgs struct {
	Command string `json:"command" jsonschema:"The command, or several lines of bash."`
	timed
	place
}

func (v *visit) runCommand(s *sandbox, in commandArgs, out *answer) error {
	return v.runCode(s, codeArgs{Code: in.Command, Language: api.Bash, timed: in.timed}, out)
}

func (v *visit) runCode(s *sandbox, in codeArgs, out *answer) error {
	if in.TimeoutSeconds < 0 {
		return compat.Invalid("timeout_seconds", "is negative; leave it out, or give a number of seconds")
	}
	caller := compat.Caller(v.r)
	longest := caller.Ceilings().Timeout().Seconds()
	limits := caller.Limits(api.Limits{TimeoutMS: int64(math.Ceil(1000 * min(in.TimeoutSeconds, longest)))})
	var reply *api.RunReply
	run := func(session string) (began bool, err error) {
		request := compat.Request(v.r, &api.RunRequest{
			Language: in.Language, Code: in.Code, Session: session, Limits: api.Limits{TimeoutMS: limits.TimeoutMS},
		})
		if session != "" {
			request.Emit = func(api.Event) error {
				began = true
				return nil
			}
		}
		reply, err = v.Dispatcher.Run(v.ctx, request)
		return began, err
	}
	err := v.within(s, run)
	if errors.Is(err, errNoLinux) {
		if _, err = run(""); err == nil {
			out.note("No Linux sandbox is available, so this ran by itself: no variables or files are kept, " +
				"and there are no commands or installed packages. Make each call complete in itself.")
		}
	}
	if err != nil {
		return err
	}
	out.failed = reply.Status != api.StatusOK
	out.notes = append(out.notes, cells.Notes(reply, limits)...)
	if reply.Status == api.StatusTimeout {
		out.note("Do less at a time, set timeout_seconds (up to %g), or start it in the background with run_command.", longest)
	}
	v.report(reply, out)
	return nil
}

// report gives a run's output, pictures and files.
func (v *visit) report(reply *api.RunReply, out *answer) {
	var values []string
	var pictures [][]byte
	for _, bundle := range reply.Results {
		if encoded := cmp.Or(bundle["image/png"], bundle["image/jpeg"]); encoded != "" {
			data, _ := base64.StdEncoding.DecodeString(encoded) // What isn't base64 is no picture either, which show says.
			pictures = append(pictures, data)
		} else {
			values = append(values, cmp.Or(bundle["text/markdown"], bundle["text/plain"]))
		}
	}
	value := strings.Join(values, "\n")
	out.output = layOut(cells.Clip(reply.Stdout, stdoutBytes), cells.Clip(value, valuesBytes), cells.Clip(reply.Stderr, stderrBytes))
	if len(reply.Stdout) > stdoutBytes || len(value) > valuesBytes || len(reply.Stderr) > stderrBytes {
		v.keepOverflow(reply.Session, layOut(reply.Stdout, value, reply.Stderr), out)
	}
	if reply.Truncated {
		out.note("Some output was over the key's limit, and is lost. To keep it all, write it to a file.")
	}

	// A chart that is shown is often saved too, and would come twice.
	displayed := len(pictures) > 0
	var names []string
	for _, file := range reply.Files {
		names = append(names, fmt.Sprintf("%.200q (%d bytes)", file.Path, file.Size))
		if displayed || file.Encoding != api.Base64 {
			continue
		}
		if data, err := file.Bytes(); err == nil && picture.Is(data) {
			pictures = append(pictures, data)
		}
	}
	for _, file := range reply.FilesSkipped {
		names = append(names, fmt.Sprintf("%.200q", file.Path))
	}
	if len(names) > 0 {
		out.note("%s", sentence("Files made or changed", names, 1<<10))
	}
	out.show(v.ctx, pictures)
}

// layOut starts each part on a line of its own, and marks where stderr begins.
func layOut(stdout, value, stderr string) (text string) {
	if stderr != "" {
		stderr = "[stderr]\n" + stderr
	}
	for _, part := range []string{stdout, value, stderr} {
		if part != "" && text != "" && !strings.HasSuffix(text, "\n") {
			text += "\n"
		}
		text += part
	}
	return text
}

// keepOverflow saves the whole output, so that reading more of it doesn't take running the code again.
func (v *visit) keepOverflow(session, whole string, out *answer) {
	if session != "" {
		if _, err := v.files(session).Write(v.ctx, overflowPath, strings.NewReader(whole), int64(len(whole))); err == nil {
			out.note("The output was cut. Its %d bytes are in %s until the next long output: use read_file, or grep it.", len(whole), overflowPath)
			return
		}
	}
	out.note("The output was cut. Print only the part that you need.")
}
