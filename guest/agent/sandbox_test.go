package agent_test

import (
	"strings"
	"testing"

	"github.com/rung/rung/api"
	"github.com/rung/rung/gvisor/gvisortest"
	"github.com/rung/rung/tiers"
	"github.com/rung/rung/tiers/tiertest"
)

// TestInASandbox covers what the suite that all rungs share leaves out.
func TestInASandbox(t *testing.T) {
	tier := gvisortest.New(t)
	for _, cases := range [][]tiertest.Case{pythonCases, shellCases, confinementCases} {
		for _, c := range cases {
			t.Run(c.Name, func(t *testing.T) { c.Check(t, tiertest.Run(t, tier, c.Request)) })
		}
	}
	t.Run("each figure is shown once", func(t *testing.T) { showsEverything(t, tier) })
	t.Run("clones draw apart", func(t *testing.T) { drawsApart(t, tier) })
	t.Run("files outlive an execution, and processes don't", func(t *testing.T) { executesAgain(t, tier) })
	t.Run("files that don't fit are refused", func(t *testing.T) {
		_, err := tiertest.Try(t.Context(), tier, api.RunRequest{
			Code: "1", Limits: api.Limits{WorkspaceMB: 1}, Files: []api.InputFile{{Path: "a", Content: strings.Repeat("x", 2<<20)}},
		})
		if api.CodeOf(err) != api.CodeInvalidRequest || !strings.Contains(err.Error(), "workspace_mb") {
			t.Errorf("got %v", err)
		}
	})
	t.Run("what is left out is named", func(t *testing.T) {
		got := tiertest.Run(t, tier, shell(`truncate -s 65M big; ln -s big link; echo >$'\xff'; mkdir a; echo >a/b; echo >a.b; chmod 0 a a.b`))
		if len(got.Files) != 2 || got.Files[0].Path != "a.b" || len(got.FilesSkipped) != 3 {
			t.Errorf("got %+v", got)
		}
	})
}

func showsEverything(t *testing.T, tier tiers.Tier) {
	got := tiertest.Run(t, tier, api.RunRequest{Code: `import matplotlib
matplotlib.use('Agg')
import matplotlib.pyplot as plt, PIL.Image
class Note:
    def _repr_markdown_(self): return '*a*'
plt.plot([1]); plt.show()
display(Note(), PIL.Image.new('RGB', (2, 2)))
plt.figure(); plt.plot([2])
plt.figure()
figure, _ = plt.subplots()
figure`})
	var kinds []string
	for _, bundle := range got.Results {
		for mime, form := range bundle {
			if mime != "text/plain" && (mime != "image/png" || strings.HasPrefix(form, "iVBOR")) {
				kinds = append(kinds, mime)
			}
		}
	}
	if got.Stderr != "" || strings.Join(kinds, " ") != "image/png text/markdown image/png image/png image/png" {
		t.Errorf("got %v, and %q", kinds, got.Stderr)
	}
}

func drawsApart(t *testing.T, tier tiers.Tier) {
	seen := map[string]bool{}
	for range 2 {
		for _, request := range []api.RunRequest{
			{Code: "import numpy, random, tempfile\nprint(numpy.random.rand(), numpy.random.default_rng().random(), random.random(), tempfile.mkdtemp())"},
			{Language: api.JavaScript, Code: "console.log(Math.random(), require('crypto').randomUUID())"},
			shell("echo $RANDOM-$RANDOM-$RANDOM"),
		} {
			got := tiertest.Run(t, tier, request)
			if got.Status != api.StatusOK {
				t.Fatalf("got %+v", got)
			}
			for value := range strings.FieldsSeq(got.Stdout) {
				if seen[value] {
					t.Errorf("two runs drew %s", value)
				}
				seen[value] = true
			}
		}
	}
}

func executesAgain(t *testing.T, tier tiers.Tier) {
	spec, _ := tiertest.Prepare(shell(""))
	sandbox, err := tier.Acquire(t.Context(), spec)
	if err != nil {
		t.Fatal(err)
	}
	defer sandbox.Release()
	for _, c := range []tiertest.Case{
		{Request: shell("setsid sleep 1000 & echo $! >/tmp/pid; echo a >a"), Want: tiertest.Want{Files: map[string]string{"a": "a\n"}}},
		{
			Request: api.RunRequest{Code: "import os\nopen('a').read(), os.path.exists('/proc/' + open('/tmp/pid').read().strip())"},
			Want:    tiertest.Want{Result: `('a\n', False)`},
		},
	} {
		_, program := tiertest.Prepare(c.Request)
		sink := tiers.NewCollector(1024)
		outcome, err := sandbox.Exec(t.Context(), program, sink)
		if err != nil {
			t.Fatal(err)
		}
		c.Check(t, sink.Reply(outcome))
	}
}
