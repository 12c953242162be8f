package compat

import (
	"io"
	"mime/multipart"
	"strings"
)

// Form reads multipart/form-data, and gives io.EOF only at the form's last boundary.
func Form(body io.Reader, boundary string) *multipart.Reader {
	return multipart.NewReader(io.MultiReader(body, strings.NewReader("\r\n"), cutShort{}), boundary)
}

// cutShort follows a body. Package multipart would take an end amid a part's headers for the form's own.
type cutShort struct{}

func (cutShort) Read([]byte) (int, error) { return 0, io.ErrUnexpectedEOF }
