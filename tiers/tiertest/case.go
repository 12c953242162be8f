package tiertest

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/rung/rung/api"
)

// Case is a request with its right result.
type Case struct {
	Name string
	// Linux is true where Wasm may report a need instead.
	Linux   bool
	Request api.RunRequest
	Want    Want
}

// Want is a result. An unset field wants nothing: status ok, no output, no files.
type Want struct {
	Status api.Status
	// ExitCode is checked for a program that ended by itself. With an Exception it defaults to 1.
	ExitCode int
	Stdout   string
	// StdoutStart, if set, replaces the check of Stdout.
	StdoutStart string
	StderrHas   string
	Truncated   bool
	Exception   string
	// Result is the last bundle's text/plain, unless MIME names a type that some bundle must have.
	Result, MIME string
	Files        map[string]string
}

// Cases lists the requests that break executors, one or more of each kind.
func Cases() []Case {
	cases := slices.Concat(pythonCases(), limitCases(), fileCases(), javaScriptCases(), linuxCases())
	for i := range cases {
		cases[i].Request = Patient(cases[i].Request)
	}
	return cases
}

// Check fails the test where the reply isn't the case's result.
func (c Case) Check(t testing.TB, got *api.RunReply) {
	t.Helper()
	want := c.Want
	expect := func(ok bool, what string, got, want any) {
		t.Helper()
		if !ok {
			t.Errorf("%s: got %#.300v, want %#.300v", what, got, want)
		}
	}
	if want.Exception != "" {
		want.ExitCode, want.StderrHas = cmp.Or(want.ExitCode, 1), cmp.Or(want.StderrHas, want.Exception)
	}
	if want.Status == "" {
		want.Status = map[bool]api.Status{true: api.StatusOK, false: api.StatusError}[want.ExitCode == 0]
		expect(got.ExitCode == want.ExitCode, "exit code", got.ExitCode, want.ExitCode)
		expect(want.StderrHas != "" || got.Stderr == "", "stderr", got.Stderr, "")
	}
	expect(got.Status == want.Status, "status", got.Status, want.Status)
	expect(strings.HasPrefix(got.Stdout, want.StdoutStart), "start of stdout", got.Stdout, want.StdoutStart)
	expect(want.StdoutStart != "" || got.Stdout == want.Stdout, "stdout", got.Stdout, want.Stdout)
	expect(strings.Contains(got.Stderr, want.StderrHas), "part of stderr", got.Stderr, want.StderrHas)
	expect(got.Truncated == want.Truncated, "truncated", got.Truncated, want.Truncated)

	exception := cmp.Or(got.Exception, &api.Exception{})
	expect(exception.Name == want.Exception, "exception", *exception, want.Exception)
	expect(strings.Contains(got.Stderr, exception.Traceback), "traceback in stderr", got.Stderr, exception.Traceback)

	var result string
	var types []string
	for _, bundle := range got.Results {
		result, types = bundle["text/plain"], slices.AppendSeq(types, maps.Keys(bundle))
	}
	expect(want.MIME != "" || result == want.Result, "result", result, want.Result)
	expect(want.MIME == "" || slices.Contains(types, want.MIME), "MIME types", types, want.MIME)

	files := map[string]string{}
	for _, f := range got.Files {
		data, err := f.Bytes()
		expect(err == nil && int64(len(data)) == f.Size, "size of "+f.Path, f.Size, len(data))
		files[f.Path] = string(data)
	}
	expect(maps.Equal(files, want.Files), "files", files, want.Files)
}

func python(code string) api.RunRequest { return api.RunRequest{Code: code} }
func bash(code string) api.RunRequest   { return api.RunRequest{Language: api.Bash, Code: code} }

func javaScript(code string) api.RunRequest {
	return api.RunRequest{Language: api.JavaScript, Code: code}
}

func within(limits api.Limits, request api.RunRequest) api.RunRequest {
	request.Limits = limits
	return request
}

func given(request api.RunRequest, files ...api.InputFile) api.RunRequest {
	request.Files = files
	return request
}
