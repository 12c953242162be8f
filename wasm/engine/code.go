package engine

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"runtime/debug"

	"github.com/rung/rung/internal/cachedir"
	"github.com/rung/rung/wasm/compact"
	"github.com/rung/rung/wasm/rewrite"
	"github.com/tetratelabs/wazero"
	"github.com/tetratelabs/wazero/experimental"
	"golang.org/x/sys/cpu"
)

// Even with its compiled code cached, wazero validates every function of a
// module, then copies the code into private memory: for CPython, a fifth of a
// second and 34 MiB in each worker. So the cache holds
//
//   - the module with empty functions, which validates at once;
//   - wazero's cache entry for that, with the real module's code in it;
//   - that code alone, which each worker maps over its private copy.
//
// This leans on the layout of wazero's cache file. shareCode checks the result
// byte for byte, so a wazero that differs fails at set-up.
const (
	moduleFile = "module.wasm"
	codeFile   = "machine-code"
	// looseFile says why the code is as wazero made it, if it is.
	looseFile = "not-compacted"
)

// compiler names all that wazero's output depends on.
func compiler() string {
	version := ""
	if info, ok := debug.ReadBuildInfo(); ok {
		for _, dep := range info.Deps {
			if dep.Path == "github.com/tetratelabs/wazero" {
				version = dep.Version
			}
		}
	}
	return fmt.Sprint(version, compact.Version, runtime.GOARCH, cpu.X86, cpu.ARM64)
}

func newRuntime(ctx context.Context, dir string) (wazero.Runtime, error) {
	cache, err := wazero.NewCompilationCacheWithDir(dir)
	if err != nil {
		return nil, err
	}
	return wazero.NewRuntimeWithConfig(ctx, wazero.NewRuntimeConfigCompiler().WithCompilationCache(cache).WithDebugInfoEnabled(false)), nil
}

// compileInto compiles a module, and returns the file that wazero cached it in.
func compileInto(ctx context.Context, dir string, module []byte) (string, error) {
	r, err := newRuntime(ctx, dir)
	if err != nil {
		return "", err
	}
	defer func() { _ = r.Close(ctx) }()
	if _, err := r.CompileModule(experimental.WithCompilationWorkers(ctx, runtime.NumCPU()), module); err != nil {
		return "", err
	}
	files, _ := filepath.Glob(filepath.Join(dir, "wazero-*", "*"))
	if len(files) != 1 {
		return "", fmt.Errorf("wazero cached %d files, not one", len(files))
	}
	return files[0], nil
}

// saveCode fills dir with the three files.
func saveCode(ctx context.Context, dir string, module []byte) error {
	hollow, err := rewrite.Hollow(module)
	if err != nil {
		return err
	}
	scratch := filepath.Join(dir, "scratch")
	whole, err := compileInto(ctx, scratch, module)
	if err != nil {
		return err
	}
	entry, err := compileInto(ctx, dir, hollow)
	if err != nil {
		return err
	}
	cached, err := os.ReadFile(whole)
	if err != nil {
		return err
	}
	file, err := compact.Parse(cached)
	if err != nil {
		return err
	}
	// Code that can't be compacted is only slower.
	if smaller, why := file.Compacted(); why == nil {
		file = smaller
	} else if err := os.WriteFile(filepath.Join(dir, looseFile), []byte(why.Error()), 0o444); err != nil {
		return err
	}
	code := file.Code.Bytes
	return errors.Join(
		os.WriteFile(entry, file.Bytes(), 0o444), os.RemoveAll(scratch), os.Chmod(entry, 0o444), os.Chmod(filepath.Dir(entry), 0o755),
		os.WriteFile(filepath.Join(dir, moduleFile), hollow, 0o444),
		os.WriteFile(filepath.Join(dir, codeFile), code[:len(code)&^(os.Getpagesize()-1)], 0o444))
}

// Compacted says why a built engine runs on wazero's own code, if it does.
func (c Cache) Compacted() error {
	at, err := c.locate()
	if why, absent := os.ReadFile(filepath.Join(at.code, looseFile)); absent == nil {
		return errors.New(string(why))
	}
	return errors.Join(err, cachedir.Verify(at.code))
}
