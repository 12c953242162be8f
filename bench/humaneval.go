package main

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/rung/rung/api"
)

// task is a line of HumanEval or HumanEval-X.
type task struct {
	Name       string `json:"task_id"`
	Prompt     string `json:"prompt"`
	Solution   string `json:"canonical_solution"`
	Test       string `json:"test"`
	EntryPoint string `json:"entry_point"`
}

func (t task) code(language string) string {
	code := t.Prompt + t.Solution + "\n" + t.Test + "\n"
	if language == api.Python {
		code += "check(" + t.EntryPoint + ")\n"
	}
	return code
}

// judge says why a program failed. JavaScript's tests use console.assert, which only writes to stderr.
func judge(language string, exitedWell bool, stderr string) error {
	if exitedWell && (language == api.Python || stderr == "") {
		return nil
	}
	return fmt.Errorf("%.200q", stderr)
}

func readTasks(path string) (tasks []task, err error) {
	packed, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	lines, err := gzip.NewReader(bytes.NewReader(packed))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	for decoder := json.NewDecoder(lines); ; {
		var t task
		if err = decoder.Decode(&t); errors.Is(err, io.EOF) && len(tasks) > 0 {
			return tasks, nil
		}
		if err == nil && (t.Name == "" || t.Test == "") {
			err = errors.New("it has no task_id or no test")
		}
		if err != nil {
			return nil, fmt.Errorf("%s, task %d: %w", path, len(tasks)+1, err)
		}
		tasks = append(tasks, t)
	}
}

func (b *bench) humanEval(ctx context.Context) error {
	if b.programs == "" {
		return skipped("give -programs a folder that holds HumanEval.jsonl.gz and humaneval_js.jsonl.gz")
	}
	node, err := binary(b.node)
	if err != nil {
		return fmt.Errorf("-node: %w", err)
	}
	s, err := b.serve(ctx, "wasm")
	if err != nil {
		return err
	}
	defer s.stop()
	return errors.Join(
		b.suite(ctx, s, "HumanEval.jsonl.gz", python, b.python, "-I", "-"),
		b.suite(ctx, s, "humaneval_js.jsonl.gz", javaScript, node, "-"))
}

// suite runs each task pinned to Wasm, and then as a bare process.
func (b *bench) suite(ctx context.Context, s *server, file string, l language, interpreter ...string) error {
	tasks, err := readTasks(filepath.Join(b.programs, file))
	if err == nil {
		err = s.run(s.key, sum(l), api.Wasm)
	}
	if err != nil {
		return err
	}
	tasks = tasks[:min(len(tasks), sized(b, len(tasks), 20))]
	var times, bareTimes samples
	var failures []string
	passed, barePassed, worse := 0, 0, 0
	for _, t := range tasks {
		p, start := program{language: l.name, code: t.code(l.name)}, time.Now()
		fault := s.post(s.key, p, api.Wasm, func(body []byte) error {
			var reply api.RunReply
			if err := json.Unmarshal(body, &reply); err != nil || reply.Status != api.StatusOK {
				return fmt.Errorf("%s: %.200q", reply.Status, reply.Stderr)
			}
			return judge(l.name, true, reply.Stderr)
		})
		times, start = append(times, time.Since(start)), time.Now()
		bareFault := b.interpret(ctx, p, interpreter)
		bareTimes = append(bareTimes, time.Since(start))
		switch {
		case ctx.Err() != nil:
			return ctx.Err()
		case fault == nil && bareFault == nil:
			passed, barePassed = passed+1, barePassed+1
		case fault == nil:
			passed, failures = passed+1, append(failures, fmt.Sprintf("%s fails only bare: %v", t.Name, bareFault))
		case bareFault == nil:
			barePassed, worse, failures = barePassed+1, worse+1, append(failures, fmt.Sprintf("%s FAILS ONLY ON WASM: %v", t.Name, fault))
		default:
			failures = append(failures, fmt.Sprintf("%s fails on both: %v", t.Name, fault))
		}
	}
	b.report.add(
		row{fmt.Sprintf("%s, passes of %d", file, len(tasks)), count(passed), count(barePassed), "all that pass bare", worse == 0},
		row{name: "Time for all, one at a time", got: millis(times.total()), baseline: millis(bareTimes.total())},
		row{name: "p50", got: millis(times.percentile(50)), baseline: millis(bareTimes.percentile(50))},
	)
	slowest := slices.Index(times, slices.Max(times))
	b.report.note("the baseline is %s; the slowest on Wasm is %s, %v against %v",
		interpreter[0], tasks[slowest].Name, millis(times[slowest]), millis(bareTimes[slowest]))
	for _, failure := range failures {
		b.report.note("%s", failure)
	}
	return nil
}

func (b *bench) interpret(ctx context.Context, p program, interpreter []string) error {
	ctx, cancel := context.WithTimeout(ctx, api.DefaultLimits().Timeout())
	defer cancel()
	var stderr strings.Builder
	cmd := exec.CommandContext(ctx, interpreter[0], interpreter[1:]...)
	cmd.Dir, cmd.Env, cmd.Stdin, cmd.Stderr = b.scratch, []string{"LANG=C.UTF-8"}, strings.NewReader(p.code), &stderr
	err := cmd.Run()
	return judge(p.language, err == nil, stderr.String())
}
