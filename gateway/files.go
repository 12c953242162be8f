package gateway

import (
	"io"
	"math"
	"net/url"
	"slices"
	"strings"

	"github.com/gofiber/fiber/v2"

	"github.com/rung/rung/api"
	"github.com/rung/rung/dispatch"
)

const (
	filesRoute = "/sessions/:id/files/*"
	// unbounded leaves the size of an upload to the session's workspace.
	unbounded = math.MaxInt64
)

func (s *Server) addFiles() {
	s.app.Put(filesRoute, s.guardUpTo(unbounded, s.admitUpload, withCall(withTarget(s.putFile))))
	s.app.Get(filesRoute, s.guard(s.admitTenant, withCall(withTarget(s.getFile), "depth")))
	s.app.Delete(filesRoute, s.guard(s.admitTenant, withCall(withTarget(s.removeFile))))
}

// target is what a route names in a workspace.
type target struct {
	path string
	// folder is true for the workspace itself, and if the path ended in a slash.
	folder bool
}

// targetOf reads the path as it was sent. Fiber routes by that too, and not by
// fasthttp's tidied one, in which .. would have led to another session or route.
func targetOf(ctx *fiber.Ctx) (target, error) {
	escaped := strings.TrimPrefix(ctx.Path(), "/sessions/"+ctx.Params("id")+"/files")
	path, err := url.PathUnescape(strings.TrimPrefix(escaped, "/"))
	switch {
	case err != nil:
		return target{}, invalid("path: %.100q has a broken escape; percent-encode each name, and write %% as %%25", escaped)
	case slices.Contains(strings.Split(path, "/"), ".."):
		return target{}, invalid("path: %.100q has .. in it; name the file from the workspace down", path)
	case path == "":
		return target{path: ".", folder: true}, nil
	}
	name := strings.TrimRight(path, "/")
	if name == "" {
		name = "/"
	}
	return target{path: strings.Clone(name), folder: strings.HasSuffix(path, "/")}, nil
}

func withTarget(handler func(*fiber.Ctx, dispatch.Call, target) error) callHandler {
	return func(ctx *fiber.Ctx, call dispatch.Call) error {
		t, err := targetOf(ctx)
		if err != nil {
			return err
		}
		return handler(ctx, call, t)
	}
}

var errFolderBody = invalid("a path that ends in / makes a folder, and takes no body; add the file's name")

// admitUpload refuses, before the body is asked for, what would store other bytes than the client means.
func (s *Server) admitUpload(ctx *fiber.Ctx) error {
	if err := s.admitTenant(ctx); err != nil {
		return err
	}
	header := &ctx.Request().Header
	t, err := targetOf(ctx)
	codec, unknownCodec := codecOf(header)
	switch {
	case err != nil:
		return err
	case t.folder && header.ContentLength() > 0:
		return errFolderBody
	case codec != nil || unknownCodec != nil:
		return withStatus{invalid("Content-Encoding: a file is stored as it is sent; drop the header, and unpack it in the session"), fiber.StatusUnsupportedMediaType}
	case len(header.MultipartFormBoundary()) > 0:
		return withStatus{invalid("Content-Type: the body must be the file's own bytes and not a form; with curl, use -T FILE"), fiber.StatusUnsupportedMediaType}
	case ctx.Get(fiber.HeaderContentRange) != "":
		return invalid("Content-Range: a file is written whole; drop the header, and send all of it")
	}
	return nil
}

// putFile has no watch: a client that leaves breaks the body off.
func (s *Server) putFile(ctx *fiber.Ctx, call dispatch.Call, t target) error {
	c, files, body := connOf(ctx.Context()), s.dispatcher.Files(call), newUpload(ctx.Context(), unbounded)
	defer func() {
		body.stop()
		c.bodyRead = body.whole()
	}()
	if t.folder {
		if n, err := io.ReadFull(body, make([]byte, 1)); n > 0 {
			return errFolderBody
		} else if !body.whole() {
			return err
		}
		info, err := files.Mkdir(c.ctx, t.path)
		return answer(ctx, fiber.StatusOK, info, err)
	}
	info, err := files.Write(c.ctx, t.path, body, body.declared)
	if body.stop(); err != nil && api.CodeOf(body.err) != "" {
		err = body.err
	}
	return answer(ctx, fiber.StatusOK, info, err)
}

func (s *Server) getFile(ctx *fiber.Ctx, call dispatch.Call, t target) error {
	c, files := connOf(ctx.Context()), s.dispatcher.Files(call)
	depth := c.query.count("depth")
	if c.query.err != nil {
		return c.query.err
	}
	var notAFile error
	if !t.folder && depth == 0 {
		if notAFile = s.download(ctx, files, t.path); api.CodeOf(notAFile) != api.CodeInvalidRequest {
			return notAFile
		}
	}
	list, err := files.List(c.ctx, t.path, max(depth, 1))
	if notAFile != nil && api.CodeOf(err) == api.CodeInvalidRequest {
		return notAFile
	}
	return answer(ctx, fiber.StatusOK, list, err)
}

func (s *Server) removeFile(ctx *fiber.Ctx, call dispatch.Call, t target) error {
	return answer(ctx, fiber.StatusNoContent, nil, s.dispatcher.Files(call).Remove(s.working, t.path))
}
