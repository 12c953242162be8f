package session

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// homeFile holds the Manager's part of its ids.
const homeFile = "home"

// load reads the Manager's folder. Only a folder that can't be used at all is an error.
func (m *Manager) load() error {
	if err := os.MkdirAll(m.options.Dir, 0o700); err != nil {
		return err
	}
	entries, err := os.ReadDir(m.options.Dir)
	if err != nil {
		return err
	}
	if err := m.findHome(entries); err != nil {
		return err
	}
	for _, entry := range entries {
		if _, ok := HomeOfAny(entry.Name()); !ok {
			continue
		}
		dir := filepath.Join(m.options.Dir, entry.Name())
		switch data, err := m.readRecord(dir); {
		case errors.Is(err, fs.ErrNotExist):
			_ = os.RemoveAll(dir)
		case err != nil:
			m.log.Error("a stored session can't be read, and is set aside where it is", "folder", dir, "error", err)
		default:
			m.adopt(dir, data)
		}
	}
	return nil
}

// findHome reads the home. If its file is gone or damaged, the sessions' ids still have it.
func (m *Manager) findHome(entries []fs.DirEntry) error {
	path := filepath.Join(m.options.Dir, homeFile)
	text, _ := os.ReadFile(path)
	if m.home = strings.TrimSpace(string(text)); isHex(m.home, homeDigits) {
		return nil
	}
	m.home = randomHex(homeDigits)
	for _, entry := range entries {
		if home, ok := HomeOfAny(entry.Name()); ok {
			m.home = home
		}
	}
	return replaceFile(path, []byte(m.home+"\n"))
}

func (m *Manager) readRecord(dir string) (data stored, err error) {
	text, err := os.ReadFile(filepath.Join(dir, recordFile))
	if err != nil {
		return data, err
	}
	// A later format may fail to decode, and still say which it is.
	err = json.Unmarshal(text, &data)
	home, bound := HomeOf(data.ID, data.Owner)
	switch {
	case data.Format > format:
		return data, fmt.Errorf("it has format %d, and this version reads %d; run the version that wrote it", data.Format, format)
	case err != nil:
		return data, err
	case data.Format < 1 || data.ID != filepath.Base(dir) || !bound || data.ExpiresAt.IsZero() || data.LastUsedAt.IsZero() || data.IdleTimeoutMS <= 0:
		return data, errors.New("its record is incomplete, or is another session's")
	case home != m.home:
		return data, errors.New("it belongs to another node's folder")
	}
	return data, nil
}

// adopt takes in a stored session, and clears away what its last server left half done.
func (m *Manager) adopt(dir string, data stored) {
	state := ""
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		switch {
		case entry.Name() == stateFolder:
			state = stateFolder
		case strings.HasPrefix(entry.Name(), scratchPrefix):
			_ = os.RemoveAll(filepath.Join(dir, entry.Name()))
		}
	}
	if state == "" {
		data.StateBytes = 0
	}
	s := m.newSession(data)
	s.state, s.listed = state, true
	m.sessions[s.id] = s
}
