package session

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/rung/rung/api"
	"github.com/rung/rung/tiers"
)

// fakeKeeper is a rung whose boxes hold one variable for each interpreter, and flat files.
type fakeKeeper struct {
	tiers.Tier
	// release ends a cell that says "wait".
	release chan struct{}

	mu    sync.Mutex
	boxes []*fakeBox
	down  bool
	// stillborn has each new box die at once.
	stillborn bool
	// onResume and onSave, if set, come first, and their errors are the call's.
	onResume func() error
	onSave   func(*fakeBox) error
	resumes  []bool
}

func (k *fakeKeeper) Name() api.Tier { return api.GVisor }

func (k *fakeKeeper) Status() (status tiers.Status) {
	k.with(func() { status.Available, status.Reason = !k.down, "it is being set up" })
	return status
}

func (k *fakeKeeper) with(do func()) {
	k.mu.Lock()
	defer k.mu.Unlock()
	do()
}

func (k *fakeKeeper) Open(context.Context, tiers.Spec) (tiers.Box, error) { return k.newBox(), nil }

func (k *fakeKeeper) newBox() *fakeBox {
	b := &fakeBox{keeper: k, done: make(chan struct{}), Vars: map[string]string{}, Content: map[string]string{}}
	k.with(func() {
		if k.boxes = append(k.boxes, b); k.stillborn {
			b.Close()
		}
	})
	return b
}

func (k *fakeKeeper) Resume(_ context.Context, _ tiers.Spec, dir string, fork bool) (tiers.Box, error) {
	var first func() error
	k.with(func() { first = k.onResume })
	if first != nil {
		if err := first(); err != nil {
			return nil, err
		}
	}
	text, err := os.ReadFile(filepath.Join(dir, "memory"))
	if err != nil {
		return nil, err
	}
	k.with(func() { k.resumes = append(k.resumes, fork) })
	b := k.newBox()
	return b, json.Unmarshal(text, b)
}

// alive lists the boxes that hold memory.
func (k *fakeKeeper) alive() (boxes []*fakeBox) {
	k.mu.Lock()
	defer k.mu.Unlock()
	for _, b := range k.boxes {
		if b.Err() == nil {
			boxes = append(boxes, b)
		}
	}
	return boxes
}

type fakeBox struct {
	tiers.Outfitter `json:"-"`
	keeper          *fakeKeeper
	done            chan struct{}

	mu            sync.Mutex
	Vars, Content map[string]string
	cpu           time.Duration
	err           error
}

func (b *fakeBox) with(do func()) {
	b.mu.Lock()
	defer b.mu.Unlock()
	do()
}

// Cell takes orders with semicolons between, and then prints its variable.
func (b *fakeBox) Cell(ctx context.Context, cell tiers.Cell, sink tiers.Sink) (*tiers.Outcome, error) {
	outcome := &tiers.Outcome{Status: api.StatusOK}
	for order := range strings.SplitSeq(string(cell.Code), ";") {
		switch verb, word, _ := strings.Cut(strings.TrimSpace(order), " "); verb {
		case "add":
			b.with(func() { b.Vars[cell.Interpreter] += word })
		case "env":
			_ = sink.Stdout([]byte(cell.Env[word]))
		case "write":
			b.with(func() { b.Content[word], outcome.Changed = word, true })
		case "burn":
			b.with(func() { b.cpu, outcome.CPU = b.cpu+time.Second, time.Second })
		case "crash":
			b.with(func() { b.Vars[cell.Interpreter], outcome.StateLost = "", true })
		case "hog":
			_ = sink.Stdout([]byte("so far"))
			b.end(fmt.Errorf("%w: %w", tiers.ErrBoxLost, tiers.ErrBoxMemory))
		case "fall":
			b.Close()
			return &tiers.Outcome{Status: api.StatusOK, StateLost: true}, nil
		case "queue":
			<-ctx.Done()
			return nil, ctx.Err()
		case "wait":
			select {
			case <-b.keeper.release:
			case <-b.done:
			case <-ctx.Done():
				outcome.Kill(api.StatusCancelled)
			}
		}
	}
	if err := b.Err(); err != nil {
		return nil, err
	}
	b.with(func() { _ = sink.Stdout([]byte(b.Vars[cell.Interpreter])) })
	return outcome, nil
}

func (b *fakeBox) Drop(_ context.Context, interpreter string) error {
	b.with(func() { delete(b.Vars, interpreter) })
	return nil
}

func (b *fakeBox) Save(_ context.Context, dir string) (err error) {
	var first func(*fakeBox) error
	b.keeper.with(func() { first = b.keeper.onSave })
	if first != nil {
		if err := first(b); err != nil {
			return err
		}
	}
	if err := b.Err(); err != nil {
		return err
	}
	var text []byte
	b.with(func() { text, err = json.Marshal(b) })
	b.Close()
	return errors.Join(err, os.WriteFile(filepath.Join(dir, "memory"), text, 0o600))
}

func (b *fakeBox) end(err error) {
	b.with(func() {
		if b.err == nil {
			b.err = err
			close(b.done)
		}
	})
}

func (b *fakeBox) CPU() (cpu time.Duration) {
	b.with(func() { cpu = b.cpu })
	return cpu
}

func (b *fakeBox) Err() (err error) {
	b.with(func() { err = b.err })
	return err
}

func (b *fakeBox) Info() tiers.Info           { return tiers.Info{Runtime: "Fake 1"} }
func (b *fakeBox) Done() <-chan struct{}      { return b.done }
func (b *fakeBox) Close()                     { b.end(tiers.ErrBoxLost) }
func (b *fakeBox) Files() tiers.Files         { return fakeFiles{box: b} }
func (b *fakeBox) Processes() tiers.Processes { return fakeProcesses{box: b} }

// fakeProcesses has one process, which ends at the keeper's release.
type fakeProcesses struct {
	tiers.Processes
	box *fakeBox
}

func (p fakeProcesses) Follow(ctx context.Context, _ int, _ tiers.Sink) (int, error) {
	select {
	case <-p.box.keeper.release:
		return 7, nil
	case <-ctx.Done():
		return 0, ctx.Err()
	}
}
