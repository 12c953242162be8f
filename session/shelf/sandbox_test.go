package shelf

import (
	"context"
	"errors"
	"io"
	"slices"
	"testing"

	"github.com/rung/rung/api"
	"github.com/rung/rung/gvisor/gvisortest"
	"github.com/rung/rung/tiers"
	"github.com/rung/rung/tiers/tiertest"
)

// watched records what is fetched from a real workspace.
type watched struct {
	tiers.Files
	tiers.Archive
	fetched []string
}

func (w *watched) Pack(ctx context.Context, paths []string, each func(tiers.Entry, io.Reader) error) error {
	w.fetched = append(w.fetched, paths...)
	return w.Archive.Pack(ctx, paths, each)
}

func TestAWorkspaceComesBackInAnotherSandbox(t *testing.T) {
	keeper, s := gvisortest.New(t).(tiers.Keeper), open(t, t.TempDir())
	bash := func(code string) api.RunRequest { return api.RunRequest{Language: api.Bash, Code: code} }
	sync := func(box tiers.Box) []string {
		from := &watched{Files: box.Files(), Archive: box.Files().(tiers.Archive)}
		if err := s.Sync(t.Context(), from, limit); err != nil {
			t.Fatal(err)
		}
		return from.fetched
	}
	describe := bash(`find . -mindepth 1 ! -name giant ! -name pipe -printf '%p %y %m %U %T@ %l\n' | sort | cat -v; find . -type f ! -name giant | sort | xargs -d '\n' cat | cksum`)

	first := tiertest.OpenSession(t, keeper, api.Limits{WorkspaceMB: limit >> 20})
	fill := bash(`mkdir -p many empty/inner; for i in {1..300}; do echo $i >many/$i; done; head -c 2M /dev/urandom >big; truncate -s 3M holes
echo >$'\xff'; chmod 751 big; chmod 500 many; ln -s /etc/passwd out; ln -s many in; touch -d 2001-02-03 big empty; truncate -s 1T giant; mkfifo pipe`)
	fill.Files = []api.InputFile{{Path: "given/data", Content: "x", ReadOnly: true}}
	first.Print(t, fill)
	sync(first)

	second := tiertest.OpenSession(t, keeper, api.Limits{WorkspaceMB: limit >> 20})
	if e, ok := errors.AsType[*Incomplete](s.Restore(t.Context(), second.Files())); !ok || !slices.Equal(e.Uncopied, []string{"giant"}) || len(e.Refused) > 0 {
		t.Fatalf("got %+v", e)
	}
	reply, outcome, err := second.Try(t.Context(), describe)
	if want := first.Print(t, describe) + "\n"; err != nil || reply.Stdout != want || len(reply.Files) > 0 || outcome.Changed {
		t.Fatalf("got %+v, %+v, %v, not\n%s", reply, outcome, err, want)
	}
	second = second.Resume(t, second.Pause(t), false)
	second.Print(t, bash("echo 0 >many/7; ! rm -f given/data"))
	if fetched := sync(second); !slices.Equal(fetched, []string{"many/7"}) {
		t.Errorf("after a restore and a pause, %d files were fetched: %.99q", len(fetched), fetched)
	}
}
