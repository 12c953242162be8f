package dashboard

import (
	"crypto/sha256"
	"embed"
	"encoding/base64"
	"fmt"
	"io/fs"
	"path"
	"strings"

	"github.com/gofiber/fiber/v2"
)

//go:embed web/*.html web/*.css web/*.js web/*.svg web/example-*
var web embed.FS

const (
	// pagePolicy lets the page load only its own files, and makes the browser refuse any string as markup.
	pagePolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; connect-src 'self'; frame-src 'self'; " +
		"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"
	// framePolicy holds a program's HTML or SVG: no origin, no network, and no script but the frame's own.
	framePolicy = "sandbox allow-scripts; default-src 'none'; script-src 'sha256-%s'; style-src 'unsafe-inline'; img-src data:; " +
		"base-uri 'none'; form-action 'none'; frame-ancestors 'self'"
)

var contentTypes = map[string]string{
	".html": fiber.MIMETextHTMLCharsetUTF8, ".js": fiber.MIMETextJavaScriptCharsetUTF8,
	".css": "text/css; charset=utf-8", ".svg": "image/svg+xml",
	".py": fiber.MIMETextPlainCharsetUTF8, ".sh": fiber.MIMETextPlainCharsetUTF8,
}

type file struct {
	body                      []byte
	contentType, etag, policy string
}

// files returns the embedded files by route.
func files() map[string]file {
	routes := map[string]file{}
	// Nothing that is embedded can fail to be read.
	entries, _ := fs.ReadDir(web, "web")
	for _, entry := range entries {
		body, _ := web.ReadFile("web/" + entry.Name())
		route, policy := "/dashboard/"+entry.Name(), pagePolicy
		switch entry.Name() {
		case "index.html":
			route = "/dashboard"
		case "frame.html":
			body, policy = frame(string(body))
		}
		routes[route] = file{body, contentTypes[path.Ext(entry.Name())], fmt.Sprintf(`"%.12x"`, sha256.Sum256(body)), policy}
	}
	return routes
}

// frame puts frame.js inside its page, where a hash allows that script and no other.
func frame(page string) (body []byte, policy string) {
	script, _ := web.ReadFile("web/frame.js")
	digest := sha256.Sum256(script)
	return []byte(strings.Replace(page, "<script></script>", "<script>"+string(script)+"</script>", 1)),
		fmt.Sprintf(framePolicy, base64.StdEncoding.EncodeToString(digest[:]))
}

func (f file) serve(ctx *fiber.Ctx) error {
	ctx.Set(fiber.HeaderContentSecurityPolicy, f.policy)
	ctx.Set(fiber.HeaderXContentTypeOptions, "nosniff")
	ctx.Set(fiber.HeaderReferrerPolicy, "same-origin")
	ctx.Set(fiber.HeaderXDNSPrefetchControl, "off")
	ctx.Set(fiber.HeaderCacheControl, "no-cache")
	ctx.Set(fiber.HeaderETag, f.etag)
	if ctx.Get(fiber.HeaderIfNoneMatch) == f.etag {
		ctx.Status(fiber.StatusNotModified)
		return nil
	}
	ctx.Set(fiber.HeaderContentType, f.contentType)
	return ctx.Send(f.body)
}
