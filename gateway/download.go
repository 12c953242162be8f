package gateway

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"net/url"
	"path"
	"regexp"
	"strings"

	"github.com/gofiber/fiber/v2"

	"github.com/rung/rung/tiers"
)

const maxDownloadBuffer = 256 << 10

// download replies with a file, in a form that no browser will show or run.
func (s *Server) download(ctx *fiber.Ctx, files tiers.Files, name string) error {
	c := connOf(ctx.Context())
	c.startWatch()
	file, info, err := files.Open(c.ctx, name)
	if err != nil {
		c.stopWatch()
		return err
	}
	source := bufio.NewReaderSize(file, int(min(info.Size, maxDownloadBuffer)))
	// A file that fails at once can still get an error for its reply.
	if _, err := source.Peek(1); err != nil && (info.Size > 0 || !errors.Is(err, io.EOF)) {
		_ = file.Close()
		c.stopWatch()
		return err
	}
	ctx.Set(fiber.HeaderContentType, fiber.MIMEOctetStream)
	ctx.Set(fiber.HeaderContentDisposition, attachment(path.Base(name)))
	ctx.Set(fiber.HeaderXContentTypeOptions, "nosniff")
	ctx.Set(fiber.HeaderContentSecurityPolicy, "sandbox; default-src 'none'")
	var fault error
	s.sendLater(ctx, int(info.Size), func(w io.Writer) (err error) {
		err, fault = sendWhole(w, source, info.Size)
		return errors.Join(err, fault)
	}, func() error {
		_ = file.Close()
		return fault
	})
	return nil
}

// sendWhole keeps the last bytes back until the source has ended well, so that
// a download which fails always falls short of its Content-Length.
func sendWhole(w io.Writer, source *bufio.Reader, size int64) (writeErr, readErr error) {
	for left := size; ; {
		// One spare byte tells the end from an excess.
		part, err := source.Peek(int(min(left+1, int64(source.Size()))))
		switch n := int64(len(part)); {
		case n == left && errors.Is(err, io.EOF):
			_, err = w.Write(part)
			return err, nil
		case err != nil:
			return nil, fmt.Errorf("a download failed with %d of %d bytes to go: %w", left-n, size, err)
		case n > left:
			return nil, fmt.Errorf("a download of %d bytes went on beyond them", size)
		}
		sent, err := w.Write(part[:len(part)-1])
		if err != nil {
			return err, nil
		}
		_, _ = source.Discard(sent)
		left -= int64(sent)
	}
}

var unplain = regexp.MustCompile(`[^\w. +()-]`)

// attachment gives the name twice (RFC 6266): in plain ASCII, and exactly.
func attachment(name string) string {
	exact := strings.ReplaceAll(url.QueryEscape(name), "+", "%20")
	return fmt.Sprintf(`attachment; filename="%s"; filename*=UTF-8''%s`, unplain.ReplaceAllString(name, "_"), exact)
}
