package main

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/rung/rung/api"
	"github.com/rung/rung/client"
	"github.com/rung/rung/image/layers/indextest"
)

// packages has an index on loopback, so a first run pays for no distance.
func (b *bench) packages(ctx context.Context) error {
	index := indextest.Start("")
	defer index.Close()
	s, err := b.serve(ctx, "gvisor", "RUNG_PACKAGES=on", "RUNG_PACKAGES_ALLOW=", "RUNG_PIP_INDEX_URL="+index.URL+"/simple/")
	if err != nil {
		return err
	}
	defer s.stop()
	if _, err := s.ready(ctx, api.GVisor); err != nil {
		return err
	}
	user, err := client.New(s.url, s.key)
	if err != nil {
		return err
	}
	defer user.Close()

	// One more round comes first, which may have to make the installer's snapshot.
	var firsts, seconds samples
	for round := range 1 + sized(b, 5, 2) {
		name := fmt.Sprint("library", round)
		index.Wheel(name, "1.0", library(name))
		run := func() error {
			p := sum(python)
			reply, err := user.Run(ctx, api.RunRequest{Code: "import " + name + ".part0\n" + p.code, Packages: []string{name}})
			if err == nil && (reply.Status != api.StatusOK || reply.Stdout != p.stdout) {
				err = fmt.Errorf("a run with %s gave %+v", name, reply)
			}
			return err
		}
		if err := errors.Join(s.settle(ctx, api.GVisor), firsts.take(1, run), s.settle(ctx, api.GVisor), seconds.take(1, run)); err != nil {
			return err
		}
	}
	first, second := firsts[1:].percentile(50), seconds[1:].percentile(50)
	b.report.add(row{fmt.Sprint("A second run with a package, p50 of ", len(seconds)-1), millis(second), millis(first), "at most 1/5 of the first", 5*second <= first})
	return nil
}

// library is 100 modules and 1 MB of Python.
func library(name string) indextest.Files {
	var code strings.Builder
	for i := 0; code.Len() < 10_000; i++ {
		fmt.Fprintf(&code, "def scale%d(values):\n    return [value * %[1]d for value in values if value]\n\n", i)
	}
	files := indextest.Files{name + "/__init__.py": ""}
	for i := range 100 {
		files[fmt.Sprintf("%s/part%d.py", name, i)] = code.String()
	}
	return files
}
