package dispatch

import (
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/rung/rung/api"
	"github.com/rung/rung/tiers"
)

// with lays JSON fields over a valid body.
func (r *rig) with(fields string) *rig {
	r.Body = &api.RunRequest{Code: "1"}
	if err := json.Unmarshal([]byte("{"+fields+"}"), r.Body); err != nil {
		r.t.Fatal(err)
	}
	return r
}

func paths(names ...string) string {
	return `"files": [{"path": "` + strings.Join(names, `"}, {"path": "`) + `"}]`
}

func TestBadValuesNameTheirField(t *testing.T) {
	long := func(n int) string { return strings.Repeat("a", n) }
	for field, bodies := range map[string][]string{
		"code":     {`"code": ""`, `"language": "wasm", "code": "!!"`, `"language": "wasm", "code": "aGVsbG8="`},
		"language": {`"language": "cobol"`, `"language": "` + long(1e5) + `"`},
		"image":    {`"image": "nope"`, `"image": "../etc"`},
		"user":     {`"user": "` + long(257) + `"`},
		"session":  {`"session": "` + long(257) + `"`},
		"args":     {`"args": [` + strings.Repeat(`"",`, maxWords) + `""]`},
		"args[1]":  {`"args": ["", "a\u0000"]`, `"args": ["", "` + long(maxWordBytes+1) + `"]`},
		"env":      {`"env": {"": "a"}`, `"env": {"A=B": ""}`, `"env": {"1A": ""}`, `"env": {"A\u0000": ""}`, `"env": {"é": ""}`},
		"env.A":    {`"env": {"A": "\u0000"}`, `"env": {"A": "` + long(maxWordBytes-1) + `"}`},

		"args and env":            {`"args": [` + strings.Repeat(`"`+long(1e5)+`",`, 11) + `""]`},
		"risk.author":             {`"risk": {"author": "me"}`},
		"risk.reach":              {`"risk": {"reach": "all"}`},
		"risk.tenancy":            {`"risk": {"tenancy": "both"}`},
		"limits.timeout_ms":       {`"limits": {"timeout_ms": -1}`, `"limits": {"timeout_ms": 600001}`},
		"limits.memory_mb":        {`"limits": {"memory_mb": 15}`, `"limits": {"memory_mb": 4097}`},
		"limits.output_bytes":     {`"limits": {"output_bytes": 67108865}`},
		"limits.cpus":             {`"limits": {"cpus": 0.009}`, `"limits": {"cpus": 4.01}`},
		"limits.processes":        {`"limits": {"processes": 1025}`},
		"limits.workspace_mb":     {`"limits": {"workspace_mb": 4097}`},
		"limits.queue_timeout_ms": {`"limits": {"queue_timeout_ms": -5}`},
		"network.allow[0]":        {`"network": {"allow": ["http://example.com"]}`},
		"files":                   {paths(make([]string, maxInputFiles+1)...)},
		"files[0].content":        {`"files": [{"path": "a", "content": "a*b=", "encoding": "base64"}]`, `"files": [{"path": "a", "content": "YQ==YQ==", "encoding": "base64"}]`},
		"files[0].encoding":       {`"files": [{"path": "a", "encoding": "hex"}]`},
		"files[1].path":           {paths("a", "./a"), paths("/workspace/a", "/mnt/data/a"), paths("a", "a/b/c"), paths("a/b/c", "a/b")},
		"files[0].path": {
			paths(""), paths("."), paths("a/"), paths("../a"), paths("a/../b"), paths("/workspace/../a"), paths("/etc/a"), paths("/workspace"),
			paths("/workspaces/a"), paths(`a\u0000`), paths(long(256)), paths(strings.Repeat("a/", 64) + "a"), paths(strings.Repeat(long(200)+"/", 20) + "a"),
		},
	} {
		for _, body := range bodies {
			r := newRig(t).with(body)
			r.refuses(api.CodeInvalidRequest, "invalid_request: "+field+": ")
			if _, err := r.Explain(r.Request); err == nil || len(err.Error()) > 400 {
				t.Errorf("%.80s: Explain gave %.500v", body, err)
			}
		}
	}
}

func TestValuesAtTheirBoundsAreAccepted(t *testing.T) {
	for _, body := range []string{
		`"limits": {"timeout_ms": 600000, "memory_mb": 16, "cpus": 0.01, "output_bytes": 4}`, `"env": {"_a1": "="}`,
		`"args": ["` + strings.Repeat("a", maxWordBytes) + `"]`, `"code": "` + strings.Repeat("1", maxCodeBytes) + `"`,
		paths(strings.Repeat("a", 255), strings.Repeat("a/", 63)+"a", "..a", "a..", "数据 1.csv"),
	} {
		newRig(t).with(body).runsOn(api.Wasm)
	}
}

func TestTooLarge(t *testing.T) {
	r := newRig(t)
	r.Body.Code = strings.Repeat("1", maxCodeBytes+1)
	r.refuses(api.CodeTooLarge, "code: ")

	module := append([]byte(moduleMagic), make([]byte, maxModuleBytes+1-len(moduleMagic))...)
	r.Body.Language, r.Body.Code = "wasm", base64.StdEncoding.EncodeToString(module[:2*maxCodeBytes])
	r.runsOn(api.Wasm)
	r.Body.Code = base64.StdEncoding.EncodeToString(module)
	r.refuses(api.CodeTooLarge, "32 MiB")

	r.with(`"limits": {"workspace_mb": 1}`).Body.Files = []api.InputFile{{Path: "a", Content: strings.Repeat("a", 1<<20)}}
	r.runsOn(api.Wasm)
	r.Body.Files[0].Content += "a"
	r.refuses(api.CodeTooLarge, "limits.workspace_mb")
}

func TestTheRungGetsACleanProgram(t *testing.T) {
	r := newRig(t).with(`"language": "Python3", "code": "\ufeffprint(1)\r\n", "stdin": "in", "args": ["a"], "env": {"K": "v"}, "files": [
		{"path": "/mnt/data/./a//b", "content": "YWJj\r\nZA==\n", "encoding": "base64", "read_only": true},
		{"path": "/workspace/mnt/data/c", "content": "YQ", "encoding": "base64"},
		{"path": "d", "content": "é", "encoding": "UTF-8"}]`)
	before := fmt.Sprint(*r.Body)
	r.runsOn(api.Wasm)
	want := &tiers.Program{
		Language: "python", Code: []byte("print(1)\r\n"), Stdin: []byte("in"), Args: []string{"a"}, Env: map[string]string{"K": "v"},
		Files: []tiers.File{{Path: "a/b", Data: []byte("abcd"), ReadOnly: true}, {Path: "mnt/data/c", Data: []byte("a")}, {Path: "d", Data: []byte("é")}},
	}
	if !reflect.DeepEqual(r.wasm.program, want) {
		t.Errorf("got %+v", r.wasm.program)
	}
	equal(r, r.wasm.spec.Limits, api.DefaultLimits())
	equal(r, fmt.Sprint(*r.Body), before)
}

func TestKeyDefaultsFillOnlyWhatIsOmitted(t *testing.T) {
	r := newRig(t)
	r.Caller.Tenant.Limits.MemoryMB = 64
	r.Caller.Key.Defaults = api.Defaults{
		Network: &api.Network{Allow: []string{"example.com"}}, Secrets: []string{"A"}, Packages: []string{"rich"},
		Image: "gone", Limits: api.Limits{CPUs: 2},
	}
	fields := []string{`"image": "default"`, `"secrets": []`, `"packages": []`, `"network": {"allow": []}`}
	r.refuses(api.CodeInvalidRequest, "gone")
	for i, scope := range []string{"secret:A", "packages", "network"} {
		r.with(strings.Join(fields[:i+1], ",")).refuses(api.CodeForbidden, "scope "+scope)
	}
	r.with(strings.Join(fields, ",")).runsOn(api.Wasm)
	equal(r, r.wasm.spec.Limits, api.Limits{MemoryMB: 64, CPUs: 2}.Or(api.DefaultLimits()))
}

func TestAnImageBringsItsLanguages(t *testing.T) {
	r := newRig(t)
	r.languages = func(image string) ([]string, error) {
		if image != "gcc" {
			return nil, errors.New("the disk failed")
		}
		return []string{"bash", "c"}, nil
	}
	r.with(`"image": "gcc", "language": "C"`).runsOn(api.GVisor, "the image gcc")
	equal(r, r.gvisor.spec.Image+" "+r.gvisor.spec.Language, "gcc c")
	r.with(`"image": "gcc"`).refuses(api.CodeInvalidRequest, `no language "python"`, `"c"`)
	r.with(`"image": "gcc", "language": "wasm", "code": "`+emptyModule+`"`).refuses(api.CodeTierUnsuitable, "the image gcc")
	r.with(`"image": "other"`).refuses("", "the disk failed")
}

func FuzzFiles(f *testing.F) {
	f.Add("a/b", "/workspace/a", "YQ==")
	f.Add("/mnt/data//a", "./b", "YQ\n")
	f.Fuzz(func(t *testing.T, first, second, content string) {
		files, err := filesOf([]api.InputFile{{Path: first}, {Path: second, Content: content, Encoding: api.Base64}}, 1)
		if err != nil {
			if api.CodeOf(err) == "" {
				t.Fatal(err)
			}
			return
		}
		a, b := files[0].Path, files[1].Path
		unclean := func(p string) bool { return !fs.ValidPath(p) || p == "." || strings.ContainsRune(p, 0) }
		if slices.ContainsFunc([]string{a, b}, unclean) || strings.HasPrefix(a+"/", b+"/") || strings.HasPrefix(b+"/", a+"/") {
			t.Fatalf("accepted %q and %q", a, b)
		}
	})
}
