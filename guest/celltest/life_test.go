package celltest_test

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/rung/rung/api"
	"github.com/rung/rung/tiers"
	"github.com/rung/rung/tiers/tiertest"
)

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

// listener acts when its cell prints.
type listener struct {
	tiers.Sink
	heard func()
}

func (l listener) Stdout([]byte) error {
	l.heard()
	return nil
}

// readSlowly cancels a cell, and then reads nothing for longer than an interpreter has to stop.
func readSlowly(t *testing.T, box *tiertest.Session) {
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	sink := listener{tiers.NewCollector(1024), sync.OnceFunc(func() {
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
	busy := tiers.Cell{Program: tiers.Program{Language: api.Bash, Code: []byte("echo; sleep 1000")}, Interpreter: "other", Limits: box.Spec.Limits}
	outcome, err := box.Cell(t.Context(), busy, listener{tiers.NewCollector(1024), func() {
		if err := box.Drop(t.Context(), "other"); err != nil {
			t.Error(err)
		}
	}})
	if err != nil || outcome.Status != api.StatusCancelled {
		t.Fatalf("a dropped interpreter's cell gave %+v, %v", outcome, err)
	}
	if _, err := cell("other", "missing", ":"); api.CodeOf(err) != api.CodeInvalidRequest {
		t.Errorf("starting in a missing folder gave %v", err)
	}
	if got, err := cell("other", "", "echo $PWD$a"); got != "/workspace\nfalse" {
		t.Errorf("after a drop: got %q, %v", got, err)
	}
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
