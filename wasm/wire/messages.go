package wire

import (
	"slices"
	"time"

	"github.com/rung/rung/api"
	"github.com/rung/rung/tiers"
)

// Job is the payload of Run. The host keeps the time and counts the output itself.
type Job struct {
	tiers.Program
	MemoryBytes, WorkspaceBytes int64
}

// Append writes the job.
func (j *Job) Append(b []byte) []byte {
	b = appendNumbers(b, j.MemoryBytes, j.WorkspaceBytes)
	b = appendTexts(appendTexts(b, j.Language), j.Code, j.Stdin)
	b = appendTexts(appendNumbers(b, int64(len(j.Args))), j.Args...)
	b = appendNumbers(b, int64(len(j.Env)))
	for name, value := range j.Env {
		b = appendTexts(b, name, value)
	}
	b = appendNumbers(b, int64(len(j.Files)))
	for _, file := range j.Files {
		b = appendNumbers(AppendPair(b, file.Path, file.Data), flag(file.ReadOnly))
	}
	return b
}

// ParseJob reads a job, whose byte slices are parts of the payload.
func ParseJob(payload []byte) (*Job, error) {
	f := fields{rest: payload}
	j := &Job{MemoryBytes: f.number(), WorkspaceBytes: f.number()}
	j.Language, j.Code, j.Stdin, j.Env = f.text(), f.bytes(), f.bytes(), map[string]string{}
	for range f.count() {
		j.Args = append(j.Args, f.text())
	}
	for range f.count() {
		name := f.text()
		j.Env[name] = f.text()
	}
	for range f.count() {
		j.Files = append(j.Files, tiers.File{Path: f.text(), Data: f.bytes(), ReadOnly: f.number() == 1})
	}
	return j, f.end()
}

// Report is the payload of Done.
type Report struct {
	ExitCode  int
	Exception *api.Exception
	// Killed is StatusMemoryLimit, StatusCancelled after a Stop, or empty.
	Killed api.Status
	// Need is what the program needs that Wasm lacks, and Invalid why it couldn't start.
	Need, Invalid string
	CPU           time.Duration
	PeakMemory    int64
}

// Append writes the report.
func (r *Report) Append(b []byte) []byte {
	b = appendNumbers(b, int64(uint8(r.ExitCode)), int64(r.CPU), r.PeakMemory)
	b = appendNumbers(appendTexts(b, string(r.Killed), r.Need, r.Invalid), flag(r.Exception != nil))
	if e := r.Exception; e != nil {
		b = appendTexts(b, clip(e.Name, maxException), clip(e.Message, maxException), clip(e.Traceback, maxException))
	}
	return b
}

// The bounds on a report's texts.
const maxReason, maxException = 500, 1 << 20

func clip(s string, limit int) string { return tiers.Text([]byte(s[:min(len(s), limit)])) }

// ParseReport reads a report, trusting nothing in it.
func ParseReport(payload []byte) (*Report, error) {
	f := fields{rest: payload}
	r := &Report{
		ExitCode: int(uint8(f.number())), CPU: time.Duration(f.number()), PeakMemory: f.number(),
		Killed: api.Status(f.text()), Need: clip(f.text(), maxReason), Invalid: clip(f.text(), maxReason),
	}
	if f.number() == 1 {
		r.Exception = &api.Exception{Name: clip(f.text(), maxException), Message: clip(f.text(), maxException), Traceback: clip(f.text(), maxException)}
	}
	if !slices.Contains([]api.Status{"", api.StatusMemoryLimit, api.StatusCancelled}, r.Killed) {
		return nil, ErrMalformed
	}
	return r, f.end()
}

// maxTypes bounds the MIME types of one result.
const maxTypes = 64

// AppendBundle writes a Result.
func AppendBundle(b []byte, bundle api.Bundle) []byte {
	types := 0
	for mime, value := range bundle {
		if types++; types <= maxTypes {
			// One that is too long for any reply goes just long enough for the host to see that.
			b = appendTexts(b, mime, value[:min(len(value), tiers.MaxResultBytes)])
			if len(value) >= tiers.MaxResultBytes {
				break
			}
		}
	}
	return b
}

// ParseBundle reads a Result.
func ParseBundle(payload []byte) (api.Bundle, error) {
	f, bundle := fields{rest: payload}, api.Bundle{}
	for types := 0; len(f.rest) > 0 && types < maxTypes; types++ {
		mime := tiers.Text(f.bytes())
		bundle[mime] = tiers.Text(f.bytes())
	}
	return bundle, f.end()
}
