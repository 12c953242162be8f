package mcp

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/rung/rung/api"
	"github.com/rung/rung/gateway/compat/internal/cells"
	"github.com/rung/rung/gateway/compat/internal/picture"
)

const (
	maxPictures = 6
	// picturesBytes, in base64 and with the text, stays under the 1 MiB that clients take in one message.
	picturesBytes = 540 << 10
	// maxPictureSide is about the most that a model looks at.
	maxPictureSide = 1568
)

// answer is a tool's result in the making.
type answer struct {
	output string
	// notes are Rung's own words. They go in a block of their own, apart from what a program or a file says.
	notes    []string
	pictures []sdk.Content
	failed   bool
}

func (a *answer) note(format string, args ...any) {
	a.notes = append(a.notes, fmt.Sprintf(format, args...))
}

func (a *answer) refuse(e *api.Error) {
	a.failed = true
	a.note("Error (%s): %s", e.Code, cells.Clip(e.Message, 4<<10))
	if e.RetryAfter > 0 {
		a.note("Try again in %.0f s.", max(1, e.RetryAfter.Seconds()))
	}
}

// show adds pictures. Each may take its share of the room that the ones before it left.
func (a *answer) show(ctx context.Context, pictures [][]byte) {
	if len(pictures) > maxPictures {
		a.note("Only the first %d of %d pictures are shown. Save the others, and see each with read_file.", maxPictures, len(pictures))
		pictures = pictures[:maxPictures]
	}
	fitter, room := picture.Fitter{MaxSide: maxPictureSide}, picturesBytes
	for i, data := range pictures {
		fitted, err := fitter.Fit(ctx, data, room/(len(pictures)-i))
		if err != nil {
			a.note("Picture %d isn't shown: %v.", i+1, err)
			continue
		}
		if fitted.Shrunk {
			a.note("Picture %d is shown smaller than it is.", i+1)
		}
		room -= len(fitted.Data)
		a.pictures = append(a.pictures, &sdk.ImageContent{Data: fitted.Data, MIMEType: fitted.MIME})
	}
}

// result takes a nil sandbox if the call named none that could exist.
func (a *answer) result(s *sandbox) *sdk.CallToolResult {
	result := &sdk.CallToolResult{IsError: a.failed}
	if a.output != "" || len(a.notes)+len(a.pictures) == 0 {
		result.Content = append(result.Content, &sdk.TextContent{Text: cmp.Or(a.output, "(no output)")})
	}
	result.Content = append(result.Content, a.pictures...)
	switch {
	case s == nil || s.session == "":
	case s.handle != "":
		result.Meta = sdk.Meta{"rung/sandbox": s.handle}
		if s.fresh {
			a.note("This call started a new sandbox. To keep its variables and files, pass sandbox=%q in every later call.", s.handle)
		} else {
			a.note("sandbox=%q", s.handle)
		}
	case s.fresh:
		a.note("This call started a new sandbox, with no earlier variables or files.")
	}
	if len(a.notes) > 0 {
		result.Content = append(result.Content, &sdk.TextContent{Text: strings.Join(a.notes, "\n")})
	}
	return result
}
