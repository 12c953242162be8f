package egress

import (
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"html"
	"slices"
	"strings"
	"sync"
)

// maxFormSets is above the secrets that a sandbox can have, so only values that were replaced fill a cache.
const maxFormSets = 512

// formSet is one value's forms, in lower case. It is never changed.
type formSet struct {
	forms   [][]byte
	longest int
	// wide is set if they have any byte but tokenBytes, and spaced if they have a space.
	wide, spaced bool
}

// formCache lets a sandbox's requests share the forms of its secrets, which can take a hundred times the room of the values.
type formCache struct {
	mu   sync.Mutex
	sets map[[sha256.Size]byte]*formSet
}

func (c *formCache) of(value Value) *formSet {
	key := sha256.Sum256([]byte(value.reveal()))
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.sets[key] == nil {
		if c.sets == nil || len(c.sets) >= maxFormSets {
			c.sets = map[[sha256.Size]byte]*formSet{}
		}
		c.sets[key] = newFormSet(value.reveal())
	}
	return c.sets[key]
}

func newFormSet(value string) *formSet {
	all := forms(value)
	for i, form := range all {
		all[i] = strings.ToLower(form)
	}
	slices.Sort(all)
	set := &formSet{}
	for _, form := range slices.Compact(all) {
		if form != "" {
			set.forms, set.longest = append(set.forms, []byte(form)), max(set.longest, len(form))
			set.wide, set.spaced = set.wide || strings.Trim(form, tokenBytes) != "", set.spaced || strings.Contains(form, " ")
		}
	}
	return set
}

// forms lists the ways in which a server commonly writes a value back. Letter case doesn't matter.
func forms(value string) []string {
	all := append(escapes(value), hex.EncodeToString([]byte(value)))
	for offset := range 3 {
		inner := base64Within(value, offset)
		all = append(append(all, escapes(inner)...), strings.NewReplacer("+", "-", "/", "_").Replace(inner))
	}
	return all
}

// base64Within is what base64 makes of a value that follows offset other bytes,
// less the character at either end that depends on its neighbours too.
func base64Within(value string, offset int) string {
	encoded := base64.RawStdEncoding.EncodeToString(append(make([]byte, offset), value...))
	return encoded[(offset*8+5)/6 : (offset+len(value))*8/6]
}

// escapes gives text as it is, and as the usual encoders of URLs, JSON and HTML leave it.
func escapes(text string) []string {
	quoted := strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(text)
	marshalled := string(sure(json.Marshal(text)))
	entities := html.EscapeString(text)
	all := []string{
		text, quoted, strings.ReplaceAll(quoted, "/", `\/`), marshalled[1 : len(marshalled)-1],
		escapeOnly(quoted, `<>&='`, `\u%04x`), escapeOnly(quoted, `<>&+'`, `\u%04x`),
		entities, strings.NewReplacer("&#34;", "&quot;", "&#39;", "&#x27;").Replace(entities),
	}
	const punctuation = " !\"#$%&'()*+,-./:;<=>?@[\\]^_`{|}~"
	// Encoders differ in what they spare.
	for _, spared := range []string{"", "-_.", "-_.~", "-_.~/", "-_.*", "-_.~!*'()", "-_.~$&+=:@", "-_.~!*'();/?:@&=+$,#"} {
		escaped := escapeOnly(text, strings.Map(func(r rune) rune {
			if strings.ContainsRune(spared, r) {
				return -1
			}
			return r
		}, punctuation), "%%%02x")
		all = append(all, escaped, strings.ReplaceAll(escaped, "%20", "+"))
	}
	return all
}

// escapeOnly writes each byte of text that is among these in the format.
func escapeOnly(text, these, format string) string {
	if !strings.ContainsAny(text, these) {
		return text
	}
	var out []byte
	for _, b := range []byte(text) {
		if strings.IndexByte(these, b) >= 0 {
			out = fmt.Appendf(out, format, b)
		} else {
			out = append(out, b)
		}
	}
	return string(out)
}
