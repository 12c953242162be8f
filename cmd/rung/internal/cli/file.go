package cli

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/rung/rung/api"
	"github.com/rung/rung/client"
	"github.com/rung/rung/cmd/rung/internal/termtext"
)

func fileCommand() *cobra.Command {
	return group("file", "Move files to and from a session's workspace",
		withJSON(withUser(leaf("put SESSION FILE|- [PATH]", "Upload a file, by default under its own name", calling(asTenant, putFile)))),
		getFileCommand(), listFilesCommand(),
		withUser(leaf("rm SESSION PATH", "Remove a file, or a folder and all in it", calling(asTenant, func(cmd *cobra.Command, c *client.Client, args []string) error {
			return c.RemoveFile(cmd.Context(), args[0], args[1], forUser(cmd))
		}))),
	)
}

// optional is the argument at index i, or "".
func optional(args []string, i int) string {
	if i < len(args) {
		return args[i]
	}
	return ""
}

func putFile(cmd *cobra.Command, c *client.Client, args []string) error {
	local, name := args[1], optional(args, 2)
	if name == "" || name == "." || strings.HasSuffix(name, "/") {
		if local == "-" {
			return misused(cmd, errors.New("stdin has no name, so PATH must give one"))
		}
		name = path.Join(name, filepath.Base(local))
	}
	content, size := cmd.InOrStdin(), int64(-1)
	if local != "-" {
		file, err := os.Open(local)
		if err != nil {
			return err
		}
		defer func() { _ = file.Close() }()
		info, err := file.Stat()
		switch content = file; {
		case err != nil:
			return err
		case info.IsDir():
			return fmt.Errorf("%s is a folder; put an archive of it, and unpack that in the session", local)
		case info.Mode().IsRegular() && info.Size() > 0: // Those under /proc claim to be empty.
			size = info.Size()
		}
	}
	info, err := c.Upload(cmd.Context(), args[0], name, content, size, forUser(cmd))
	if err != nil {
		return err
	}
	return show(cmd, info, fileRows(*info))
}

func getFileCommand() *cobra.Command {
	var overwrite bool
	cmd := leaf("get SESSION PATH [FILE|-]", "Download a file, by default under its own name", calling(asTenant, func(cmd *cobra.Command, c *client.Client, args []string) error {
		local := optional(args, 2)
		if info, err := os.Stat(local); local == "" || local != "-" && err == nil && info.IsDir() {
			local = filepath.Join(local, path.Base(args[1]))
		}
		content, err := c.Download(cmd.Context(), args[0], args[1], forUser(cmd))
		if err != nil {
			return err
		}
		defer func() { _ = content.Close() }()
		if optional(args, 2) == "-" {
			return copyAndClose(termtext.Output(cmd.OutOrStdout()), content)
		}
		if old, err := os.Lstat(local); err == nil && !old.Mode().IsRegular() {
			return fmt.Errorf("%s is there, and isn't a regular file; give another name, or - for stdout", local)
		} else if err == nil && !overwrite {
			return fmt.Errorf("%s is there already; give another name, or --overwrite", local)
		}
		if err = saveWhole(local, content); err == nil {
			note(cmd, "saved %s", local)
		}
		return err
	}))
	cmd.Flags().BoolVar(&overwrite, "overwrite", false, "replace a file of the same name")
	return withUser(cmd)
}

// saveWhole leaves no file, and the old one as it was, if the content breaks off.
func saveWhole(name string, content io.Reader) error {
	part := filepath.Join(filepath.Dir(name), ".rung-"+rand.Text())
	mode := os.FileMode(0o666)
	if old, err := os.Stat(name); err == nil {
		mode = old.Mode().Perm()
	}
	file, err := os.OpenFile(part, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return err
	}
	defer func() { _ = os.Remove(part) }()
	if err := copyAndClose(file, content); err != nil {
		return fmt.Errorf("%s wasn't saved: %w", name, err)
	}
	return os.Rename(part, name)
}

func copyAndClose(to io.WriteCloser, from io.Reader) error {
	_, err := io.Copy(to, from)
	return errors.Join(err, to.Close())
}

func listFilesCommand() *cobra.Command {
	var depth int
	cmd := leaf("ls SESSION [FOLDER]", "List a folder, by default the workspace", calling(asTenant, func(cmd *cobra.Command, c *client.Client, args []string) error {
		list, err := c.ListFiles(cmd.Context(), args[0], optional(args, 1), depth, forUser(cmd))
		if err != nil {
			return err
		}
		if list.Truncated {
			note(cmd, "the list is cut short; list the folders one by one")
		}
		return show(cmd, list, fileRows(list.Files...))
	}))
	cmd.Flags().IntVar(&depth, "depth", 1, "how many folders deep to go")
	return withJSON(withUser(cmd))
}

func fileRows(all ...api.FileInfo) [][]string {
	rows := [][]string{{"TYPE", "SIZE", "MODIFIED", "PATH"}}
	for _, f := range all {
		if f.Type == api.TypeLink {
			f.Path += " -> " + f.Target
		}
		rows = append(rows, []string{string(f.Type), fmt.Sprint(f.Size), when(f.ModifiedAt), f.Path})
	}
	return rows
}
