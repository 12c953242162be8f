package client

import (
	"context"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"github.com/rung/rung/api"
)

// Upload streams a file into a session's workspace, making the folders above
// it. size is -1 if unknown. If content fails or ends early, no file is left.
func (c *Client) Upload(ctx context.Context, session, path string, content io.Reader, size int64, options ...RunOption) (*api.FileInfo, error) {
	route, err := fileRoute(session, path)
	if err != nil {
		return nil, err
	}
	if strings.HasSuffix(path, "/") {
		return nil, api.Errorf(api.CodeInvalidRequest, "%q names a folder; add the file's name", path)
	}
	// The transport would close a file that is the caller's.
	request, err := http.NewRequestWithContext(ctx, http.MethodPut, c.base+route, io.NopCloser(content))
	if err != nil {
		return nil, err
	}
	if request.ContentLength = size; size == 0 {
		request.Body = http.NoBody
	}
	request.Header.Set("Content-Type", octetStream)
	response, err := c.send(request, options) //nolint:bodyclose // readReply closes it.
	if err != nil {
		return nil, err
	}
	info := new(api.FileInfo)
	if err := readReply(response, info); err != nil {
		return nil, err
	}
	return info, nil
}

const octetStream = "application/octet-stream"

// Download opens a file of a session's workspace. The reader, which the caller
// must close, gives all of the file or an error.
func (c *Client) Download(ctx context.Context, session, path string, options ...RunOption) (io.ReadCloser, error) {
	route, err := fileRoute(session, path)
	if err != nil {
		return nil, err
	}
	request, err := c.jsonRequest(ctx, http.MethodGet, route, nil)
	if err != nil {
		return nil, err
	}
	response, err := c.send(request, options)
	if err != nil {
		return nil, err
	}
	if response.Header.Get("Content-Type") != octetStream {
		_ = response.Body.Close()
		return nil, api.Errorf(api.CodeInvalidRequest, "%q is a folder; list it, and download its files", path)
	}
	return response.Body, nil
}

// ListFiles lists a folder, "" being the workspace. A depth of 1, or 0, gives only its own entries.
func (c *Client) ListFiles(ctx context.Context, session, folder string, depth int, options ...RunOption) (*api.FileList, error) {
	route, err := fileRoute(session, folder)
	if err != nil {
		return nil, err
	}
	if route += "/"; depth != 0 {
		route += "?depth=" + strconv.Itoa(depth)
	}
	return call[api.FileList](ctx, c, http.MethodGet, route, nil, options...)
}

// Mkdir makes a folder and those above it, unless they exist.
func (c *Client) Mkdir(ctx context.Context, session, folder string, options ...RunOption) (*api.FileInfo, error) {
	route, err := fileRoute(session, folder)
	if err != nil {
		return nil, err
	}
	return call[api.FileInfo](ctx, c, http.MethodPut, route+"/", nil, options...)
}

// RemoveFile removes a file, or a folder with all that is in it.
func (c *Client) RemoveFile(ctx context.Context, session, path string, options ...RunOption) error {
	route, err := fileRoute(session, path)
	if err != nil {
		return err
	}
	return c.do(ctx, http.MethodDelete, route, nil, nil, options...)
}

// fileRoute has no slash at its end, and nothing that a proxy would tidy into another path.
func fileRoute(session, path string) (string, error) {
	route, err := member("/sessions/", session)
	if err != nil {
		return "", err
	}
	route += "/files"
	separator := "/"
	if strings.HasPrefix(path, "/") {
		separator = "/%2F"
	}
	for name := range strings.SplitSeq(path, "/") {
		switch name {
		case "..":
			return "", api.Errorf(api.CodeInvalidRequest, "the path %q has .. in it; name the file from the workspace down", path)
		case "", ".":
		default:
			route += separator + url.PathEscape(name)
			separator = "/"
		}
	}
	if separator != "/" {
		return "", api.Errorf(api.CodeInvalidRequest, "the path %q is outside the workspace; name the file from the workspace down", path)
	}
	return route, nil
}
