package jupyter

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/rung/rung/api"
	"github.com/rung/rung/gateway/compat"
	"github.com/rung/rung/gateway/compat/internal/cells"
	"github.com/rung/rung/gateway/compat/internal/picture"
)

// inlineMagic asks for what happens anyway. Models write it when they are told that they are in Jupyter.
// The pattern also takes each string of several lines, so that no line within one is mistaken for it.
var inlineMagic = regexp.MustCompile(`(?ms)("""(?:\\.|[^\\])*?"""|'''(?:\\.|[^\\])*?''')|^%matplotlib inline[ \t\r]*$`)

// cell is one execute_request.
type cell struct {
	*channel
	req    *request
	fitter picture.Fitter
	// notes tell what was shrunk or left out.
	notes []string
}

// execute runs a cell, and gives the content of its execute_reply.
func (c *channel) execute(req *request) fields {
	c.executions++
	run := &cell{channel: c, req: req, fitter: picture.Fitter{MaxSide: maxPictureSide, OnlyPNG: true}}
	failed, err := run.run()
	if err != nil {
		refusal := compat.Judge(c.r, err)
		failed = failure("RungError", refusal.Message, "Rung refused the run ("+string(refusal.Code)+"): "+refusal.Message)
	}
	reply := fields{"status": "ok", "execution_count": c.executions, "user_expressions": fields{}, "payload": []any{}}
	if failed != nil {
		run.publish("error", failed)
		maps.Copy(reply, failed)
		reply["status"] = "error"
	}
	return reply
}

// run gives the content of an error message, unless the cell ended well.
func (c *cell) run() (failed fields, err error) {
	body := &api.RunRequest{Code: inlineMagic.ReplaceAllString(c.req.Content.Code, "$1")}
	if strings.TrimSpace(body.Code) == "" {
		return nil, nil
	}
	request := compat.Request(c.r, body)
	// The socket may have outlasted the key, or its tenant's policy.
	if request.Caller, err = c.Tenants.CallerByKeyID(request.Caller.Key.ID); err != nil {
		return nil, err
	}
	limits := request.Caller.Limits(api.Limits{})
	if c.session != nil {
		body.Session, body.Limits.TimeoutMS = c.session.ID, limits.TimeoutMS
	} else if c.executions > 1 {
		c.note("This kernel has no session, so nothing is kept from its earlier cells.")
	}
	// stderr is held back, since it ends with the traceback, which the error message has.
	request.Emit = func(e api.Event) error {
		switch e.Kind {
		case api.EventStdout:
			c.stream("stdout", e.Text)
		case api.EventResult:
			c.display(e.Result, e.Last)
		}
		return c.ctx.Err()
	}
	reply, err := c.Dispatcher.Run(c.ctx, request)
	if err != nil {
		return nil, err
	}
	if reply.Truncated {
		c.note("Some output was over the key's limit, and is left out.")
	}
	return c.finish(reply, cells.Notes(reply, limits)), nil
}

// finish sends stderr and the notes. endings are those of cells.Notes.
func (c *cell) finish(reply *api.RunReply, endings []string) (failed fields) {
	stderr := reply.Stderr
	switch e := reply.Exception; {
	case e != nil && reply.Status == api.StatusError:
		if at := strings.LastIndex(stderr, e.Traceback); at >= 0 {
			stderr = stderr[:at] + stderr[at+len(e.Traceback):]
		}
		failed = failure(e.Name, e.Message, e.Traceback)
	case reply.Status != api.StatusOK && len(endings) > 0:
		failed, endings = failure(string(reply.Status), endings[0], ""), endings[1:]
	}
	// Open WebUI joins all these with nothing between.
	notes := slices.Concat(c.notes, endings)
	if stderr != "" && !strings.HasSuffix(stderr, "\n") && (len(notes) > 0 || failed != nil) {
		stderr += "\n"
	}
	for _, note := range notes {
		stderr += note + "\n"
	}
	c.stream("stderr", stderr)
	return failed
}

// failure is the content of an error message. Open WebUI shows only its traceback.
func failure(name, message, traceback string) fields {
	traceback = cells.Clip(cmp.Or(traceback, message), maxTextBytes/2)
	return fields{
		"ename": cells.Clip(name, 1<<10), "evalue": cells.Clip(message, 8<<10),
		"traceback": strings.Split(strings.TrimSuffix(traceback, "\n"), "\n"),
	}
}
