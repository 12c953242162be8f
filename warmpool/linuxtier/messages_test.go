package linuxtier

import (
	"strings"
	"testing"
)

func TestCallersSeeNoHostPaths(t *testing.T) {
	for message, want := range map[string]string{
		"open /home/ann/.cache/rung/x.img: denied":        "open …/x.img: denied",
		`--root="/var/lib/rung/1" (/srv/a,/srv/b)`:        `--root="…/1" (…/a,…/b)`,
		"/dev/shm/ann/x and/or /dev/kvm in /tmp":          "…/x and/or /dev/kvm in /tmp",
		"see /proc/sys/user/max_user_namespaces":          "see /proc/sys/user/max_user_namespaces",
		"GET https://ann:pw@mirror.example/a/b.zip":       "GET a URL",
		"install it from https://github.com/a/b/releases": "install it from https://github.com/a/b/releases",
		"one\ntwo\x1b[0m": "one; two [0m",
	} {
		if got := public(message); got != want {
			t.Errorf("%q became %q, not %q", message, got, want)
		}
	}
	if got := public(strings.Repeat("é", maxMessageBytes)); len(got) > maxMessageBytes+len("…") {
		t.Errorf("%d bytes", len(got))
	}
}
