package session

import (
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/rung/rung/api"
)

// The names in a session's folder. One with no record is the remains of a
// session that was being made or ended, in every format.
const (
	recordFile  = "record.json"
	stateFolder = "state"
	shelfFolder = "shelf"
	// scratchPrefix begins the names of what is no use after a restart.
	scratchPrefix = "tmp-"
)

// format is the version of stored.
const format = 1

// stored is the content of recordFile.
type stored struct {
	Format int `json:"format"`
	Record
	// Language is that of the Spec with which its Box was opened.
	Language string `json:"language,omitempty"`
	// Fork is true if the saved state is another session's, and needs new randomness.
	Fork bool `json:"fork,omitempty"`
	// Interpreters names those that have run a cell, each with the note that its next reply must carry, or "".
	Interpreters map[string]string `json:"interpreters,omitempty"`
	// Cells counts the runs of each interpreter.
	Cells map[string]int `json:"cells,omitempty"`
	// Contexts are those that the caller has it remember.
	Contexts []api.Context `json:"contexts,omitempty"`
	// Notice is a note for the next reply of any interpreter.
	Notice string `json:"notice,omitempty"`
	// Unshelved is true while the shelf may lack a change that a caller was told of.
	Unshelved  bool  `json:"unshelved,omitempty"`
	StateBytes int64 `json:"state_bytes,omitempty"`
	ShelfBytes int64 `json:"shelf_bytes,omitempty"`
}

// folderOverhead is what even an empty session takes of the disk.
const folderOverhead = 16 << 10

func (d *stored) bytes() int64 { return folderOverhead + d.StateBytes + d.ShelfBytes }

func (s *Session) makeFolder() error { return os.Mkdir(s.dir, 0o700) }

// store writes the record. It is on the disk when store returns.
func (s *Session) store() error {
	s.storing.Lock()
	defer s.storing.Unlock()
	s.mu.Lock()
	data := s.data
	data.Record = s.recordLocked()
	data.Busy, s.dirty, s.marked = false, false, s.marked && data.Unshelved
	text, err := json.Marshal(data)
	ended := s.ended
	s.mu.Unlock()
	if err != nil || ended {
		return err
	}
	err = replaceFile(filepath.Join(s.dir, recordFile), text)
	if err == nil && !s.listed {
		err = syncPath(s.m.options.Dir)
		s.listed = err == nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.dirty, s.marked = s.dirty || err != nil, err == nil && data.Unshelved
	return err
}

// storeOrLog is for a call that goes ahead whether or not the record is written. The sweep tries again.
func (s *Session) storeOrLog() {
	if err := s.store(); err != nil {
		s.m.log.Error("a session's record can't be written", "session", s.id, "error", err)
	}
}

// flush writes the record if it has changed.
func (s *Session) flush() error {
	s.mu.Lock()
	dirty := s.dirty
	s.mu.Unlock()
	if !dirty {
		return nil
	}
	return s.store()
}

// commitState makes the saved state, if there is one, outlast the server. It needs work.
func (s *Session) commitState() error {
	if s.state == "" || s.state == stateFolder {
		return nil
	}
	dir := filepath.Join(s.dir, s.state)
	if err := syncFolder(dir); err != nil {
		return err
	}
	if err := s.store(); err != nil {
		return err
	}
	if err := os.Rename(dir, filepath.Join(s.dir, stateFolder)); err != nil {
		return err
	}
	s.state = stateFolder
	return syncPath(s.dir)
}

// dropState makes sure that the saved state is never used again. It needs work.
func (s *Session) dropState() error {
	if s.state == "" {
		return nil
	}
	if s.state == stateFolder {
		scratch := scratchPrefix + randomHex(8)
		if err := os.Rename(filepath.Join(s.dir, stateFolder), filepath.Join(s.dir, scratch)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		s.state = scratch
		if err := syncPath(s.dir); err != nil {
			return err
		}
	}
	dir := filepath.Join(s.dir, s.state)
	s.state = ""
	s.resize(&s.data.StateBytes, 0)
	s.m.chore(func() { _ = os.RemoveAll(dir) })
	return nil
}

// erase removes the folder of a session that was stopped. The record goes first, so that a crash can't bring it back.
func (s *Session) erase() {
	s.storing.Lock()
	err := os.Remove(filepath.Join(s.dir, recordFile))
	if err == nil {
		err = syncPath(s.dir)
	}
	s.storing.Unlock()
	if errors.Is(err, fs.ErrNotExist) {
		err = nil
	}
	s.work.Lock()
	defer s.work.Unlock()
	s.shelf, s.state = nil, ""
	if err = errors.Join(err, os.RemoveAll(s.dir)); err != nil {
		s.m.log.Error("an ended session's folder can't be removed", "session", s.id, "error", err)
	}
}
