package cli

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"path/filepath"
	"regexp"
	"strings"
	"unicode/utf8"

	"github.com/rung/rung/api"
)

var shebang = regexp.MustCompile(`^#![^\n]*\b(python|node|bash|sh)`)

// guessLanguage goes by the first bytes of a module, then the extension, then the #! line.
// An extension that isn't built in is sent as it is, since an image may declare it.
func guessLanguage(path string, code []byte) string {
	switch ext := strings.ToLower(strings.TrimPrefix(filepath.Ext(path), ".")); {
	case bytes.HasPrefix(code, []byte("\x00asm")):
		return api.WASIModule
	case ext == "mts" || ext == "cts":
		return api.TypeScript
	case ext != "":
		return api.CanonicalLanguage(ext)
	}
	if match := shebang.FindSubmatch(code); match != nil {
		return api.CanonicalLanguage(string(match[1]))
	}
	return api.Python
}

func encodeCode(language, path string, code []byte) (string, error) {
	if api.CanonicalLanguage(language) == api.WASIModule {
		return base64.StdEncoding.EncodeToString(code), nil
	}
	if !utf8.Valid(code) {
		return "", fmt.Errorf("the code in %s isn't UTF-8; convert it, with iconv for one", path)
	}
	return string(code), nil
}
