package tenants

import "regexp"

// keyLike matches a key, or enough of one to matter.
var keyLike = regexp.MustCompile(secretPrefix + `[0-9a-f]{12,}`)

// MaskKeys takes the keys out of a text that is to be kept, since one can be pasted into any field by mistake.
func MaskKeys(text string) string { return keyLike.ReplaceAllString(text, secretPrefix+"…") }
