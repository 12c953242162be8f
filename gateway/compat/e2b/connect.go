package e2b

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"mime"
	"net/http"

	"github.com/go-json-experiment/json"

	"github.com/rung/rung/api"
	"github.com/rung/rung/gateway/compat"
)

// The Connect protocol with its JSON codec, which is the one that both SDKs use.
// A streamed message comes after a byte of flags and four of length.
const (
	unaryType   = "application/json"
	streamType  = "application/connect+json"
	prefixBytes = 5
	flagEnd     = 2
	// maxMessageBytes bounds a streamed message from the client.
	maxMessageBytes = 4 << 20
)

type empty struct{}

func mediaType(r *http.Request) string {
	name, _, _ := mime.ParseMediaType(r.Header.Get("Content-Type"))
	return name
}

func isStream(r *http.Request) bool { return mediaType(r) == streamType }

func checkCodec(r *http.Request, want string) error {
	if mediaType(r) != want {
		return notSupported("this call in any codec but JSON", "send it as "+want)
	}
	return nil
}

func unary[In, Out any](do func(*http.Request, In) (Out, error)) handler {
	return func(w http.ResponseWriter, r *http.Request) error {
		var in In
		if err := checkCodec(r, unaryType); err != nil {
			return err
		}
		if err := compat.ReadJSON(r, &in); err != nil {
			return err
		}
		out, err := do(r, in)
		if err == nil {
			compat.WriteJSON(w, http.StatusOK, out)
		}
		return err
	}
}

// readSole reads the request of a call whose reply is a stream.
func readSole(r *http.Request, v any) error {
	if err := checkCodec(r, streamType); err != nil {
		return err
	}
	body, err := compat.ReadBody(r)
	if err != nil {
		return err
	}
	if err = readMessage(bytes.NewReader(body), v); errors.Is(err, io.EOF) {
		return compat.Invalid("the body", "is empty; send one message")
	}
	return err
}

// readMessage gives io.EOF only between messages.
func readMessage(from io.Reader, v any) error {
	var prefix [prefixBytes]byte
	if _, err := io.ReadFull(from, prefix[:]); errors.Is(err, io.EOF) {
		return io.EOF
	} else if err != nil {
		return broken(err)
	}
	size := int64(binary.BigEndian.Uint32(prefix[1:]))
	switch {
	case prefix[0] != 0:
		return notSupported("compressed messages", "send them as they are")
	case size > maxMessageBytes:
		return api.Errorf(api.CodeTooLarge, "a streamed message has %d bytes; send at most %d in each", size, maxMessageBytes)
	}
	var message bytes.Buffer
	if _, err := io.CopyN(&message, from, size); err != nil {
		return broken(err)
	}
	if err := json.Unmarshal(message.Bytes(), v); err != nil {
		return compat.Invalid("the message", "isn't what this call takes: %.200v", err)
	}
	return nil
}

// broken blames the client for a body that can't be read, unless the gateway has said why.
func broken(err error) error {
	if api.CodeOf(err) != "" {
		return err
	}
	return compat.Invalid("the body", "is damaged or cut short: %.100v; send it again", err)
}

func (s *stream) frame(flags byte, v any) error {
	message, err := encode(v)
	if err != nil {
		return err
	}
	return s.write(append(binary.BigEndian.AppendUint32([]byte{flags}, uint32(len(message))), message...))
}

// end sends the last frame, which holds the error if there is one.
func (s *stream) end(e *api.Error) {
	var last struct {
		Error *rpcError `json:"error,omitzero"`
	}
	if e != nil {
		last.Error = rpcErrorOf(e)
	}
	_ = s.frame(flagEnd, last) // It fails only if the client has gone.
}
