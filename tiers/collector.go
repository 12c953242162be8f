package tiers

import (
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/rung/rung/api"
)

// ErrOutputLimit is a Sink's way to stop a program that writes too much.
var ErrOutputLimit = errors.New("the program wrote too much")

const (
	// FloodFactor times output_bytes on one stream stops the run.
	FloodFactor = 16
	// MaxResultBytes bounds all of a run's results together. Later ones are dropped.
	MaxResultBytes = 32 << 20
	// resultOverhead is charged for each result and each of its types, so that empty ones add up too.
	resultOverhead = 256
)

// Collector is a Sink that keeps a run's events for one reply.
type Collector struct {
	stdout, stderr stream
	results        []api.Bundle
	resultBytes    int64
}

// NewCollector keeps at most limit bytes of each stream: its head and its tail.
func NewCollector(limit int64) *Collector {
	return &Collector{stdout: stream{limit: int(limit)}, stderr: stream{limit: int(limit)}}
}

// Stdout implements Sink.
func (c *Collector) Stdout(p []byte) error { return c.stdout.write(p) }

// Stderr implements Sink.
func (c *Collector) Stderr(p []byte) error { return c.stderr.write(p) }

// Result implements Sink.
func (c *Collector) Result(b api.Bundle) error {
	delete(b, LastMark)
	c.resultBytes += resultOverhead
	for mime, value := range b {
		c.resultBytes += int64(resultOverhead + len(mime) + len(value))
	}
	if c.resultBytes > MaxResultBytes*FloodFactor {
		return ErrOutputLimit
	}
	if c.resultBytes <= MaxResultBytes {
		c.results = append(c.results, b)
	}
	return nil
}

// Reply makes the part of a reply that the program decides.
func (c *Collector) Reply(o *Outcome) *api.RunReply {
	reply := &api.RunReply{
		Status: o.Status, ExitCode: o.ExitCode, Exception: o.Exception,
		Stdout: c.stdout.text(), Stderr: c.stderr.text(),
		Truncated:    o.Truncated || c.stdout.cut() || c.stderr.cut() || c.resultBytes > MaxResultBytes,
		Results:      append([]api.Bundle{}, c.results...),
		Files:        make([]api.OutputFile, len(o.Files)),
		FilesSkipped: o.Skipped,
		Usage:        api.Usage{CPUMS: float64(o.CPU.Microseconds()) / 1000, PeakMemoryBytes: o.PeakMemory},
	}
	for i, f := range o.Files {
		content, encoding := api.Encode(f.Data)
		reply.Files[i] = api.OutputFile{Path: f.Path, Size: int64(len(f.Data)), Content: content, Encoding: encoding}
	}
	return reply
}

// stream holds the first limit/2 bytes written, then at least the last of the rest.
type stream struct {
	limit int
	total int64
	kept  []byte
}

func (s *stream) write(p []byte) error {
	s.total += int64(len(p))
	s.kept = append(s.kept, p...)
	if len(s.kept) > 2*s.limit {
		s.kept = append(s.kept[:s.limit/2], s.tail()...)
	}
	if s.total >= int64(s.limit)*FloodFactor {
		return ErrOutputLimit
	}
	return nil
}

func (s *stream) cut() bool { return s.total > int64(s.limit) }

func (s *stream) tail() []byte { return s.kept[len(s.kept)-(s.limit-s.limit/2):] }

func (s *stream) text() string {
	if !s.cut() {
		return Text(s.kept)
	}
	head, tail := s.kept[:s.limit/2], s.tail()
	for i := len(head) - 1; i >= 0 && i > len(head)-utf8.UTFMax; i-- {
		if utf8.RuneStart(head[i]) && !utf8.FullRune(head[i:]) {
			head = head[:i]
			break
		}
	}
	for i := 1; i < utf8.UTFMax && len(tail) > 0 && !utf8.RuneStart(tail[0]); i++ {
		tail = tail[1:]
	}
	return fmt.Sprintf("%s\n[… %d bytes left out …]\n%s", Text(head), s.total-int64(len(head)+len(tail)), Text(tail))
}

// Text turns each byte that isn't UTF-8 into U+FFFD.
func Text(p []byte) string {
	if utf8.Valid(p) {
		return string(p)
	}
	var b strings.Builder
	b.Grow(len(p))
	for _, r := range string(p) {
		b.WriteRune(r)
	}
	return b.String()
}
