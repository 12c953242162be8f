// Package soak holds a cluster of real servers under mixed traffic while it kills
// their parts. Its tests drive that; the package itself is the judge, which says
// whether an answer is right, an error is explained, and a resource came back.
package soak

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/rung/rung/api"
)

var anyMarker = regexp.MustCompile(`mark-\d+-end`)

func marker(serial int64) string { return fmt.Sprintf("mark-%d-end", serial) }

// foreign finds another job's marker anywhere in an answer.
func foreign(own string, answer ...any) error {
	text, err := json.Marshal(answer)
	for _, found := range anyMarker.FindAll(text, -1) {
		if string(found) != own {
			return fmt.Errorf("it holds %s, which is another's: %.600s", found, text)
		}
	}
	return err
}

// want is a program's right answer.
type want struct {
	// status is ok unless set.
	status         api.Status
	exitCode       int
	stdout, stderr string
	// exception is the message of an uncaught one, whose traceback then stands for stderr.
	exception string
	result    string
	files     map[string]string
	// tiers are those that may give the answer.
	tiers []api.Tier
	// endless is true of a program that only a kill ends.
	endless bool
}

// check compares a reply with the right one.
func (w want) check(r *api.RunReply) error {
	status, exitCode := cmp.Or(w.status, api.StatusOK), w.exitCode
	stopped := status != api.StatusOK && status != api.StatusError
	if stopped {
		exitCode = 137
	}
	files, result, exception := map[string]string{}, "", ""
	for _, file := range r.Files {
		files[file.Path] = file.Content
	}
	for _, bundle := range r.Results {
		result += bundle["text/plain"]
	}
	if r.Exception != nil {
		exception = r.Exception.Message
	}
	var wrong string
	switch {
	case w.endless:
		wrong = "it can end only by a kill, which is an error"
	case r.Status != status || r.ExitCode != exitCode:
		wrong = fmt.Sprintf("it should end with %s and the exit code %d", status, exitCode)
	case !slices.Contains(w.tiers, r.Tier):
		wrong = fmt.Sprintf("it should run on one of %v", w.tiers)
	case r.Truncated != (status == api.StatusOutputLimit):
		wrong = "only a flood is truncated"
	case !w.printed(r.Stdout):
		wrong = fmt.Sprintf("it should print %.200q", w.stdout)
	case exception != w.exception || !strings.Contains(r.Stderr, exception):
		wrong = fmt.Sprintf("its exception should be %q", w.exception)
	case exception == "" && !stopped && r.Stderr != w.stderr:
		wrong = fmt.Sprintf("its stderr should be %q", w.stderr)
	case result != w.result:
		wrong = fmt.Sprintf("its result should be %q", w.result)
	case !maps.Equal(files, w.files):
		wrong = fmt.Sprintf("its files should be %.200q", w.files)
	default:
		return nil
	}
	return errors.New(wrong + ", but " + describe(r))
}

func (w want) printed(stdout string) bool {
	switch w.status {
	case api.StatusOutputLimit:
		return strings.HasPrefix(stdout, w.stdout)
	case api.StatusTimeout, api.StatusMemoryLimit: // On a loaded host the line may not have got out.
		return strings.HasPrefix(w.stdout, stdout)
	}
	return stdout == w.stdout
}

// checkEvents compares the stdout that a stream showed with its reply, which is nil if it gave none.
func (w want) checkEvents(shown string, r *api.RunReply) error {
	switch {
	case r == nil && (strings.HasPrefix(w.stdout, shown) || w.printed(shown)):
	case r != nil && (shown == r.Stdout || r.Truncated && w.printed(shown)):
	default:
		return fmt.Errorf("its events showed %.200q", shown)
	}
	return nil
}

func describe(r *api.RunReply) string {
	return fmt.Sprintf("%s on %s of %s gave %s, exit code %d, stdout %.200q, stderr %.400q, results %.200q, %d files and the note %q",
		r.ID, r.Tier, r.Route.Node, r.Status, r.ExitCode, r.Stdout, r.Stderr, r.Results, len(r.Files), r.StateNote)
}
