package linuxtier

import (
	"errors"
	"fmt"
	"path"
	"regexp"
	"strings"
	"syscall"
	"unicode"
)

const maxMessageBytes = 1000

// address matches a URL, which may hold a mirror's password.
var address = regexp.MustCompile(`\w+://[^\s"']+`)

// absolutePath matches a path, after the character that sets it off.
var absolutePath = regexp.MustCompile("(^|[\\s\"'`=(\\[:,])(/[^/\\s\"'`:,;)\\]][^\\s\"'`:,;)\\]]*)")

// public makes a message fit for callers: one bounded line, with the host's
// paths cut down to their last part. Paths that are the same on every host stay.
func public(message string) string {
	message = address.ReplaceAllStringFunc(message, func(url string) string {
		if strings.HasPrefix(url, "https://github.com/") {
			return url // Where a cure says to get a release.
		}
		return "a URL"
	})
	message = absolutePath.ReplaceAllStringFunc(message, func(match string) string {
		at := strings.IndexByte(match, '/')
		if p := match[at:]; !strings.HasPrefix(p, "/proc/sys/") && path.Dir(p) != "/dev" && path.Dir(p) != "/" {
			return match[:at] + "…/" + path.Base(p)
		}
		return match
	})
	message = strings.Map(func(r rune) rune {
		if unicode.IsPrint(r) {
			return r
		}
		return ' '
	}, strings.ReplaceAll(message, "\n", "; "))
	if len(message) > maxMessageBytes {
		return strings.ToValidUTF8(message[:maxMessageBytes], "") + "…"
	}
	return message
}

// isFull goes by the words too, as runsc and the VMMs give nothing else.
func isFull(err error) bool {
	return err != nil && (errors.Is(err, syscall.ENOSPC) || strings.Contains(strings.ToLower(err.Error()), syscall.ENOSPC.Error()))
}

// advise adds the cure to the error of a full disk, unless it names one.
func advise(err error) error {
	if isFull(err) && !strings.Contains(err.Error(), "RUNG_CACHE_DIR") {
		return fmt.Errorf("%w; free some disk, or move RUNG_CACHE_DIR or RUNG_DATA_DIR", err)
	}
	return err
}
