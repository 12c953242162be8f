package cluster

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"

	"github.com/rung/rung/api"
	"github.com/rung/rung/image"
)

const imagePath = "/v1/images/"

// offeredImages are those that this node can give to a peer.
func (c *Cluster) offeredImages() []*image.Image {
	if c.images == nil {
		return nil
	}
	images, err := c.images.List()
	if err != nil {
		c.warnOnce("this node's images aren't offered to its peers: " + err.Error())
	}
	return slices.DeleteFunc(images, func(img *image.Image) bool { return img.Path == "" })
}

func (c *Cluster) serveImage(w http.ResponseWriter, r *http.Request) {
	for _, img := range c.listImages() {
		if img.Digest == r.PathValue("digest") && img.Path != "" {
			http.ServeFile(w, r, img.Path)
			return
		}
	}
	http.NotFound(w, r)
}

func (c *Cluster) listImages() (images []*image.Image) {
	if c.images != nil {
		images, _ = c.images.List() // offeredImages has logged why.
	}
	return images
}

// wanted is the peers' image that a name stands for on this node, or nil if it
// stands for the node's own, or for none. An image that an operator added goes
// before a fetched copy, and then this node's before a peer's.
func (c *Cluster) wanted(name string, own *image.Image, peers []*Peer) *image.Image {
	if own != nil && !own.Fetched && own.Path != "" {
		return nil
	}
	var copied *image.Image
	for _, p := range peers {
		for _, img := range p.record.Images {
			switch {
			case img.Name != name:
			case own != nil && !own.Fetched && own.Digest != img.Digest:
			case !img.Fetched:
				return img
			case copied == nil && (own == nil || own.Digest == img.Digest):
				copied = img
			}
		}
	}
	return copied
}

// own is this node's image of a name, or nil.
func (c *Cluster) own(name string) *image.Image {
	if c.images == nil {
		return nil
	}
	img, _ := c.images.Describe(name)
	return img
}

// PeerImage describes the peers' image that a name stands for here. It is nil
// if the name stands for this node's own image or for none, and on a nil Cluster.
func (c *Cluster) PeerImage(name string) *image.Image {
	if c == nil || name == image.Default {
		return nil
	}
	return c.wanted(name, c.own(name), c.Peers())
}

// Fetch makes sure that this node has the image that a name stands for, if a
// peer does. All callers share one download, which goes on when they give up.
func (c *Cluster) Fetch(ctx context.Context, name string) error {
	if c == nil || c.images == nil || name == image.Default {
		return nil
	}
	own := c.own(name)
	peers := slices.DeleteFunc(slices.Clone(c.Peers()), func(p *Peer) bool { return p.record.Arch != c.self.Arch })
	want := c.wanted(name, own, peers)
	if want == nil && own == nil && c.wanted(name, nil, c.Peers()) != nil {
		return api.Errorf(api.CodeTierUnavailable, "the image %q is built for another kind of CPU than node %s's; add it there too", name, c.self.Node)
	}
	if want == nil || own != nil && own.Path != "" && own.Same(want) {
		return nil
	}
	select {
	case result := <-c.fetches.DoChan(name, func() (any, error) { return nil, c.download(c.ctx, want, peers) }):
		return result.Err
	case <-ctx.Done():
		return ctx.Err()
	}
}

// FetchDefault copies the default image from a peer that has one of the same
// recipe, if there is any. It is for the image store's BeforeBuilding. A nil Cluster has no peers.
func (c *Cluster) FetchDefault(ctx context.Context) {
	for _, p := range c.Peers() {
		i := slices.IndexFunc(p.record.Images, func(img *image.Image) bool { return img.Name == image.Default })
		if i >= 0 && p.record.Recipe == c.self.Recipe && c.download(ctx, p.record.Images[i], []*Peer{p}) == nil {
			return
		}
	}
}

func (c *Cluster) download(ctx context.Context, want *image.Image, peers []*Peer) error {
	var failures error
	sound, suspect := c.Rank(peers, "")
	for _, p := range append(sound, suspect...) {
		if !slices.ContainsFunc(p.record.Images, func(img *image.Image) bool { return img.Digest == want.Digest }) {
			continue
		}
		err := c.images.Receive(ctx, want, func() (io.ReadCloser, error) {
			c.log.Info("fetching an image", "image", want.Name, "digest", want.Digest, "bytes", want.Size, "peer", p.Name())
			return p.link.call(ctx, http.MethodGet, imagePath+want.Digest, nil)
		})
		if err == nil {
			return nil
		}
		failures = errors.Join(failures, fmt.Errorf("from %s: %w", p.Name(), err))
	}
	c.log.Error("an image can't be fetched", "image", want.Name, "digest", want.Digest, "error", failures)
	return api.Errorf(api.CodeTierUnavailable, "node %s can't fetch the image %q from its peers; its log has the cause", c.self.Node, want.Name)
}
