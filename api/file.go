package api

import (
	"encoding/base64"
	"unicode/utf8"
)

// Encoding says how a file's bytes are written in JSON.
type Encoding string

// The encodings. An input file with none is UTF8.
const (
	UTF8   Encoding = "utf8"
	Base64 Encoding = "base64"
)

// InputFile is placed in the workspace before a run.
type InputFile struct {
	Path     string   `json:"path"`
	Content  string   `json:"content"`
	Encoding Encoding `json:"encoding,omitempty"`
	ReadOnly bool     `json:"read_only,omitempty"`
}

// OutputFile is a regular file that a run made or changed in its workspace.
type OutputFile struct {
	Path     string   `json:"path"`
	Size     int64    `json:"size"`
	Content  string   `json:"content"`
	Encoding Encoding `json:"encoding"`
}

// SkippedFile is something a run left in its workspace that the reply doesn't carry.
type SkippedFile struct {
	Path   string `json:"path"`
	Reason string `json:"reason"`
}

// Encode writes data as text where it is plain text, and as base64 otherwise.
func Encode(data []byte) (string, Encoding) {
	for _, b := range data {
		// JSON spends six bytes on most control characters.
		if b < ' ' && b != '\n' && b != '\r' && b != '\t' {
			return base64.StdEncoding.EncodeToString(data), Base64
		}
	}
	if !utf8.Valid(data) {
		return base64.StdEncoding.EncodeToString(data), Base64
	}
	return string(data), UTF8
}

// Bytes decodes the file's content.
func (f OutputFile) Bytes() ([]byte, error) {
	if f.Encoding == Base64 {
		return base64.StdEncoding.DecodeString(f.Content)
	}
	return []byte(f.Content), nil
}
