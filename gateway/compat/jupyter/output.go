package jupyter

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"maps"
	"slices"

	"github.com/go-json-experiment/json"

	"github.com/rung/rung/api"
	"github.com/rung/rung/gateway/compat/internal/cells"
)

const (
	// maxContentBytes leaves room for the rest of a message within 1 MiB, at which Open WebUI drops the connection.
	maxContentBytes = 1<<20 - 4*maxHeaderBytes
	// maxTextBytes fits even if JSON spends six bytes on each.
	maxTextBytes = maxContentBytes/6 - 1<<10
	// maxPictureBytes leaves, in base64, room for a caption of maxCaptionBytes.
	maxPictureBytes, maxCaptionBytes = 720 << 10, 4 << 10
	maxPictureSide                   = 4096
	// maxNotes bounds what a cell that displays in a loop is told.
	maxNotes = 10
)

func (c *cell) publish(kind string, content fields) {
	if !c.req.Content.Silent {
		c.send(c.req, "iopub", kind, content)
	}
}

func (c *cell) note(format string, args ...any) {
	if note := fmt.Sprintf(format, args...); len(c.notes) < maxNotes && !slices.Contains(c.notes, note) {
		c.notes = append(c.notes, note)
	}
}

// stream sends text in as many messages as it takes.
func (c *cell) stream(name, text string) {
	for text != "" {
		end := cells.Boundary(text, maxTextBytes)
		c.publish("stream", fields{"name": name, "text": text[:end]})
		text = text[end:]
	}
}

// display sends a value in as many of its forms as fit in one message, those that Open WebUI shows first.
func (c *cell) display(bundle api.Bundle, last bool) {
	data, plainBytes := map[string]string{}, maxContentBytes
	if encoded := cmp.Or(bundle["image/png"], bundle["image/jpeg"]); encoded != "" {
		if png := c.png(encoded); png != "" {
			data["image/png"], plainBytes = png, 6*maxCaptionBytes
		}
	}
	plain := bundle["text/plain"]
	for limit := min(len(plain), plainBytes); sizeOf(plain) > plainBytes-1<<10; {
		limit = limit * 3 / 4
		plain = cells.Clip(bundle["text/plain"], limit)
	}
	data["text/plain"] = plain
	room := maxContentBytes - sizeOf(data)
	for _, mime := range slices.Sorted(maps.Keys(bundle)) {
		if mime == "text/plain" || mime == "image/png" || mime == "image/jpeg" {
			continue
		}
		if size := sizeOf(mime) + sizeOf(bundle[mime]) + len(":,"); size <= room {
			data[mime], room = bundle[mime], room-size
		} else {
			c.note("A value's %.40q form is left out, to keep its message under 1 MiB.", mime)
		}
	}
	if last {
		c.publish("execute_result", fields{"data": data, "metadata": fields{}, "execution_count": c.executions})
	} else {
		c.publish("display_data", fields{"data": data, "metadata": fields{}, "transient": fields{}})
	}
}

// png gives a picture in the one format that Open WebUI shows, or "".
func (c *cell) png(encoded string) string {
	data, _ := base64.StdEncoding.DecodeString(encoded) // What isn't base64 is no picture either, which Fit says.
	fitted, err := c.fitter.Fit(c.ctx, data, maxPictureBytes)
	if err != nil {
		c.note("A picture is left out: %v.", err)
		return ""
	}
	if fitted.Shrunk {
		c.note("A picture was made smaller, to fit in a message.")
	}
	return base64.StdEncoding.EncodeToString(fitted.Data)
}

// sizeOf is the size of text in JSON.
func sizeOf(text any) int {
	data, _ := json.Marshal(text, lenient) // Leniently, any text can be written.
	return len(data)
}
