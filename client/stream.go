package client

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"

	"github.com/rung/rung/api"
)

const eventStream = "text/event-stream"

// Stream is Run, and calls emit with each route, stdout, stderr and result
// event as it happens. The reply holds that output again. A slow emit slows the
// program, and an error from it cancels the run and is returned.
func (c *Client) Stream(ctx context.Context, request api.RunRequest, emit func(api.Event) error, options ...RunOption) (*api.RunReply, error) {
	post, err := c.jsonRequest(ctx, http.MethodPost, "/run", request)
	if err != nil {
		return nil, err
	}
	post.Header.Set("Accept", eventStream)
	response, err := c.send(post, options)
	if err != nil {
		return nil, err
	}
	defer func() { _ = response.Body.Close() }()
	if !strings.HasPrefix(response.Header.Get("Content-Type"), eventStream) {
		return nil, fmt.Errorf("the reply of %s is not a stream of events; check the URL", post.URL)
	}
	for lines := bufio.NewReader(response.Body); ; {
		event, err := nextEvent(lines)
		if err != nil {
			return nil, fmt.Errorf("reading the events of %s: %w", post.URL, err)
		}
		switch event.Kind {
		case api.EventDone:
			// The connection is reused only once the body's end was read.
			_, _ = lines.Peek(1)
			return event.Reply, nil
		case api.EventError:
			return nil, event.Error
		default:
			if err := emit(event); err != nil {
				return nil, err
			}
		}
	}
}

// nextEvent passes over comments, and the kinds of event that a later server may add.
func nextEvent(lines *bufio.Reader) (api.Event, error) {
	var kind api.EventKind
	var data []byte
	for {
		line, err := lines.ReadBytes('\n')
		if errors.Is(err, io.EOF) {
			err = io.ErrUnexpectedEOF
		}
		if err != nil {
			return api.Event{}, err
		}
		line = bytes.TrimRight(line, "\r\n")
		switch field, value, _ := bytes.Cut(line, []byte(":")); {
		case len(line) == 0:
			if event, err := decodeEvent(kind, data); event.Kind != "" {
				return event, err
			}
			kind, data = "", nil
		case string(field) == "event":
			kind = api.EventKind(bytes.TrimSpace(value))
		case string(field) == "data":
			data = append(data, value...)
		}
	}
}

// decodeEvent leaves the Kind empty if it doesn't know it.
func decodeEvent(kind api.EventKind, data []byte) (api.Event, error) {
	var event api.Event
	var err error
	switch kind {
	case api.EventRoute:
		event.Route = new(api.Explanation)
		err = json.Unmarshal(data, event.Route)
	case api.EventResult:
		err = json.Unmarshal(data, &event.Result)
	case api.EventDone:
		event.Reply = new(api.RunReply)
		err = json.Unmarshal(data, event.Reply)
	case api.EventStdout, api.EventStderr, api.EventError:
		err = json.Unmarshal(data, &event)
	default:
		return event, nil
	}
	if err == nil && (kind == api.EventError && event.Error == nil || kind == api.EventDone && event.Reply.Status == "") {
		err = fmt.Errorf("the %s event is empty", kind)
	}
	event.Kind = kind
	return event, err
}
