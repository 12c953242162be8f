package e2b

import (
	"fmt"
	"net/http"
	"sync"
	"time"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// pingPeriod is below the minute after which proxies commonly cut a silent reply.
const pingPeriod = 25 * time.Second

// stream is a reply that is sent piece by piece. It begins with its first piece.
type stream struct {
	contentType string

	mu    sync.Mutex
	w     http.ResponseWriter
	begun bool
}

func newStream(w http.ResponseWriter, contentType string) *stream {
	return &stream{w: w, contentType: contentType}
}

func (s *stream) write(piece []byte) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.begun {
		s.begun = true
		s.w.Header().Set("Content-Type", s.contentType)
		s.w.WriteHeader(http.StatusOK)
	}
	if _, err := s.w.Write(piece); err != nil {
		return err
	}
	return http.NewResponseController(s.w).Flush()
}

func (s *stream) hasBegun() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.begun
}

// keepAlive calls ping from time to time, once the stream has begun, and never after stop has returned.
func (s *stream) keepAlive(ping func() error) (stop func()) {
	stopping, stopped := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(stopped)
		for ticks := time.Tick(pingPeriod); ; {
			select {
			case <-stopping:
				return
			case <-ticks:
			}
			if s.hasBegun() && ping() != nil {
				return
			}
		}
	}()
	return sync.OnceFunc(func() {
		close(stopping)
		<-stopped
	})
}

func encode(v any) ([]byte, error) { return json.Marshal(v, jsontext.AllowInvalidUTF8(true)) }

// line sends one line of JSON, all in ASCII. The JavaScript SDK decodes each
// packet by itself, and the Python SDK breaks lines at U+2028 and its like.
func (s *stream) line(v any) error {
	text, err := encode(v)
	if err != nil {
		return err
	}
	line := make([]byte, 0, len(text)+1)
	for _, c := range string(text) {
		if c < utf8.RuneSelf {
			line = append(line, byte(c))
			continue
		}
		for _, unit := range utf16.AppendRune(nil, c) {
			line = fmt.Appendf(line, `\u%04x`, unit)
		}
	}
	return s.write(append(line, '\n'))
}
