package tiers

import (
	"fmt"
	"unicode/utf8"

	"github.com/rung/rung/api"
)

// Streamer is a Sink that fills a Collector, and tells of each event as it
// comes. It tells the results that the reply keeps, and each stream up to the
// Collector's limit, in whole characters. Finish tells the rest.
type Streamer struct {
	collector      *Collector
	stdout, stderr feed
}

// NewStreamer takes a Collector that is still empty.
func NewStreamer(c *Collector, emit func(api.Event)) *Streamer {
	return &Streamer{
		collector: c,
		stdout:    feed{stream: &c.stdout, kind: api.EventStdout, emit: emit},
		stderr:    feed{stream: &c.stderr, kind: api.EventStderr, emit: emit},
	}
}

// Stdout implements Sink.
func (s *Streamer) Stdout(p []byte) error { return s.stdout.write(p) }

// Stderr implements Sink.
func (s *Streamer) Stderr(p []byte) error { return s.stderr.write(p) }

// Result implements Sink.
func (s *Streamer) Result(b api.Bundle) error {
	before := len(s.collector.results)
	_, last := b[LastMark]
	err := s.collector.Result(b)
	if len(s.collector.results) > before {
		s.stdout.emit(api.Event{Kind: api.EventResult, Result: b, Last: last})
	}
	return err
}

// Finish tells, of what went past the limit, the tail that the reply has too. Call it once the program has ended.
func (s *Streamer) Finish() {
	s.stdout.finish()
	s.stderr.finish()
}

// feed tells of one stream.
type feed struct {
	*stream
	kind api.EventKind
	emit func(api.Event)
	// partial is the start of a character whose end hasn't come.
	partial []byte
}

func (f *feed) write(p []byte) error {
	if room := int64(f.limit) - f.total; room > 0 {
		data := p[:min(int64(len(p)), room)]
		if len(f.partial) > 0 {
			data = append(f.partial, data...)
		}
		whole := len(data)
		for i := len(data) - 1; i >= 0 && i > len(data)-utf8.UTFMax; i-- {
			if utf8.RuneStart(data[i]) && !utf8.FullRune(data[i:]) {
				whole = i
				break
			}
		}
		f.tell(Text(data[:whole]))
		f.partial = append(f.partial[:0], data[whole:]...)
	}
	return f.stream.write(p)
}

func (f *feed) finish() {
	if !f.cut() {
		f.tell(Text(f.partial))
		return
	}
	tail, rest := f.tail(), f.total-int64(f.limit)
	if rest <= int64(len(tail)) {
		f.tell(Text(append(f.partial, tail[int64(len(tail))-rest:]...)))
		return
	}
	for i := 1; i < utf8.UTFMax && len(tail) > 0 && !utf8.RuneStart(tail[0]); i++ {
		tail = tail[1:]
	}
	f.tell(fmt.Sprintf("\n[… %d bytes left out …]\n%s", rest+int64(len(f.partial)-len(tail)), Text(tail)))
}

func (f *feed) tell(text string) {
	if text != "" {
		f.emit(api.Event{Kind: f.kind, Text: text})
	}
}
