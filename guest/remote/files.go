package remote

import (
	"context"
	"errors"
	"io"
	"slices"
	"strings"

	"github.com/rung/rung/api"
	"github.com/rung/rung/guest/protocol"
	"github.com/rung/rung/tiers"
)

// Files is the workspace of a kept sandbox. The value is a tiers.Archive too.
func (c *Client) Files() tiers.Files { return files{c} }

type files struct{ client *Client }

// largest is the size of the largest file that isn't mostly holes.
func (f files) largest() int64 { return f.client.limits.WorkspaceMB << 20 }

func (f files) begin(ctx context.Context, request protocol.FileRequest) (*exchange, error) {
	err := checkPath(request.Path)
	if err == nil && request.Op == protocol.FileMove {
		err = checkPath(request.To)
	}
	if err != nil {
		return nil, err
	}
	return f.client.exchange(ctx, protocol.ServiceFiles, request)
}

// describe makes a request whose answer is the entry at path.
func (f files) describe(ctx context.Context, request protocol.FileRequest, path string) (api.FileInfo, error) {
	x, err := f.begin(ctx, request)
	if err != nil {
		return api.FileInfo{}, err
	}
	defer x.close()
	return x.info(path)
}

func (f files) Stat(ctx context.Context, path string) (api.FileInfo, error) {
	return f.describe(ctx, protocol.FileRequest{Op: protocol.FileStat, Path: path}, path)
}

func (f files) Mkdir(ctx context.Context, path string) (api.FileInfo, error) {
	return f.describe(ctx, protocol.FileRequest{Op: protocol.FileMkdir, Path: path}, path)
}

func (f files) Move(ctx context.Context, from, to string) (api.FileInfo, error) {
	return f.describe(ctx, protocol.FileRequest{Op: protocol.FileMove, Path: from, To: to}, to)
}

func (f files) Remove(ctx context.Context, path string) error {
	x, err := f.begin(ctx, protocol.FileRequest{Op: protocol.FileRemove, Path: path})
	if err != nil {
		return err
	}
	defer x.close()
	_, err = x.expect(protocol.ParcelEnd)
	return err
}

func (f files) List(ctx context.Context, path string, depth int) (*api.FileList, error) {
	depth = max(depth, 1)
	x, err := f.begin(ctx, protocol.FileRequest{Op: protocol.FileList, Path: path, Depth: depth})
	if err != nil {
		return nil, err
	}
	defer x.close()
	list := &api.FileList{Files: []api.FileInfo{}}
	more, err := x.gather(protocol.ParcelEntry, protocol.MaxListed, func(payload []byte) error {
		e, err := protocol.ParseEntry(payload)
		if err != nil || !protocol.Below(e.Path) || strings.Count(e.Path, "/") >= depth {
			return protocol.ErrMalformed
		}
		list.Files = append(list.Files, infoOf(e, within(path, e.Path)))
		return nil
	})
	if err != nil {
		return nil, err
	}
	list.Truncated = len(more) > 0
	slices.SortFunc(list.Files, func(a, b api.FileInfo) int { return strings.Compare(a.Path, b.Path) })
	return list, nil
}

func (f files) Open(ctx context.Context, path string) (io.ReadCloser, api.FileInfo, error) {
	x, err := f.begin(ctx, protocol.FileRequest{Op: protocol.FileOpen, Path: path})
	if err != nil {
		return nil, api.FileInfo{}, err
	}
	info, err := x.info(path)
	if err == nil && (info.Type != api.TypeFile || info.Size > f.largest()) {
		err = x.explain(protocol.ErrMalformed)
	}
	if err != nil {
		x.close()
		return nil, api.FileInfo{}, err
	}
	return &download{x, x.Content(info.Size), path}, info, nil
}

// download is a file on its way out.
type download struct {
	exchange *exchange
	content  *protocol.Content
	path     string
}

func (d *download) Read(p []byte) (int, error) {
	n, err := d.content.Read(p)
	switch {
	case errors.Is(err, io.EOF):
		return n, io.EOF
	case errors.Is(err, protocol.ErrWithdrawn):
		return n, api.Errorf(api.CodeInvalidRequest, "%.200q was cut short while it was being read: try again once the program has finished with it", d.path)
	}
	return n, d.exchange.explain(err)
}

func (d *download) Close() error {
	d.exchange.close()
	return nil
}

func (f files) Write(ctx context.Context, path string, content io.Reader, size int64) (api.FileInfo, error) {
	x, err := f.begin(ctx, protocol.FileRequest{Op: protocol.FileWrite, Path: path, Size: size})
	if err != nil {
		return api.FileInfo{}, err
	}
	defer x.close()
	if _, err := x.expect(protocol.ParcelEnd); err != nil {
		return api.FileInfo{}, err
	}
	// An honest agent refuses before this bound is reached.
	bounded := &io.LimitedReader{R: content, N: f.largest() + 1}
	if err := x.SendContent(bounded, size); err != nil {
		// Once the agent has answered, it has given the room back.
		_, _, _ = x.next()
		if wrong, ok := errors.AsType[*protocol.SizeError](err); ok {
			err = api.Errorf(api.CodeInvalidRequest, "%.200q wasn't written, as %v: send it again", path, wrong)
		}
		return api.FileInfo{}, err
	}
	info, err := x.info(path)
	if err == nil && bounded.N == 0 {
		return api.FileInfo{}, x.explain(protocol.ErrMalformed)
	}
	return info, err
}
