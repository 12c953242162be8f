package protocol

import (
	"bytes"
	"errors"
	"io"
	"math/rand/v2"
	"testing"
	"testing/iotest"
)

func encode(call uint64, kind Kind, p []byte) []byte {
	var wire bytes.Buffer
	w := NewWriter(&wire)
	w.Bytes(call, kind, p)
	_ = w.Flush()
	return wire.Bytes()
}

func TestMessagesSurviveTheWire(t *testing.T) {
	random := make([]byte, 3*MaxPayload+1)
	_, _ = rand.NewChaCha8([32]byte{}).Read(random)
	for _, want := range [][]byte{
		nil, []byte("é"), {delimiter, escape, 0, 1}, random, random[:MaxPayload], bytes.Repeat([]byte{delimiter}, 2*MaxPayload),
	} {
		const call = 0xC0C1C0C1C0C1C0C1
		r := NewReader(iotest.HalfReader(bytes.NewReader(encode(call, KindCode, want))))
		var j Joiner
		for whole := false; !whole; {
			frame, err := r.Next()
			if err != nil || frame.Call != call || frame.Kind != KindCode {
				t.Fatalf("%d bytes: got call %x, kind %d, %v", len(want), frame.Call, frame.Kind, err)
			}
			var got []byte
			if got, whole, _ = j.Add(frame); whole && !bytes.Equal(got, want) {
				t.Errorf("%d bytes came out as %d others", len(want), len(got))
			}
		}
	}
}

func TestAReaderRecoversFromACutAtAnyByte(t *testing.T) {
	old, fresh := encode(1, KindStdout, []byte("a\xc0b\xc1c")), encode(2, KindHello, []byte("hi"))
	for cut := 2; cut < len(old)-1; cut++ {
		for _, left := range [][]byte{old[:cut], old[cut:]} {
			frame, err := NewReader(io.MultiReader(bytes.NewReader(left), bytes.NewReader(fresh))).Next()
			if err != nil || frame.Call != 2 || string(frame.Payload) != "hi" {
				t.Errorf("after % x: got %+v, %v", left, frame, err)
			}
		}
	}
}

func TestNoiseIsBounded(t *testing.T) {
	for _, b := range []byte{'x', delimiter, escape} {
		if _, err := NewReader(bytes.NewReader(bytes.Repeat([]byte{b}, 2*MaxNoise))).Next(); !errors.Is(err, ErrNoise) {
			t.Errorf("a run of %x gave %v", b, err)
		}
	}
}

func TestAJoinedMessageIsBounded(t *testing.T) {
	var j Joiner
	if _, _, err := j.Add(Frame{More: true, Payload: make([]byte, MaxMessage)}); err != nil {
		t.Fatalf("at the bound: %v", err)
	}
	if _, _, err := j.Add(Frame{Payload: []byte{0}}); !errors.Is(err, ErrTooLong) {
		t.Fatalf("past the bound: %v", err)
	}
}

// FuzzReader checks that whatever is accepted as a frame is one that a Writer would have sent.
func FuzzReader(f *testing.F) {
	f.Add(encode(7, KindResult, []byte("{\xc0}")))
	f.Add([]byte{delimiter, escape, delimiter, escape, 2, delimiter})
	f.Fuzz(func(t *testing.T, wire []byte) {
		r := NewReader(bytes.NewReader(wire))
		for frame, err := r.Next(); err == nil; frame, err = r.Next() {
			if len(frame.Payload) > MaxPayload || !bytes.Contains(wire, appendFrame(nil, frame)[1:]) {
				t.Fatalf("accepted %+v", frame)
			}
		}
	})
}
