package wire

import (
	"bytes"
	"reflect"
	"testing"

	"github.com/rung/rung/api"
	"github.com/rung/rung/tiers"
)

var (
	job = &Job{MemoryBytes: 1 << 33, WorkspaceBytes: 5, Program: tiers.Program{
		Language: "python", Code: []byte("a\x00b"), Stdin: []byte("in"), Args: []string{"", "x"}, Env: map[string]string{"A": "é"},
		Files: []tiers.File{{Path: "d/f", Data: []byte{0xff}, ReadOnly: true}},
	}}
	report = &Report{ExitCode: 255, Exception: &api.Exception{Name: "E", Message: "m", Traceback: "t"}, Killed: api.StatusCancelled, Need: "n", CPU: 7, PeakMemory: 9}
)

func TestMessagesSurviveTheTrip(t *testing.T) {
	if got, err := ParseJob(job.Append(nil)); err != nil || !reflect.DeepEqual(got, job) {
		t.Errorf("got %+v, %v", got, err)
	}
	if got, err := ParseReport(report.Append(nil)); err != nil || !reflect.DeepEqual(got, report) {
		t.Errorf("got %+v, %v", got, err)
	}
}

// FuzzAWorkersFrames checks that nothing a worker sends makes the host panic, or keep more than was sent.
func FuzzAWorkersFrames(f *testing.F) {
	var seed bytes.Buffer
	conn := NewConn(&seed, 0)
	conn.Add(Done, report.Append)
	conn.Add(Result, func(b []byte) []byte { return AppendBundle(b, api.Bundle{"text/plain": "1"}) })
	conn.Add(File, func(b []byte) []byte { return AppendPair(b, "path", []byte("data")) })
	_ = conn.Flush()
	f.Add(seed.Bytes())
	f.Add([]byte{byte(Done), 0xff, 0xff, 0xff, 0xff})
	f.Fuzz(func(t *testing.T, sent []byte) {
		for conn := NewConn(bytes.NewBuffer(sent), 1<<16); ; {
			_, payload, err := conn.Read()
			if len(payload) > 1<<16 {
				t.Fatalf("read a frame of %d bytes", len(payload))
			}
			if err != nil {
				return
			}
			if r, err := ParseReport(payload); err == nil && (r.ExitCode>>8 != 0 || r.CPU < 0 || r.Killed == api.StatusOK) {
				t.Errorf("accepted %+v", r)
			}
			if bundle, _ := ParseBundle(payload); len(bundle) > maxTypes {
				t.Errorf("accepted %d types", len(bundle))
			}
			if path, value, _ := ParsePair(payload); len(path)+len(value) > len(payload) {
				t.Error("a pair outgrew its frame")
			}
			_, _ = ParseJob(payload)
		}
	})
}
