package hostpattern

import (
	"strings"
	"testing"
)

func parsed(t *testing.T, entry string) Pattern {
	t.Helper()
	p, err := Parse(entry)
	if err != nil {
		t.Fatalf("%q: %v", entry, err)
	}
	return p
}

func TestParseRefuses(t *testing.T) {
	for _, entry := range []string{
		"", "*", "*.", "*:80", ".", "a..com", ".a.com", "a.*.com", "*a.com", "*.*.com", "https://a.com", "a.com/x", "u@a.com",
		"a.com:", "a.com:0", "a.com:65536", "a.com:http", "a.com:+80", "a .com", "a.com\n", "-a.com", "bücher.de", "\u212a.com",
		"2130706433", "0x7f.1", "010.0.0.1", "*.10.0.0.1", "10.0.0.0/8", "fe80::1%eth0",
		strings.Repeat("a", 64) + ".com", strings.Repeat("a.", 127) + "com",
	} {
		if p, err := Parse(entry); err == nil {
			t.Errorf("%q gave %+v", entry, p)
		}
	}
}

func TestComparison(t *testing.T) {
	for _, c := range []struct {
		p, q               string
		contains, overlaps bool
	}{
		{"a.com", "A.com.", true, true},
		{"a.com", "a.com:443", true, true},
		{"a.com", "a.com:80", true, true},
		{"a.com", "a.com:81", false, false},
		{"a.com:443", "a.com", false, true},
		{"a.com", "x.a.com", false, false},
		{"a.com", "*.a.com", false, false},
		{"*.a.com", "a.com", false, false},
		{"*.a.com", "y.x.a.com", true, true},
		{"*.a.com", "*.x.a.com", true, true},
		{"*.x.a.com", "*.a.com", false, true},
		{"*.a.com", "xa.com", false, false},
		{"*.a.com", "x.a.com.b.com", false, false},
		{"*.a.com:8443", "x.a.com:8443", true, true},
		{"10.0.0.1", "[::ffff:10.0.0.1]:80", true, true},
		{"[::1]", "0::1", true, true},
	} {
		p, q := parsed(t, c.p), parsed(t, c.q)
		if p.Contains(q) != c.contains || p.Overlaps(q) != c.overlaps || q.Overlaps(p) != c.overlaps {
			t.Errorf("%+v: contains %v, overlaps %v", c, p.Contains(q), p.Overlaps(q))
		}
	}
}

func TestPrivate(t *testing.T) {
	for want, entries := range map[bool]string{
		true:  "localhost:80 *.localhost db.internal nas.local 127.0.0.1 0.0.0.0 10.1.2.3 172.31.0.1 169.254.1.1 100.64.0.1 ::1 fd00::1 ::ffff:10.0.0.1",
		false: "example.com internal.example.com 172.32.0.1 100.128.0.1 2001:db8::1",
	} {
		for entry := range strings.FieldsSeq(entries) {
			if parsed(t, entry).Private() != want {
				t.Errorf("%s: want private %v", entry, want)
			}
		}
	}
}

func FuzzParse(f *testing.F) {
	for _, seed := range []string{"a.com", "*.a.com:8080", "[::1]:80", "10.0.0.1"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, entry string) {
		p, err := Parse(entry)
		if err == nil && (!p.Contains(p) || p.host == "" || strings.Trim(p.host, "abcdefghijklmnopqrstuvwxyz0123456789._-:") != "") {
			t.Fatalf("%q gave %+v", entry, p)
		}
	})
}
