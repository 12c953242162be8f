package cli

import (
	"errors"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/rung/rung/api"
	"github.com/rung/rung/cmd/rung/internal/termtext"
)

// output prints what a program writes, and its text results.
type output struct {
	stdout, stderr io.WriteCloser
	results        bool
	// midLine is true while stdout's last line is unfinished.
	midLine bool
}

func newOutput(cmd *cobra.Command, results bool) *output {
	return &output{stdout: termtext.Output(cmd.OutOrStdout()), stderr: termtext.Output(cmd.ErrOrStderr()), results: results}
}

func (o *output) event(e api.Event) error {
	to, text := o.stdout, e.Text
	switch _, _, isPicture := picture(e.Result); {
	case e.Kind == api.EventStderr:
		to = o.stderr
	case e.Kind == api.EventResult && o.results && !isPicture && e.Result["text/plain"] != "":
		if text = strings.TrimSuffix(e.Result["text/plain"], "\n") + "\n"; o.midLine {
			text = "\n" + text
		}
	}
	if text == "" {
		return nil
	}
	if e.Kind != api.EventStderr {
		o.midLine = !strings.HasSuffix(text, "\n")
	}
	_, err := io.WriteString(to, text)
	return err
}

// reply prints a run that wasn't streamed.
func (o *output) reply(reply *api.RunReply) error {
	err := o.event(api.Event{Kind: api.EventStdout, Text: reply.Stdout})
	for _, bundle := range reply.Results {
		err = errors.Join(err, o.event(api.Event{Kind: api.EventResult, Result: bundle}))
	}
	return errors.Join(err, o.event(api.Event{Kind: api.EventStderr, Text: reply.Stderr}))
}

func (o *output) close() error { return errors.Join(o.stdout.Close(), o.stderr.Close()) }

// stops says, for each way of being stopped, which flag allows more.
var stops = map[api.Status]string{
	api.StatusTimeout:     "it ran out of time; --timeout allows more",
	api.StatusMemoryLimit: "it ran out of memory; --memory-mb allows more",
	api.StatusOutputLimit: "it wrote too much; --output-bytes allows more",
	api.StatusCancelled:   "the server cancelled it",
}

// remark says what the program's own output doesn't.
func remark(cmd *cobra.Command, reply *api.RunReply) {
	if why := stops[reply.Status]; why != "" {
		note(cmd, "the program was stopped (%s): %s", reply.Status, why)
	} else if reply.Truncated {
		note(cmd, "some output was left out; --output-bytes keeps more")
	}
	if reply.StateLost {
		note(cmd, "the session lost state: %s", reply.StateNote)
	}
	for _, denial := range reply.Denied {
		note(cmd, "denied %s (%s): %s", denial.Host, denial.Rule, denial.Message)
	}
	for _, skipped := range reply.FilesSkipped {
		note(cmd, "%s wasn't returned: %s", skipped.Path, skipped.Reason)
	}
}
