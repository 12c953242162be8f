package celltest_test

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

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
	t.Run("javascript", func(t *testing.T) { play(t, box, api.JavaScript, nodeSteps...) })
	t.Run("bash", func(t *testing.T) { play(t, box, api.Bash, shellSteps...) })
	t.Run("an interrupt hits no other cell", func(t *testing.T) { raceInterrupts(t, box) })
	t.Run("a slow reader costs no state", func(t *testing.T) { readSlowly(t, box) })
	t.Run("interpreters come and go", func(t *testing.T) { comeAndGo(t, box) })
	t.Run("forks draw apart", func(t *testing.T) { drawApart(t, box) })
}

// raceInterrupts times cells out at about the moment when they start or end.
func raceInterrupts(t *testing.T, box *tiertest.Session) {
	for language, code := range map[string]string{api.Python: "print(1)", api.JavaScript: "console.log(1)", api.Bash: "echo 1"} {
		play(t, box, language, step{code: code, want: want{Stdout: "1\n"}})
		for range 30 {
			_, hurried := step{code: code, with: api.RunRequest{Limits: api.Limits{TimeoutMS: 1}}}.run(t, box, language)
			reply, outcome := step{code: code}.run(t, box, language)
			if hurried.StateLost || outcome.StateLost || reply.Status != api.StatusOK || reply.Stdout+reply.Stderr != "1\n" {
				t.Fatalf("%s: got %+v, then %+v", language, hurried, reply)
			}
		}
	}
}

// dawdler cancels its cell, and then reads nothing for longer than an interpreter has to stop.
type dawdler struct {
	tiers.Sink
	once func()
}

func (d dawdler) Stdout([]byte) error {
	d.once()
	return nil
}

func readSlowly(t *testing.T, box *tiertest.Session) {
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	sink := dawdler{tiers.NewCollector(1024), sync.OnceFunc(func() {
		stop()
		time.Sleep(5 * time.Second)
	})}
	program := tiers.Program{Language: api.Python, Code: []byte("try:\n  while True: print('x' * 9999)\nfinally: print('x' * 999999)")}
	outcome, err := box.Cell(ctx, tiers.Cell{Program: program, Interpreter: api.Python, Limits: box.Spec.Limits}, sink)
	if err != nil || outcome.Status != api.StatusCancelled || outcome.StateLost {
		t.Errorf("got %+v, %v", outcome, err)
	}
}

func comeAndGo(t *testing.T, box *tiertest.Session) {
	cell := func(name, dir, code string) (string, error) {
		sink := tiers.NewCollector(1024)
		program := tiers.Program{Language: api.Bash, Code: []byte(code)}
		outcome, err := box.Cell(t.Context(), tiers.Cell{Program: program, Interpreter: name, Dir: dir, Limits: box.Spec.Limits}, sink)
		if err != nil {
			return "", err
		}
		return fmt.Sprint(sink.Reply(outcome).Stdout, outcome.StateLost), nil
	}
	if got, err := cell("other", "/tmp/", "a=1; pwd"); got != "/tmp\nfalse" {
		t.Errorf("starting in /tmp gave %q, %v", got, err)
	}
	if err := box.Drop(t.Context(), "other"); err != nil {
		t.Fatal(err)
	}
	if _, err := cell("other", "missing", ":"); api.CodeOf(err) != api.CodeInvalidRequest {
		t.Errorf("starting in a missing folder gave %v", err)
	}
	if got, err := cell("other", "", "echo $PWD$a"); got != "/workspace\nfalse" {
		t.Errorf("after a drop: got %q, %v", got, err)
	}
	var err error
	var started int
	for ; err == nil && started < 40; started++ {
		_, err = cell(fmt.Sprint(started), "", ":")
	}
	if api.CodeOf(err) != api.CodeInvalidRequest || !strings.Contains(err.Error(), "at most 32") {
		t.Errorf("interpreter %d gave %v", started, err)
	}
	for i := range started {
		if err := box.Drop(t.Context(), fmt.Sprint(i)); err != nil {
			t.Fatal(err)
		}
	}
}

func drawApart(t *testing.T, box *tiertest.Session) {
	play(t, box, api.Python, step{code: "import random, ssl, threading, numpy\nrandom.seed(1); numpy.random.seed(1); ssl.RAND_bytes(1);"})
	play(t, box, api.JavaScript, step{code: "const {randomBytes, randomInt, randomUUID} = require('crypto'), {random} = Math; void [randomUUID(), random()]"})
	play(t, box, api.Bash, step{code: "RANDOM=1"})
	play(t, box, "stopped", step{code: "echo $$ >/tmp/stopped", with: api.RunRequest{Language: api.Bash}})
	play(t, box, api.Bash, step{code: "kill -STOP $(</tmp/stopped)"})
	saved := box.Pause(t)

	play(t, box.Resume(t, saved, false), api.Python, step{code: "random.random() == random.Random(1).random()", want: want{Result: "True"}})
	seen := map[string]bool{}
	for range 2 {
		fork := box.Resume(t, saved, true)
		for language, code := range map[string]string{
			api.Python:     "print(random.random(), numpy.random.rand(), ssl.RAND_bytes(9).hex())",
			api.JavaScript: "console.log(random(), randomBytes(9).toString('hex'), randomInt(2**47), randomUUID(), crypto.randomUUID(), crypto.getRandomValues(new BigUint64Array(1))[0])",
			api.Bash:       "echo $RANDOM-$RANDOM-$RANDOM",
		} {
			for value := range strings.FieldsSeq(fork.Print(t, api.RunRequest{Language: language, Code: code})) {
				if seen[value] {
					t.Errorf("two forks drew %s in %s", value, language)
				}
				seen[value] = true
			}
		}
	}
}
