package client

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"

	"github.com/rung/rung/api"
)

const jsonLines = "application/x-ndjson"

// Batch runs many programs, and calls emit once for each as it ends, with its
// reply or its refusal. A slow emit slows the batch. An error from it cancels
// the rest and is returned. If Batch returns nil, every run had its call.
func (c *Client) Batch(ctx context.Context, request api.BatchRequest, emit func(api.BatchLine) error, options ...RunOption) error {
	post, err := c.jsonRequest(ctx, http.MethodPost, "/run/batch", request)
	if err != nil {
		return err
	}
	response, err := c.send(post, options)
	if err != nil {
		return err
	}
	defer func() { _ = response.Body.Close() }()
	if !strings.HasPrefix(response.Header.Get("Content-Type"), jsonLines) {
		return fmt.Errorf("the reply of %s is not JSON Lines; check the URL", post.URL)
	}
	lines, seen := json.NewDecoder(response.Body), make([]bool, len(request.Runs))
	for done := range seen {
		line, err := nextLine(lines, seen)
		if err != nil {
			return fmt.Errorf("reading the reply of %s, after %d of %d runs: %w", post.URL, done, len(seen), err)
		}
		if err := emit(line); err != nil {
			return err
		}
	}
	lines.More() // The connection is reused only once the body's end was read.
	return nil
}

func nextLine(lines *json.Decoder, seen []bool) (api.BatchLine, error) {
	line := api.BatchLine{Index: -1}
	switch err := lines.Decode(&line); {
	case errors.Is(err, io.EOF):
		return line, io.ErrUnexpectedEOF
	case err != nil:
		return line, err
	case line.Index < 0 || line.Index >= len(seen) || seen[line.Index]:
		return line, fmt.Errorf("a line has the index %d, which isn't awaited", line.Index)
	case line.Error == nil && (line.RunReply == nil || line.Status == ""):
		return line, fmt.Errorf("the line of run %d has neither a status nor an error", line.Index)
	}
	seen[line.Index] = true
	return line, nil
}
