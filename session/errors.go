package session

import (
	"errors"
	"fmt"
	"syscall"
	"time"

	"github.com/rung/rung/api"
)

// The reasons for which a turn is cancelled, besides those that its caller is given.
var (
	errInterrupted = errors.New("the run was interrupted")
	errCut         = errors.New("the session is being saved")
)

func hasEnded() error {
	return api.Errorf(api.CodeNotFound, "the session has ended; create another")
}

func shuttingDown() error {
	err := api.Errorf(api.CodeSessionUnavailable, "the session's server is shutting down; try again when it is back")
	err.RetryAfter = 5 * time.Second
	return err
}

// lost is the error of a call whose sandbox died under it.
func lost(cause string) error {
	return api.Errorf(api.CodeTierUnavailable, "%s; try again", lossNote(cause))
}

func overloaded(format string, args ...any) error {
	err := api.Errorf(api.CodeOverloaded, format, args...)
	err.RetryAfter = time.Second
	return err
}

// diskFault makes a full disk an error for the caller, and leaves any other as it is.
func diskFault(err error) error {
	if errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT) {
		return fmt.Errorf("%w: %w", overloaded("the server's disk is full; end some sessions, or have the operator free room in RUNG_DATA_DIR"), err)
	}
	return err
}

// explain puts the session's end in the place of the errors that follow from it.
func (s *Session) explain(err error) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err != nil && s.ended {
		return hasEnded()
	}
	return err
}
