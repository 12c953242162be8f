package cli

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/rung/rung/api"
	"github.com/rung/rung/client"
	"github.com/rung/rung/cmd/rung/internal/termtext"
	"github.com/rung/rung/gateway"
)

// A long file goes as several batches, one after the other, each well within the server's limits.
const partRuns, partBytes = 10_000, 16 << 20

// batcher is the command batch. Its program is the base.
type batcher struct {
	program
	code        string
	concurrency int
}

func batchCommand() *cobra.Command {
	b := &batcher{}
	cmd := leaf("batch FILE|- [ARG...]", "Run each line of a JSON Lines file, and print a line for each as it ends", calling(asTenant, b.run))
	cmd.Example = `  printf '%s\n' '{"code": "1 + 1"}' '{"code": "2 + 2"}' | rung batch -
  rung batch inputs.jsonl --code solution.py --timeout 2s > results.jsonl`
	flags := cmd.Flags()
	flags.StringVarP(&b.code, "code", "c", "", "the `FILE` of the program, for the lines that have no code")
	flags.IntVar(&b.concurrency, "concurrency", 0, "the most runs at once (default: the server's choice)")
	flags.StringVar(&b.stdin, "stdin", "", "the `FILE` that is the stdin of the lines that have none")
	b.declareBase(cmd)
	return cmd
}

func (b *batcher) run(cmd *cobra.Command, c *client.Client, args []string) error {
	parts, err := b.loadAll(cmd, args)
	if err != nil {
		return err
	}
	out := termtext.Output(cmd.OutOrStdout())
	lines := json.NewEncoder(out)
	lines.SetEscapeHTML(false)
	first, refused, outcomes := 0, 0, map[string]int{}
	for _, runs := range parts {
		request := api.BatchRequest{Base: b.request, Runs: runs, Concurrency: b.concurrency}
		err = c.Batch(cmd.Context(), request, func(line api.BatchLine) error {
			if line.Index += first; line.Error != nil {
				refused++
				outcomes["refused as "+string(line.Error.Code)]++
			} else {
				outcomes[string(line.Status)]++
			}
			return lines.Encode(line)
		}, client.Pin(b.sandbox.pin))
		if err != nil {
			if first > 0 {
				err = fmt.Errorf("in the batch that starts at index %d: %w", first, err)
			}
			break
		}
		first += len(runs)
	}
	if err := errors.Join(err, out.Close()); err != nil {
		return err
	}
	var counts []string
	for _, outcome := range slices.Sorted(maps.Keys(outcomes)) {
		counts = append(counts, fmt.Sprint(outcomes[outcome], " ", outcome))
	}
	if note(cmd, "%s", strings.Join(counts, ", ")); refused > 0 {
		return exitCode(exitFailed)
	}
	return nil
}

// loadAll makes the base, and reads every line before any is run.
func (b *batcher) loadAll(cmd *cobra.Command, args []string) ([][]api.BatchRun, error) {
	source := args[0]
	if b.code == "-" || b.stdin == "-" {
		return nil, misused(cmd, errors.New("--code and --stdin take files, and not -"))
	}
	if b.code != "" {
		if err := b.loadCode(cmd, b.code); err != nil {
			return nil, err
		}
	}
	if err := errors.Join(b.loadOptions(args[1:]), b.loadStdin(cmd, "-")); err != nil {
		return nil, err
	}
	text, err := b.read(cmd, source)
	if err != nil {
		return nil, err
	}
	if source == "-" {
		source = "stdin"
	}
	return parseRuns(source, text)
}

func parseRuns(name string, text []byte) (parts [][]api.BatchRun, _ error) {
	number, size := 0, 0
	for line := range bytes.Lines(text) {
		// Files that were joined can have a byte order mark on any line.
		if number++; len(bytes.TrimSpace(bytes.TrimPrefix(line, []byte("\uFEFF")))) == 0 {
			continue
		}
		run, err := gateway.ParseRun(bytes.TrimRight(line, "\r\n"))
		if err != nil {
			return nil, fmt.Errorf("%s, line %d: %w. Each line is one run, as `jq -c` writes them", name, number, err)
		}
		if size += len(line); parts == nil || size > partBytes || len(parts[len(parts)-1]) == partRuns {
			parts, size = append(parts, nil), len(line)
		}
		parts[len(parts)-1] = append(parts[len(parts)-1], run)
	}
	if parts == nil {
		return nil, fmt.Errorf(`%s has no runs; write one on each line, such as {"code": "1 + 1"}`, name)
	}
	return parts, nil
}
