package image

import (
	"context"

	"github.com/rung/rung/image/debian"
)

// UnpackPackage puts the files of one Debian package into dir, without root and
// without installing it. release is a code name: "bookworm" has Linux 6.1. A
// metapackage, such as linux-image-cloud-amd64, stands for its first dependency.
func UnpackPackage(ctx context.Context, release, name, dir string) (debian.Package, error) {
	return debian.Unpack(ctx, release, name, dir)
}
