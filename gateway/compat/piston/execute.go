package piston

import (
	"cmp"
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"math"
	"net/http"
	"regexp"
	"strings"

	"github.com/rung/rung/api"
	"github.com/rung/rung/gateway/compat"
)

// defaultCompileMS is Piston's.
const defaultCompileMS = 10_000

type job struct {
	Language string   `json:"language"`
	Version  string   `json:"version"`
	Files    []file   `json:"files"`
	Stdin    string   `json:"stdin"`
	Args     []string `json:"args"`
	// Times are in milliseconds, and memory in bytes.
	RunTimeout     float64 `json:"run_timeout"`
	RunCPUTime     float64 `json:"run_cpu_time"`
	RunMemory      float64 `json:"run_memory_limit"`
	CompileTimeout float64 `json:"compile_timeout"`
	CompileCPUTime float64 `json:"compile_cpu_time"`
	CompileMemory  float64 `json:"compile_memory_limit"`
}

type file struct {
	Name     string `json:"name"`
	Content  string `json:"content"`
	Encoding string `json:"encoding"`
}

type outcome struct {
	Language string `json:"language"`
	Version  string `json:"version"`
	Run      stage  `json:"run"`
}

type stage struct {
	Stdout   string  `json:"stdout"`
	Stderr   string  `json:"stderr"`
	Output   string  `json:"output"`
	Code     *int    `json:"code"`
	Signal   *string `json:"signal"`
	Message  *string `json:"message"`
	Status   *string `json:"status"`
	CPUTime  int64   `json:"cpu_time"`
	WallTime int64   `json:"wall_time"`
	Memory   int64   `json:"memory"`
}

func (a adapter) execute(w http.ResponseWriter, r *http.Request) (*outcome, error) {
	var j job
	if err := compat.ReadJSON(r, &j); err != nil {
		return nil, err
	}
	body, err := j.program()
	if err != nil {
		return nil, err
	}
	j.allowForCompiling()
	var tooLong, tooMuch error
	body.Limits.TimeoutMS, tooLong = compat.TimeoutMS(r, "run_timeout", j.RunTimeout)
	body.Limits.MemoryMB, tooMuch = compat.MemoryMB(r, "run_memory_limit", j.RunMemory/(1<<20))
	if err := cmp.Or(tooLong, tooMuch); err != nil {
		return nil, err
	}
	reply, err := a.Grade(w, r, body)
	if err != nil {
		return nil, err
	}
	return &outcome{api.CanonicalLanguage(j.Language), versionOf(reply.Route.Runtime), stageOf(reply, j.RunCPUTime)}, nil
}

// python2 is the one version that is refused. Clients pin the others by habit, and an image has one of each language.
var python2 = regexp.MustCompile(`^[\^~=v]*2(\.|$)`)

func (j *job) program() (*api.RunRequest, error) {
	switch {
	case j.Language == "":
		return nil, compat.Invalid("language", "is required; GET /api/v2/runtimes lists them")
	case len(j.Files) == 0:
		return nil, compat.Invalid("files", "is required; send the program as its first entry")
	case api.CanonicalLanguage(j.Language) == api.Python && python2.MatchString(j.Version):
		return nil, compat.Invalid("version", "there is no Python 2; ask for *")
	}
	body := &api.RunRequest{Language: j.Language, Stdin: j.Stdin, Args: j.Args}
	if !strings.HasSuffix(body.Stdin, "\n") {
		body.Stdin += "\n" // As Piston does.
	}
	for i, f := range j.Files {
		data, err := f.bytes()
		if err != nil {
			return nil, compat.Invalid(fmt.Sprintf("files[%d]", i), "%v; send the content in its encoding, which is utf8, base64 or hex", err)
		}
		if i == 0 {
			body.Code = compat.Source(string(data))
			continue
		}
		content, encoding := api.Encode(data)
		body.Files = append(body.Files, api.InputFile{Path: cmp.Or(f.Name, fmt.Sprintf("file%d.code", i)), Content: content, Encoding: encoding})
	}
	return body, nil
}

func (f file) bytes() ([]byte, error) {
	switch f.Encoding {
	case "", "utf8":
		return []byte(f.Content), nil
	case "base64":
		return base64.StdEncoding.DecodeString(f.Content)
	case "hex":
		return hex.DecodeString(f.Content)
	}
	return nil, fmt.Errorf("%.20q isn't an encoding", f.Encoding)
}

// allowForCompiling widens the run's limits for an image's language, which is compiled within them.
func (j *job) allowForCompiling() {
	if compat.BuiltIn(j.Language) {
		return
	}
	if j.RunTimeout > 0 {
		j.RunTimeout += cmp.Or(max(j.CompileTimeout, 0), defaultCompileMS)
	}
	if j.RunCPUTime > 0 {
		j.RunCPUTime += cmp.Or(max(j.CompileCPUTime, 0), defaultCompileMS)
	}
	if j.RunMemory > 0 {
		j.RunMemory = max(j.RunMemory, j.CompileMemory)
	}
}

// killed has Piston's status for each reason to stop a program.
var killed = map[api.Status]string{api.StatusTimeout: "TO", api.StatusMemoryLimit: "SG", api.StatusOutputLimit: "OL", api.StatusCancelled: "XX"}

func stageOf(reply *api.RunReply, cpuLimitMS float64) stage {
	s := stage{
		Stdout: reply.Stdout, Stderr: reply.Stderr, Output: reply.Stdout + reply.Stderr, Code: &reply.ExitCode,
		CPUTime: int64(math.Ceil(reply.Usage.CPUMS)), WallTime: int64(math.Ceil(reply.Usage.RunMS)), Memory: reply.Usage.PeakMemoryBytes,
	}
	status, message := killed[reply.Status], compat.Stopped(reply)
	if status != "" {
		s.Code, s.Signal = nil, new("SIGKILL")
	}
	switch {
	case status != "" && status != "OL":
	case compat.Cut(reply, reply.Stdout):
		status, message = "OL", "stdout is too long, and its middle is left out"
	case compat.Cut(reply, reply.Stderr):
		status, message = "EL", "stderr is too long, and its middle is left out"
	case status != "":
	case cpuLimitMS > 0 && reply.Usage.CPUMS > cpuLimitMS:
		status, message = "TO", "the program took more CPU time than run_cpu_time"
	case reply.ExitCode != 0:
		status, message = "RE", fmt.Sprint("the program ended with exit code ", reply.ExitCode)
	}
	if status != "" {
		s.Status, s.Message = &status, &message
	}
	return s
}
