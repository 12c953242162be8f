package main

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"context"
	"crypto/md5"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
	"text/template"
	"time"
)

// tarball packs the tree, under one top folder, into a file in dir, and returns its name.
func (r *release) tarball(ctx context.Context, dir string) (string, error) {
	top := fmt.Sprintf("rung_%s_%s_%s", r.version[1:], r.os, r.arch)
	file, err := os.Create(filepath.Join(dir, top+".tar.gz"))
	if err != nil {
		return "", err
	}
	level := gzip.DefaultCompression
	if r.quick {
		level = gzip.NoCompression
	}
	zipped, _ := gzip.NewWriterLevel(file, level) // Both levels are valid.
	archive := tar.NewWriter(zipped)
	err = r.walk(func(name string, info fs.FileInfo, content []byte) error {
		header := &tar.Header{Name: path.Join(top, name), Mode: int64(info.Mode().Perm()), Size: int64(len(content)), ModTime: r.time}
		if info.IsDir() {
			header.Name += "/"
		}
		if err := archive.WriteHeader(header); err != nil {
			return err
		}
		_, err := archive.Write(content)
		return errors.Join(err, ctx.Err())
	})
	return top + ".tar.gz", errors.Join(err, archive.Close(), zipped.Close(), file.Close())
}

// walk visits the tree in order. A folder has no content.
func (r *release) walk(visit func(name string, info fs.FileInfo, content []byte) error) error {
	return filepath.Walk(r.tree, func(file string, info fs.FileInfo, err error) error {
		var content []byte
		if err == nil && !info.IsDir() {
			content, err = os.ReadFile(file)
		}
		if err != nil {
			return err
		}
		return visit(path.Join(".", strings.TrimPrefix(file, r.tree)), info, content)
	})
}

// debianVersion sorts as Go's does: a tilde puts 1.2.3-rc.1 before 1.2.3.
func debianVersion(version string) string { return strings.ReplaceAll(version[1:], "-", "~") }

// deb packs the tree as /usr, with the service's settings, into a file in dir, and returns its name.
func (r *release) deb(ctx context.Context, dir string) (string, error) {
	root, version := filepath.Dir(r.tree), debianVersion(r.version)
	control, settings := filepath.Join(root, "DEBIAN"), filepath.Join(root, "etc", "rung", "rung.env")
	err := errors.Join(
		place(filepath.Join(r.checkout, "deploy", "debian"), control),
		place(filepath.Join(r.checkout, "deploy", "systemd", "rung.env"), settings),
		place(filepath.Join(control, "lintian-overrides"), filepath.Join(r.tree, "share", "lintian", "overrides", "rung")),
		os.Remove(filepath.Join(control, "lintian-overrides")),
		write(filepath.Join(r.tree, docs, "changelog.gz"), r.changelog(version)))
	if err == nil {
		err = r.describe(control, version)
	}
	if err == nil {
		// The settings may come to hold keys.
		err = errors.Join(r.settle(root), os.Chmod(settings, 0o600))
	}
	if err != nil {
		return "", err
	}
	name, compression := fmt.Sprintf("rung_%s_%s.deb", version, r.arch), "-Zxz"
	if r.quick {
		compression = "-Znone"
	}
	_, err = output(ctx, dir, []string{fmt.Sprint("SOURCE_DATE_EPOCH=", r.time.Unix())},
		"dpkg-deb", "--root-owner-group", compression, "--build", root, name)
	return name, err
}

// changelog has the one entry that Debian's tools expect. The history is git's.
func (r *release) changelog(version string) []byte {
	var packed bytes.Buffer
	w, _ := gzip.NewWriterLevel(&packed, gzip.BestCompression) // Neither this nor a write to a buffer can fail.
	_, _ = fmt.Fprintf(w, "rung (%s) unstable; urgency=medium\n\n  * Built from %s.\n\n -- %s  %s\n",
		version, r.version, r.maintainer, r.time.Format(time.RFC1123Z))
	_ = w.Close()
	return packed.Bytes()
}

// describe fills in the control file, and lists the sums that `dpkg --verify` checks.
func (r *release) describe(dir, version string) error {
	var sums []byte
	var kib int
	err := r.walk(func(name string, info fs.FileInfo, content []byte) error {
		if kib += len(content)/1024 + 1; !info.IsDir() {
			sums = fmt.Appendf(sums, "%x  usr/%s\n", md5.Sum(content), name)
		}
		return nil
	})
	if err != nil {
		return err
	}
	form, err := template.ParseFiles(filepath.Join(dir, "control"))
	if err != nil {
		return err
	}
	var control strings.Builder
	err = form.Execute(&control, map[string]any{"Version": version, "Arch": r.arch, "Maintainer": r.maintainer, "KiB": kib})
	return errors.Join(err, write(filepath.Join(dir, "control"), []byte(control.String())), write(filepath.Join(dir, "md5sums"), sums))
}
