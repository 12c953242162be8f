package cli

import (
	"context"
	"errors"
	"slices"
	"time"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"github.com/rung/rung/api"
	"github.com/rung/rung/cmd/rung/internal/termtext"
)

// program holds the flags that run and explain share, and makes their request.
type program struct {
	request            api.RunRequest
	sandbox            sandbox
	stdin              string
	writable, readOnly []string
	inputs             inputs
}

func (p *program) declare(cmd *cobra.Command) {
	flags, r := cmd.Flags(), &p.request
	flags.StringVar(&p.stdin, "stdin", "", "the `FILE` that is the program's stdin, or - for the terminal (default: what is piped in)")
	flags.StringVarP(&r.Session, "session", "s", "", "run in the session with this `ID`, and keep its state")
	flags.StringVar(&r.Context, "context", "", "the `NAME` of one of the session's interpreters (default: each language's own)")
	p.declareBase(cmd)
	withJSON(cmd)
}

// declareBase declares the flags that batch has too.
func (p *program) declareBase(cmd *cobra.Command) {
	flags, r := cmd.Flags(), &p.request
	flags.SortFlags = false
	flags.StringVarP(&r.Language, "language", "l", "", "python, javascript, typescript, bash, wasm, or one of the image's (default: by the extension)")
	flags.StringArrayVarP(&p.writable, "file", "f", nil, "put a file or folder in the workspace: `PATH`, or NAME=PATH; repeat for more")
	flags.StringArrayVar(&p.readOnly, "read-only", nil, "as --file, for a `PATH` that the program may not change")
	p.sandbox.declare(flags)
}

// load completes the request from FILE and its arguments, all but stdin.
func (p *program) load(cmd *cobra.Command, args []string) error {
	if args[0] == "-" && p.stdin == "-" {
		return misused(cmd, errors.New("the code and --stdin can't both be -"))
	}
	if err := p.loadCode(cmd, args[0]); err != nil {
		return err
	}
	return p.loadOptions(args[1:])
}

func (p *program) loadCode(cmd *cobra.Command, source string) error {
	r := &p.request
	code, err := p.read(cmd, source)
	if err != nil {
		return err
	}
	if r.Language == "" {
		r.Language = guessLanguage(source, code)
	}
	r.Code, err = encodeCode(r.Language, source, code)
	return err
}

func (p *program) loadOptions(args []string) error {
	r := &p.request
	if r.Args = args; slices.ContainsFunc(r.Args, func(s string) bool { return !utf8.ValidString(s) }) {
		return errors.New("an argument isn't UTF-8; send such bytes with --file")
	}
	if err := p.sandbox.load(); err != nil {
		return err
	}
	s := &p.sandbox.request
	r.Env, r.Image, r.User, r.Risk, r.Limits = s.Env, s.Image, s.User, s.Risk, s.Limits
	r.Network, r.Secrets, r.SealedSecrets, r.Packages = s.Network, s.Secrets, s.SealedSecrets, s.Packages
	for i, spec := range slices.Concat(p.writable, p.readOnly) {
		if err := p.inputs.add(spec, i >= len(p.writable)); err != nil {
			return err
		}
	}
	r.Files = p.inputs.files
	return nil
}

// loadStdin reads what --stdin names, or else what is piped in and isn't the code.
func (p *program) loadStdin(cmd *cobra.Command, source string) error {
	from := p.stdin
	if from == "" {
		if source == "-" || termtext.IsTerminal(cmd.InOrStdin()) {
			return nil
		}
		from = "-"
		// A parent may leave a pipe open with no thought of writing to it.
		hint := time.AfterFunc(3*time.Second, func() { note(cmd, "waiting for stdin to end; --stdin /dev/null sends none") })
		defer hint.Stop()
	}
	data, err := p.read(cmd, from)
	if err == nil && !utf8.Valid(data) {
		err = errors.New("stdin isn't UTF-8; send such bytes with --file")
	}
	p.request.Stdin = string(data)
	return err
}

// read returns a file's bytes, or stdin's for "-".
func (p *program) read(cmd *cobra.Command, path string) ([]byte, error) {
	return untilSignal(cmd, func() ([]byte, error) {
		if path == "-" {
			return p.inputs.readAll(cmd.InOrStdin(), "stdin")
		}
		return p.inputs.readFile(path)
	})
}

// untilSignal lets a signal give up on reading a pipe or a terminal, which may never end.
func untilSignal(cmd *cobra.Command, read func() ([]byte, error)) ([]byte, error) {
	var data []byte
	done := make(chan error, 1)
	go func() {
		var err error
		data, err = read()
		done <- err
	}()
	select {
	case err := <-done:
		return data, err
	case <-cmd.Context().Done():
		return nil, context.Canceled
	}
}
