package remote

import (
	"bytes"
	"context"
	"errors"
	"net"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/rung/rung/api"
	"github.com/rung/rung/guest/protocol"
	"github.com/rung/rung/tiers"
)

// guest stands in for an agent that misbehaves. Package guest/agent tests the real one.
type guest struct {
	*protocol.Writer
	conn net.Conn
	call uint64
}

func (g guest) say(kind protocol.Kind, message string) { g.Bytes(g.call, kind, []byte(message)) }

// execute runs a program against a guest that answers with act, and ignores cancellation.
func execute(t *testing.T, ctx context.Context, act func(guest)) (*api.RunReply, error) {
	ours, theirs := net.Pipe()
	go func() {
		in, out := protocol.NewReader(theirs), protocol.NewWriter(theirs)
		for frame, err := in.Next(); err == nil; frame, err = in.Next() {
			switch frame.Kind {
			case protocol.KindHello:
				_, _ = theirs.Write([]byte("the end of a frame that was cut"))
				out.Bytes(frame.Call-1, protocol.KindStdout, []byte("for an earlier connection"))
				out.Bytes(frame.Call, protocol.KindDone, nil)
			case protocol.KindStart:
				act(guest{out, theirs, frame.Call})
			}
			_ = out.Flush()
		}
	}()
	c, err := Connect(t.Context(), ours, Image{})
	if err != nil {
		t.Fatal(err)
	}
	defer c.Close()
	sink := tiers.NewCollector(64)
	outcome, err := c.Exec(ctx, &tiers.Program{Language: api.Python}, sink)
	if err != nil {
		return sink.Reply(&tiers.Outcome{}), err
	}
	return sink.Reply(outcome), nil
}

func TestAGuestThatNeverEndsTheRunIsCutOff(t *testing.T) {
	for want, output := range map[api.Status]string{api.StatusTimeout: "up", api.StatusCancelled: "up", api.StatusOutputLimit: strings.Repeat("up", 999)} {
		synctest.Test(t, func(t *testing.T) {
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			got, err := execute(t, ctx, func(g guest) {
				if g.say(protocol.KindStdout, output); want == api.StatusCancelled {
					cancel()
				}
			})
			if err != nil || got.Status != want || !strings.HasPrefix(got.Stdout, "up") {
				t.Errorf("want %s: got %+v, %v", want, got, err)
			}
		})
	}
}

func TestABreachOfProtocolLosesTheSandbox(t *testing.T) {
	file := func(size, content string) func(guest) {
		return func(g guest) {
			g.say(protocol.KindFile, `{"Path": "a", "Size": `+size+`}`)
			g.say(protocol.KindContent, content)
		}
	}
	for name, act := range map[string]func(guest){
		"a closed channel":     func(g guest) { _ = g.Flush(); g.conn.Close() },
		"an unknown kind":      func(g guest) { g.say(200, "") },
		"an unknown status":    func(g guest) { g.say(protocol.KindDone, `{"Killed": "ok"}`) },
		"content with no file": func(g guest) { g.say(protocol.KindContent, "x") },
		"a null file":          func(g guest) { g.say(protocol.KindFile, "null") },
		"a long file":          file("1", "xy"),
		"a short file":         file("3", "xy"),
		"an endless message":   func(g guest) { g.Bytes(g.call, protocol.KindResult, make([]byte, protocol.MaxMessage+1)) },
		"stray frames":         func(g guest) { g.Bytes(g.call+9, protocol.KindStdout, make([]byte, maxStrayBytes)) },
	} {
		synctest.Test(t, func(t *testing.T) {
			got, err := execute(t, t.Context(), func(g guest) { g.say(protocol.KindStdout, "up"); act(g) })
			if !errors.Is(err, ErrLost) || got.Stdout != "up" {
				t.Errorf("%s: got %+v, %v", name, got, err)
			}
		})
	}
}

func TestWhatAGuestOffersIsVetted(t *testing.T) {
	got, err := execute(t, t.Context(), func(g guest) {
		for _, f := range []protocol.File{{Path: "../a", Size: 1}, {Path: "huge", Size: 1 << 60}, {Path: "minus", Size: -1}, {Path: "good", Size: 1}} {
			g.JSON(g.call, protocol.KindFile, f)
			g.say(protocol.KindContent, "x")
		}
		for _, bundle := range []string{`[]`, `{"a": 1}`, `{` + strings.Repeat(`"a": "",`, maxBundleStrings) + `"b": ""}`, `{"text/plain": "` + strings.Repeat(`\"\\`, 999) + `"}`} {
			g.say(protocol.KindResult, bundle)
		}
		g.say(protocol.KindDone, `{"Code": -1, "CPUMicros": -5, "PeakMemory": -5}`)
	})
	if err != nil || len(got.Files) != 1 || len(got.FilesSkipped) != 3 || len(got.Results) != 1 || got.ExitCode != 255 || got.Usage != (api.Usage{}) {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestAGuestsComplaintIsPlainText(t *testing.T) {
	_, err := execute(t, t.Context(), func(g guest) {
		g.JSON(g.call, protocol.KindFailed, protocol.Failure{Code: api.CodeUnauthorized, Message: "a\x1b[2J\nb"})
	})
	if _, chosen := errors.AsType[*api.Error](err); err == nil || chosen || !strings.HasSuffix(err.Error(), "a [2J b") {
		t.Errorf("got %q", err)
	}
}

// FuzzExec sends one message for each line of the script, whose first byte is the kind.
func FuzzExec(f *testing.F) {
	line := func(kind protocol.Kind, text string) string { return string(rune(kind)) + text + "\n" }
	f.Add([]byte(line(protocol.KindStdout, "a") + line(protocol.KindResult, `{"a":"b"}`) + line(protocol.KindFile, `{"Path":"a","Size":1}`) +
		line(protocol.KindContent, "x") + line(protocol.KindSkipped, `{"path":"b"}`) + line(protocol.KindDone, `{"Code":1,"Exception":{"name":"E"}}`)))
	f.Add([]byte(line(protocol.KindFailed, `{"Code":"invalid_request"}`)))
	f.Fuzz(func(t *testing.T, script []byte) {
		synctest.Test(t, func(t *testing.T) {
			got, err := execute(t, t.Context(), func(g guest) {
				for message := range bytes.SplitSeq(script, []byte("\n")) {
					if len(message) > 0 {
						g.Frame(protocol.Frame{
							Call: g.call, Kind: protocol.Kind(message[0] & 0x7F), More: message[0] > 0x7F,
							Payload: message[1:min(len(message), protocol.MaxPayload)],
						})
					}
				}
			})
			if err == nil && (got.Status == "" || got.ExitCode < 0 || got.ExitCode > 255) {
				t.Errorf("got %+v", got)
			}
			for _, file := range got.Files {
				if !new(tiers.Harvest).Admit(file.Path, file.Size) {
					t.Errorf("kept %q", file.Path)
				}
			}
		})
	})
}
