package datadir

import (
	"cmp"
	"errors"
	"io"
	"io/fs"
	"os"
)

// Backup makes the folder "backup" a data folder of its own, with the two
// databases as store and ledger write them, the keys, and the records of added
// images. The last backup stays until this one is whole. Calls must not overlap.
func (d Dir) Backup(store, ledger func(io.Writer) error) (folder string, err error) {
	folder = d.join("backup")
	next, last := Dir(folder+".partial"), folder+".last"
	defer func() { _ = os.RemoveAll(string(next)) }()
	if err := cmp.Or(os.RemoveAll(string(next)), os.MkdirAll(next.join("images"), 0o700)); err != nil {
		return "", err
	}
	if err := writeSynced(next.StorePath(), store); err != nil {
		return "", err
	}
	if err := writeSynced(next.LedgerPath(), ledger); err != nil {
		return "", err
	}
	own := os.DirFS(string(d))
	for _, pattern := range []string{"*.key", "images/*.json"} {
		names, _ := fs.Glob(own, pattern) // It fails only for a bad pattern.
		for _, name := range names {
			if err := writeSynced(next.join(name), copyOf(d.join(name))); err != nil {
				return "", err
			}
		}
	}
	if _, err := os.Stat(folder); err == nil {
		if err := cmp.Or(os.RemoveAll(last), os.Rename(folder, last)); err != nil {
			return "", err
		}
	}
	if err := os.Rename(string(next), folder); err != nil {
		return "", err
	}
	return folder, os.RemoveAll(last)
}

func copyOf(path string) func(io.Writer) error {
	return func(w io.Writer) error {
		content, err := os.ReadFile(path)
		if err == nil {
			_, err = w.Write(content)
		}
		return err
	}
}

func writeSynced(path string, write func(io.Writer) error) error {
	f, err := os.OpenFile(path, os.O_CREATE|os.O_EXCL|os.O_WRONLY, 0o600)
	if err != nil {
		return err
	}
	return errors.Join(write(f), f.Sync(), f.Close())
}
