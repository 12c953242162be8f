package celltest_test

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/rung/rung/api"
	"github.com/rung/rung/gvisor/gvisortest"
	"github.com/rung/rung/tiers"
	"github.com/rung/rung/tiers/tiertest"
)

type want = tiertest.Want

// step is one cell. A cell that prints the line "stop" is interrupted.
type step struct {
	code string
	want want
	// with gives the rest of the request.
	with api.RunRequest
	// aside sends it to the shell, whatever the other steps' language.
	aside, lost bool
}

var stopped = want{Status: api.StatusCancelled, StdoutStart: "stop\n"}

// stopper cancels its cell when that asks for it.
type stopper struct {
	*tiers.Collector
	stop context.CancelFunc
	seen []byte
}

func (s *stopper) Stdout(p []byte) error {
	if s.seen = append(s.seen, p...); bytes.HasPrefix(s.seen, []byte("stop\n")) {
		s.stop()
	}
	s.seen = s.seen[:min(len(s.seen), 5)]
	return s.Collector.Stdout(p)
}

func (s step) run(t testing.TB, box *tiertest.Session, language string) (*api.RunReply, *tiers.Outcome) {
	t.Helper()
	if s.aside {
		language = api.Bash
	}
	request := s.with
	request.Language, request.Code = cmp.Or(request.Language, language), s.code
	_, program := tiertest.Prepare(request)
	limits := request.Limits.Or(box.Spec.Limits)
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	sink := &stopper{Collector: tiers.NewCollector(limits.OutputBytes), stop: stop}
	outcome, err := box.Cell(ctx, tiers.Cell{Program: *program, Interpreter: language, Limits: limits}, sink)
	if err != nil {
		t.Fatalf("%s\n: %v", s.code, err)
	}
	return sink.Reply(outcome), outcome
}

func play(t *testing.T, box *tiertest.Session, language string, steps ...step) {
	t.Helper()
	for i, s := range steps {
		t.Run(fmt.Sprint(i, " ", s.code[:min(len(s.code), 30)]), func(t *testing.T) {
			reply, outcome := s.run(t, box, language)
			tiertest.Case{Want: s.want}.Check(t, reply)
			if outcome.StateLost != s.lost {
				t.Errorf("state lost: got %v", outcome.StateLost)
			}
		})
	}
}

func TestCells(t *testing.T) {
	keeper := gvisortest.New(t).(tiers.Keeper)
	box := tiertest.OpenSession(t, keeper, api.Limits{})
	t.Run("python", func(t *testing.T) { play(t, box, api.Python, pythonSteps...) })
	t.Run("notebook", func(t *testing.T) { play(t, box, api.Python, notebookSteps...) })
	t.Run("javascript", func(t *testing.T) { play(t, box, api.JavaScript, nodeSteps...) })
	t.Run("bash", func(t *testing.T) { play(t, box, api.Bash, shellSteps...) })
	t.Run("an interrupt hits no other cell", func(t *testing.T) { raceInterrupts(t, box) })
	t.Run("a slow reader costs no state", func(t *testing.T) { readSlowly(t, box) })
	t.Run("a refused cell doesn't run", func(t *testing.T) {
		files := []api.InputFile{{Path: "mine.py/below", Content: strings.Repeat("x", 4<<20)}}
		if _, _, err := box.Try(t.Context(), api.RunRequest{Code: "ran = 1", Files: files}); api.CodeOf(err) != api.CodeInvalidRequest {
			t.Errorf("got %v", err)
		}
		box.Expect(t, api.RunRequest{Code: "print('ran' in dir(), len(input()))", Stdin: files[0].Content}, "False 4194304")
	})
	t.Run("interpreters come and go", func(t *testing.T) { comeAndGo(t, box) })
	t.Run("forks draw apart", func(t *testing.T) { drawApart(t, box) })
}
