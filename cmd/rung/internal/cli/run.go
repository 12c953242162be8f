package cli

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/rung/rung/api"
	"github.com/rung/rung/client"
	"github.com/rung/rung/cmd/rung/internal/outdir"
)

// runner is the command run.
type runner struct {
	program
	out                         outdir.Dir
	noSave, noResults, noStream bool
}

func runCommand() *cobra.Command {
	r := &runner{}
	cmd := leaf("run FILE|- [ARG...]", "Run a program, and pass on its output, files and exit code", calling(asTenant, r.run))
	cmd.Example = `  echo 'print(1+1)' | rung run -
  rung run chart.py --file sales.csv --out charts
  rung run step.py --session "$(rung session create)"
  rung run fetch.py --allow api.example.com --secret API_TOKEN
  rung run main.js --timeout 5s -- --flag-for-the-program`
	r.declare(cmd)
	flags := cmd.Flags()
	flags.StringVarP(&r.out.Path, "out", "o", ".", "the `FOLDER` for returned files and images")
	flags.BoolVar(&r.out.Overwrite, "overwrite", false, "replace files of the same name, and not only inputs")
	flags.BoolVar(&r.noSave, "no-save", false, "save no files or images")
	flags.BoolVar(&r.noResults, "no-results", false, "don't print the last expression's value and other text results")
	flags.BoolVar(&r.noStream, "no-stream", false, "print the output once the run has ended, as a pager needs")
	cmd.MarkFlagsMutuallyExclusive("out", "no-save")
	return cmd
}

func (r *runner) run(cmd *cobra.Command, c *client.Client, args []string) error {
	if err := r.load(cmd, args); err != nil {
		return err
	}
	if err := r.loadStdin(cmd, args[0]); err != nil {
		return err
	}
	reply, err := r.send(cmd, c)
	if err != nil {
		return err
	}
	chosen := cmd.Flags().Changed("out")
	r.out.Hidden, r.out.Inputs = chosen, r.inputs.writable
	if wantsJSON(cmd) {
		r.noSave = !chosen
		err = printJSON(cmd.OutOrStdout(), reply)
	} else {
		remark(cmd, reply)
	}
	if !r.noSave {
		err = errors.Join(err, r.save(cmd, reply))
	}
	if err != nil {
		return err
	}
	if reply.Status != api.StatusOK && uint8(reply.ExitCode) == 0 {
		// A WASI module can exit with 256, which a shell would take for success.
		return exitCode(exitFailed)
	}
	return exitCode(reply.ExitCode)
}

// send runs the program, and prints its output unless JSON is wanted.
func (r *runner) send(cmd *cobra.Command, c *client.Client) (reply *api.RunReply, err error) {
	ctx, pin := cmd.Context(), client.Pin(r.sandbox.pin)
	if wantsJSON(cmd) {
		return c.Run(ctx, r.request, pin)
	}
	out := newOutput(cmd, !r.noResults)
	if !r.noStream {
		reply, err = c.Stream(ctx, r.request, out.event, pin)
	} else if reply, err = c.Run(ctx, r.request, pin); err == nil {
		err = out.reply(reply)
	}
	return reply, errors.Join(err, out.close())
}

// picture finds a result's best image, and its file's extension.
func picture(bundle api.Bundle) (file api.OutputFile, ext string, ok bool) {
	for _, kind := range []string{"png", "jpeg", "gif", "webp"} {
		if content, ok := bundle["image/"+kind]; ok {
			return api.OutputFile{Content: content, Encoding: api.Base64}, kind, true
		}
	}
	content, ok := bundle["image/svg+xml"]
	return api.OutputFile{Content: content, Encoding: api.UTF8}, "svg", ok
}

func (r *runner) save(cmd *cobra.Command, reply *api.RunReply) (failed error) {
	files := reply.Files
	for _, bundle := range reply.Results {
		if file, ext, ok := picture(bundle); ok {
			file.Path = fmt.Sprintf("result-%d.%s", len(files)-len(reply.Files)+1, ext)
			files = append(files, file)
		}
	}
	for _, file := range files {
		var saved outdir.Saved
		data, err := file.Bytes()
		if err == nil {
			saved, err = r.out.Save(file.Path, data)
		}
		switch where := filepath.Join(r.out.Path, saved.Name); {
		case errors.Is(err, outdir.ErrHidden):
			note(cmd, "%s wasn't saved: %v, and those need a folder named with --out", file.Path, err)
		case err != nil:
			note(cmd, "%s wasn't saved: %v", file.Path, err)
			failed = errors.New("the program ran, but not all of its files were saved; --json holds them")
		case saved.Replaced:
			note(cmd, "replaced %s", where)
		case saved.Name != file.Path:
			note(cmd, "saved %s, since another %s is there; --overwrite replaces it", where, file.Path)
		default:
			note(cmd, "saved %s", where)
		}
	}
	return failed
}

func explainCommand() *cobra.Command {
	p := &program{}
	cmd := leaf("explain FILE|- [ARG...]", "Say where a program would run, and why, without running it", calling(asTenant, p.explain))
	p.declare(cmd)
	return cmd
}

func (p *program) explain(cmd *cobra.Command, c *client.Client, args []string) error {
	if err := p.load(cmd, args); err != nil {
		return err
	}
	reply, err := c.Explain(cmd.Context(), p.request, client.Pin(p.sandbox.pin))
	if err != nil {
		return err
	}
	route := reply.Route
	rows := [][]string{
		{"rung", cmp.Or(string(reply.Tier), "none is available")},
		{"score", fmt.Sprintf("%d (author %s, reach %s, tenancy %s)", route.Score, route.Author, route.Reach, route.Tenancy)},
		{"allowed", list(route.Allowed)},
	}
	if route.StandIn != "" {
		rows = append(rows, []string{"stand-in", string(route.StandIn)})
	}
	label := "because"
	for _, reason := range route.Reasons {
		rows, label = append(rows, []string{label, reason}), ""
	}
	return show(cmd, reply, rows)
}
