package javascript

import (
	"encoding/gob"
	"encoding/json"
	"os"
	"runtime"
	"runtime/debug"
	"syscall"
	"time"

	esbuild "github.com/evanw/esbuild/pkg/api"
	"github.com/rung/rung/internal/confine"
)

const (
	// compilerName, as a process's only argument, makes it a TypeScript compiler.
	compilerName        = "rung-typescript"
	compilerMemoryBytes = 512 << 20
	compilerStackBytes  = 64 << 20
	maxCompiledBytes    = 16 << 20
	// compileCPU is several times what a megabyte of real code takes.
	compileCPU = 5 * time.Second
)

// compiled is a compiler's answer.
type compiled struct {
	Code  []byte
	Map   string
	Error *syntaxError
}

// A few lines of TypeScript can make esbuild overflow its stack, fill memory or
// backtrack for years, and it can't be interrupted. So it runs in a copy of
// this executable, whichever that is, and the copy never reaches main.
func init() {
	if len(os.Args) == 1 && os.Args[0] == compilerName {
		status := make(chan int)
		go func() { status <- serveCompiler() }() // Off the thread that init is locked to.
		os.Exit(<-status)
	}
}

func serveCompiler() int {
	debug.SetMaxStack(compilerStackBytes)
	debug.SetMemoryLimit(compilerMemoryBytes / 2)
	if !raceDetector && confine.CapMemory(compilerMemoryBytes) != nil {
		return 1
	}
	runtime.GOMAXPROCS(1)
	if confine.Apply(false) != nil {
		return 1
	}
	in, out := gob.NewDecoder(os.Stdin), gob.NewEncoder(os.Stdout)
	for {
		var next source
		if in.Decode(&next) != nil {
			return 1
		}
		done := make(chan struct{})
		go exitAfterCPU(compileCPU, done)
		answer := transform(next)
		close(done)
		if out.Encode(answer) != nil {
			return 1
		}
	}
}

// exitAfterCPU counts CPU and not the clock, so that a busy host refuses no sound program.
func exitAfterCPU(limit time.Duration, done <-chan struct{}) {
	used := func() time.Duration {
		var usage syscall.Rusage
		_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage)
		return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
	}
	for limit += used(); used() < limit; {
		select {
		case <-done:
			return
		case <-time.After(100 * time.Millisecond):
		}
	}
	os.Exit(2)
}

func transform(in source) compiled {
	var settings string
	if in.Cell {
		// An import that this cell doesn't use may be for a later one.
		settings = `{"compilerOptions": {"verbatimModuleSyntax": true}}`
	}
	result := esbuild.Transform(string(in.Code), esbuild.TransformOptions{
		Loader: esbuild.LoaderTS, Sourcefile: "main.ts", Charset: esbuild.CharsetUTF8, TsconfigRaw: settings,
		Engines:   []esbuild.Engine{{Name: esbuild.EngineNode, Version: "20.19"}},
		Sourcemap: esbuild.SourceMapExternal, SourcesContent: esbuild.SourcesContentExclude,
	})
	if len(result.Errors) > 0 {
		first := result.Errors[0]
		failure := &syntaxError{Message: first.Text, Line: 1, Column: 1}
		if first.Location != nil {
			failure.Line, failure.Column = first.Location.Line, first.Location.Column+1
		}
		return compiled{Error: failure}
	}
	var sourceMap struct{ Mappings string }
	if len(result.Code)+len(result.Map) > maxCompiledBytes || json.Unmarshal(result.Map, &sourceMap) != nil {
		return tooComplex()
	}
	return compiled{Code: result.Code, Map: sourceMap.Mappings}
}

func tooComplex() compiled {
	return compiled{Error: &syntaxError{
		Message: "this TypeScript takes too much time or memory to compile; nest it less deeply, or send JavaScript",
		Line:    1, Column: 1,
	}}
}
