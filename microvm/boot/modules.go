package boot

import (
	"bytes"
	"debug/elf"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// extractModules copies the named modules, and those that they depend on, from
// the package at root into dir. They are uncompressed, and named so that they
// sort in the order in which they load. Those built into the kernel are left out.
func extractModules(root, release, dir string, names []string) error {
	tree := filepath.Join(root, "usr/lib/modules", release)
	if _, err := os.Stat(tree); err != nil {
		tree = filepath.Join(root, "lib/modules", release)
	}
	builtIn, err := os.ReadFile(filepath.Join(tree, "modules.builtin"))
	if err != nil {
		return err
	}
	set := moduleSet{dir: dir, paths: map[string]string{}, done: map[string]bool{}}
	for _, path := range strings.Fields(string(builtIn)) {
		set.done[moduleName(path)] = true
	}
	err = filepath.WalkDir(tree, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && strings.Contains(entry.Name(), ".ko") {
			set.paths[moduleName(path)] = path
		}
		return err
	})
	if err := errors.Join(err, os.MkdirAll(dir, 0o755)); err != nil {
		return err
	}
	return set.add(names)
}

type moduleSet struct {
	dir     string
	paths   map[string]string
	done    map[string]bool
	written int
}

func (s *moduleSet) add(names []string) error {
	for _, name := range names {
		if name = moduleName(name); s.done[name] {
			continue
		}
		s.done[name] = true
		if s.paths[name] == "" {
			return fmt.Errorf("the kernel package has no module %s", name)
		}
		module, needs, err := readModule(s.paths[name])
		if err != nil {
			return fmt.Errorf("module %s: %w", name, err)
		}
		if err := s.add(needs); err != nil {
			return err
		}
		s.written++
		if err := os.WriteFile(filepath.Join(s.dir, fmt.Sprintf("%02d-%s.ko", s.written, name)), module, 0o644); err != nil {
			return err
		}
	}
	return nil
}

func moduleName(path string) string {
	name, _, _ := strings.Cut(filepath.Base(path), ".ko")
	return strings.ReplaceAll(name, "-", "_")
}

// readModule returns a module, uncompressed, and the names of those that it depends on.
func readModule(path string) (module []byte, needs []string, err error) {
	if module, err = os.ReadFile(path); err == nil {
		module, err = decompress(module)
	}
	if err != nil {
		return nil, nil, err
	}
	file, err := elf.NewFile(bytes.NewReader(module))
	if err != nil {
		return nil, nil, err
	}
	section := file.Section(".modinfo")
	if section == nil {
		return nil, nil, errors.New("it has no .modinfo section")
	}
	info, err := section.Data()
	for field := range strings.SplitSeq(string(info), "\x00") {
		if list, ok := strings.CutPrefix(field, "depends="); ok && list != "" {
			needs = strings.Split(list, ",")
		}
	}
	return module, needs, err
}
