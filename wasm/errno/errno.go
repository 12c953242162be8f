// Package errno has Linux's error numbers, which programs see whatever the host's are.
package errno

import (
	_ "embed"
	"encoding/json"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"
)

// Table is a JSON object that gives each error's name its number and text.
//
//go:embed linux.json
var Table []byte

var table = sync.OnceValue(func() (byName map[string][2]any) {
	_ = json.Unmarshal(Table, &byName)
	return byName
})

// Linux returns Linux's number for an error of this host, or EIO's if it has none.
func Linux(host syscall.Errno) int {
	entry, ok := table()[unix.ErrnoName(host)]
	if !ok {
		entry = table()["EIO"]
	}
	return int(entry[0].(float64))
}
