package dispatch

import (
	"encoding/base64"
	"errors"
	"fmt"
	"path"
	"strings"
	"unicode/utf8"

	"github.com/rung/rung/api"
	"github.com/rung/rung/tiers"
)

const (
	maxInputFiles = 10_000
	maxFolders    = 10_000
	maxNameBytes  = 255
	maxPathDepth  = 64
	// maxPathBytes leaves room for the workspace's own path, within Linux's limit.
	maxPathBytes = 4000
	// pageBytes is the unit in which a workspace is spent.
	pageBytes = 4096
)

// filesOf decodes and checks a request's files.
func filesOf(inputs []api.InputFile, workspaceMB int64) ([]tiers.File, error) {
	if len(inputs) == 0 {
		return nil, nil
	}
	if len(inputs) > maxInputFiles {
		return nil, invalid("files", "has %d entries; send at most %d, or an archive", len(inputs), maxInputFiles)
	}
	files := make([]tiers.File, len(inputs))
	names := tree{files: map[string]int{}, folders: map[string]int{}}
	for i, input := range inputs {
		name, err := workspacePath(input.Path)
		if err == nil {
			err = names.add(name, i)
		}
		if err != nil {
			return nil, invalid(fmt.Sprintf("files[%d].path", i), "%.200q %v", input.Path, err)
		}
		data, err := contentOf(input, i)
		if err != nil {
			return nil, err
		}
		files[i] = tiers.File{Path: name, Data: data, ReadOnly: input.ReadOnly}
	}
	return files, checkRoom(files, workspaceMB)
}

func checkRoom(files []tiers.File, workspaceMB int64) error {
	var size int64
	for _, file := range files {
		size += int64(len(file.Data)+pageBytes-1) / pageBytes * pageBytes
	}
	if size > workspaceMB<<20 {
		return api.Errorf(api.CodeTooLarge,
			"files: take %d bytes, more than the workspace's %d MiB; send less, or raise limits.workspace_mb", size, workspaceMB)
	}
	return nil
}

// workspacePath makes a file's path clean, and relative to the workspace.
func workspacePath(given string) (string, error) {
	if err := checkNames(given); err != nil {
		return "", err
	}
	if last := given[strings.LastIndexByte(given, '/')+1:]; last == "" || last == "." {
		return "", errors.New("doesn't end in a file's name; give one, such as data.csv")
	}
	name, inside := relative(path.Clean(given))
	if !inside || name == "." {
		return "", fmt.Errorf("is outside the workspace; use a relative path, or one under %s or %s", tiers.Workspace, tiers.WorkspaceAlias)
	}
	return name, checkDepth(name)
}

// sessionPath is workspacePath for a session, where a path may name a folder, and may be in /tmp.
func sessionPath(given string) (string, error) {
	if err := checkNames(given); err != nil {
		return "", err
	}
	name, inside := relative(path.Clean(given))
	if !inside && name != "/tmp" && !strings.HasPrefix(name, "/tmp/") {
		return "", fmt.Errorf("is outside the workspace; use a relative path, or one under %s, %s, %s or /tmp", tiers.Workspace, tiers.WorkspaceAlias, tiers.UserAlias)
	}
	return name, checkDepth(name)
}

func checkNames(given string) error {
	if len(given) > maxPathBytes {
		return fmt.Errorf("is %d bytes; use at most %d", len(given), maxPathBytes)
	}
	if !utf8.ValidString(given) {
		return errors.New("isn't UTF-8; rename it")
	}
	for name := range strings.SplitSeq(given, "/") {
		switch {
		case name == "..":
			return errors.New(`holds ".."; name a place inside the workspace directly`)
		case len(name) > maxNameBytes:
			return fmt.Errorf("holds a name of %d bytes; use at most %d", len(name), maxNameBytes)
		case strings.ContainsRune(name, 0):
			return errors.New("holds a NUL; leave it out")
		}
	}
	return nil
}

// relative takes any name of the workspace off the front of a clean path.
func relative(name string) (_ string, inside bool) {
	for _, root := range [...]string{tiers.Workspace, tiers.WorkspaceAlias, tiers.UserAlias} {
		if name == root {
			return ".", true
		}
		if rest, ok := strings.CutPrefix(name, root+"/"); ok {
			return rest, true
		}
	}
	return name, !path.IsAbs(name)
}

func checkDepth(name string) error {
	if strings.Count(name, "/") >= maxPathDepth {
		return fmt.Errorf("is nested too deeply; use at most %d names", maxPathDepth)
	}
	return nil
}

// tree maps each path in use to the index of the first file that used it.
type tree struct{ files, folders map[string]int }

func (t tree) add(name string, index int) error {
	if other, ok := t.files[name]; ok {
		return fmt.Errorf("is the same file as files[%d]; send it once", other)
	}
	if other, ok := t.folders[name]; ok {
		return fmt.Errorf("is a folder in the path of files[%d]; rename one", other)
	}
	t.files[name] = index
	for folder := path.Dir(name); folder != "."; folder = path.Dir(folder) {
		if other, ok := t.files[folder]; ok {
			return fmt.Errorf("uses files[%d] as a folder; rename one", other)
		}
		if _, ok := t.folders[folder]; ok {
			break
		}
		t.folders[folder] = index
	}
	if len(t.folders) > maxFolders {
		return fmt.Errorf("makes more than %d folders in all; send fewer, or an archive", maxFolders)
	}
	return nil
}

func contentOf(input api.InputFile, index int) ([]byte, error) {
	switch api.Encoding(strings.ToLower(string(input.Encoding))) {
	case "", api.UTF8, "utf-8":
		return []byte(input.Content), nil
	case api.Base64:
		data, err := decodeBase64(input.Content)
		if err != nil {
			return nil, invalid(fmt.Sprintf("files[%d].content", index), "%v; send base64, or set the encoding to utf8", err)
		}
		return data, nil
	}
	return nil, invalid(fmt.Sprintf("files[%d].encoding", index), "%.80q is unknown; use utf8 or base64", input.Encoding)
}

// decodeBase64 takes line breaks, and doesn't insist on padding.
func decodeBase64(text string) ([]byte, error) {
	return base64.RawStdEncoding.DecodeString(strings.TrimRight(text, "=\r\n"))
}
