package image

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"runtime"
	"slices"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/tarball"

	"github.com/rung/rung/image/rootfs"
)

var (
	platform = v1.Platform{OS: "linux", Architecture: runtime.GOARCH}
	// A mistyped path mustn't be taken for a reference and sent to a registry.
	looksLikePath = regexp.MustCompile(`^[./~]|\.(tar|tgz|tar\.\w+)$|/$`)
)

// openSource finds the image for this machine in an OCI layout, a `docker save`
// file or a registry. It reads no layer yet.
func openSource(ctx context.Context, source string) (v1.Image, error) {
	info, err := os.Stat(source)
	switch {
	case err == nil && info.IsDir():
		index, err := layout.ImageIndexFromPath(source)
		if err != nil {
			return nil, fmt.Errorf("the folder is not an OCI layout: %w", err)
		}
		return onlyImage(index, 0)
	case err == nil && info.Mode().IsRegular():
		img, err := tarball.ImageFromPath(source, nil)
		if err != nil {
			return nil, fmt.Errorf("the file must be what `docker save` writes for one image, uncompressed: %w", err)
		}
		return img, nil
	case err == nil:
		return nil, errors.New("it is neither a file nor a folder; save the image to a file first")
	case looksLikePath.MatchString(source):
		return nil, err
	}
	ref, err := name.ParseReference(source)
	if err != nil {
		return nil, errors.New("it is neither a file, a folder nor a reference such as HOST/NAME:TAG")
	}
	img, err := remote.Image(ref, remote.WithContext(ctx), remote.WithPlatform(platform), remote.WithAuthFromKeychain(authn.DefaultKeychain))
	if err != nil {
		return nil, err
	}
	manifest, err := img.Manifest()
	if err == nil && slices.ContainsFunc(manifest.Layers, func(l v1.Descriptor) bool { return len(l.URLs) > 0 }) {
		err = errors.New("it has layers outside its registry, which Rung doesn't fetch; use `docker save`")
	}
	return img, err
}

// onlyImage returns the one image for this machine in an index, or in one below it.
func onlyImage(index v1.ImageIndex, depth int) (v1.Image, error) {
	manifest, err := index.IndexManifest()
	if err != nil {
		return nil, err
	}
	fits := map[v1.Hash]v1.Descriptor{} // Several tags may name one image.
	var only v1.Descriptor
	for _, d := range manifest.Manifests {
		if (d.MediaType.IsImage() || d.MediaType.IsIndex() && depth < 4) && (d.Platform == nil || d.Platform.Satisfies(platform)) {
			fits[d.Digest], only = d, d
		}
	}
	if len(fits) != 1 {
		return nil, fmt.Errorf("the layout has %d images for %s; write one that has just one", len(fits), platform)
	}
	if only.MediaType.IsImage() {
		return index.Image(only.Digest)
	}
	if index, err = index.ImageIndex(only.Digest); err != nil {
		return nil, err
	}
	return onlyImage(index, depth+1)
}

// unpack applies an image's layers, each checked against the digest in its config.
func unpack(ctx context.Context, img v1.Image, digests []v1.Hash, tree *rootfs.Tree, progress func(string)) error {
	layers, err := img.Layers()
	if err != nil {
		return err
	}
	if len(layers) != len(digests) {
		return fmt.Errorf("it has %d layers, and its config lists %d", len(layers), len(digests))
	}
	for i, layer := range layers {
		progress(fmt.Sprintf("unpacking layer %d of %d", i+1, len(layers)))
		if err := unpackLayer(ctx, layer, digests[i], tree); err != nil {
			return fmt.Errorf("layer %d: %w", i+1, err)
		}
	}
	return nil
}

func unpackLayer(ctx context.Context, layer v1.Layer, want v1.Hash, tree *rootfs.Tree) error {
	r, err := layer.Uncompressed()
	if err != nil {
		return err
	}
	defer func() { _ = r.Close() }()
	h := sha256.New()
	if err := tree.Apply(ctx, io.TeeReader(r, h)); err != nil {
		return err
	}
	if hex.EncodeToString(h.Sum(nil)) != want.Hex {
		return errors.New("it doesn't match its digest; fetch or save the image again")
	}
	return nil
}
