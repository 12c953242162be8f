package main

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/rung/rung/api"
)

// The files of -programs.
const (
	pythonTasks     = "HumanEval.jsonl.gz"
	javaScriptTasks = "humaneval_js.jsonl.gz"
)

// task is a line of HumanEval or HumanEval-X.
type task struct {
	Name       string `json:"task_id"`
	Prompt     string `json:"prompt"`
	Solution   string `json:"canonical_solution"`
	Test       string `json:"test"`
	EntryPoint string `json:"entry_point"`
}

// program ends by printing a new sum, which shows that its tests were got through and makes its text new.
func (t task) program(l language) program {
	code := t.Prompt + t.Solution + "\n" + t.Test + "\n"
	if l.name == api.Python {
		code += "check(" + t.EntryPoint + ")\n"
	}
	p := sum(l)
	p.code = code + p.code + "\n"
	return p
}

func (b *bench) tasks(file string) ([]task, error) {
	tasks, err := readTasks(filepath.Join(b.programs, file))
	if b.programs == "" || errors.Is(err, fs.ErrNotExist) {
		return nil, skipped("give -programs a folder that holds " + file + "; docs/performance.md says where to get it")
	}
	return tasks[:min(len(tasks), sized(b, len(tasks), 8))], err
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

// score has one contender's outcome for each task.
type score []outcome

// turn is how many programs a contender runs before the next has them. With
// turns of one, each would find the processor's caches filled by another.
const turn = 20

// race runs every task on every contender, in turns. Over several laps a task's
// time is its median, and it fails if it failed in any.
func race(all []contender, l language, tasks []task, laps int) ([]score, error) {
	scores, times := make([]score, len(all)), make([][]samples, len(all))
	for i := range all {
		scores[i], times[i] = make(score, len(tasks)), make([]samples, len(tasks))
	}
	for range laps {
		done := 0
		for some := range slices.Chunk(tasks, turn) {
			var programs []program
			for _, t := range some {
				programs = append(programs, t.program(l))
			}
			for i, c := range all {
				for j, p := range programs {
					o, err := c.run(p)
					if err != nil {
						return nil, fmt.Errorf("%s, %s: %w", c.name, some[j].Name, err)
					}
					kept, taken := &scores[i][done+j], &times[i][done+j]
					*taken = append(*taken, o.Took)
					kept.Took, kept.Fault = taken.percentile(50), cmp.Or(kept.Fault, o.judged(p).Fault)
				}
			}
			done += len(some)
		}
	}
	return scores, nil
}

func (s score) passed() int {
	times, _ := s.both(s)
	return len(times)
}

// both gives each side's times for the tasks that both passed.
func (s score) both(other score) (ours, theirs samples) {
	for i := range s {
		if s[i].Fault == "" && other[i].Fault == "" {
			ours, theirs = append(ours, s[i].Took), append(theirs, other[i].Took)
		}
	}
	return ours, theirs
}
