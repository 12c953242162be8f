package gateway

import (
	"errors"
	"fmt"
	"io"
	"mime"
	"net"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/valyala/fasthttp"

	"github.com/rung/rung/api"
	"github.com/rung/rung/client"
)

// ask starts a request such as "PUT /path", which no client library tidies.
func (l *line) ask(route string, length int, headers ...string) *line {
	l.rig.t.Helper()
	return l.send(strings.Replace(head(l.rig.key, length, headers...), "POST /run", route, 1))
}

func TestFilesOfAnySizePassBothWaysOnOneConnection(t *testing.T) {
	r, _, session := serveSession(t, 1<<10)
	l, file := r.dial(), session+"/files/a"
	for _, size := range []int{0, 1, 15, 16, 17, prefetchBytes, prefetchBytes + 1, maxDownloadBuffer - 1, maxDownloadBuffer, maxDownloadBuffer + 1, 2*maxDownloadBuffer - 1, 1 << 20} {
		content := strings.Repeat("\x00\xff3456\n", size/7+1)[:size]
		for _, upload := range []func(){
			func() { l.ask("PUT "+file, size).send(content) },
			func() { l.ask("PUT "+file, chunked).send(strings.TrimPrefix(inChunks(content), "0\r\n\r\n")) },
			func() {
				l.ask("PUT "+file, size, "Expect: 100-continue").reply().is(100)
				l.send(content)
			},
		} {
			upload()
			if info := decoded[api.FileInfo](l.reply(), 200); info.Size != int64(size) || r.held() != 0 {
				t.Fatalf("%d bytes gave %+v", size, info)
			}
			if got := l.ask("GET "+file, 0).reply().is(200); string(got.body) != content || got.header.Get("Content-Length") != fmt.Sprint(size) {
				t.Fatalf("%d bytes came back as %d, with %v", size, len(got.body), got.header)
			}
			l.ask("DELETE "+file, 0).reply().is(204)
		}
	}
	l.ask("GET "+file, 0).reply().refused(404, api.CodeNotFound, "no such file")
}

func TestAnyNameIsKeptAndDownloadedAsAnAttachment(t *testing.T) {
	r, k, session := serveSession(t, 0)
	c, id := must(client.New("http://"+r.addr, r.key)), strings.TrimPrefix(session, "/sessions/")
	defer c.Close()
	for _, name := range []string{
		"page.html", "données/売上 😀.csv", "a+b %2e%2e?#&=;.txt", "\"; filename=x.exe\r\nSet-Cookie: a=b", `..\..\x`, "...", "files/files", "a:/b", "/tmp/x",
	} {
		if info, err := c.Upload(t.Context(), id, name, strings.NewReader("<script>"), -1); err != nil || info.Path != name {
			t.Fatalf("%q gave %+v, %v", name, info, err)
		}
		got := r.as("GET "+session+"/files/"+url.PathEscape(name), "").is(200)
		kind, params, err := mime.ParseMediaType(got.header.Get("Content-Disposition"))
		if h := got.header; err != nil || kind != "attachment" || params["filename"] != name[strings.LastIndex(name, "/")+1:] ||
			h.Get("Content-Type") != "application/octet-stream" || h.Get("X-Content-Type-Options") != "nosniff" ||
			!strings.HasPrefix(h.Get("Content-Security-Policy"), "sandbox") || h.Get("Set-Cookie") != "" {
			t.Errorf("%q came with %v", name, h)
		}
		content := must(c.Download(t.Context(), id, name))
		if data := must(io.ReadAll(content)); string(data) != "<script>" {
			t.Errorf("%q holds %q", name, data)
		}
		if err := errors.Join(content.Close(), c.RemoveFile(t.Context(), id, name)); err != nil || len(k.names()) > 0 {
			t.Fatalf("removing %q left %q, %v", name, k.names(), err)
		}
	}
	if _, err := c.Download(t.Context(), id, "folder"); api.CodeOf(err) != api.CodeInvalidRequest {
		t.Errorf("a folder gave %v", err)
	}
}

func TestNoSpellingOfAPathLeavesItsSession(t *testing.T) {
	r, k, session := serveSession(t, 0)
	other := r.newSession("").ID
	for path, words := range map[string]string{
		"../../" + other: "..", "../../" + other + "/files/a": "..", "../../../run": "..", "..": "..", "a/../b": "..", "a/..": "..",
		"%2e%2e/a": "..", ".%2E/a": "..", "..%2fa": "..", "a%2F..%2F..%2Fb": "..", "/../a": "..",
		"a%": "escape", "%zz": "escape", "a%00": "NUL", "%c0%ae%c0%ae/a": "UTF-8", "/etc/passwd": "outside", "%2Fetc%2Fpasswd": "outside",
	} {
		for _, method := range []string{"PUT", "GET", "DELETE"} {
			r.dial().ask(method+" "+session+"/files/"+path, 0).reply().refused(400, api.CodeInvalidRequest, words)
		}
	}
	r.dial().ask("DELETE "+session+"/../"+other, 0).reply().refused(404, api.CodeNotFound, "no route")
	if r.as("GET /sessions/"+other, "").is(200); len(k.names()) > 0 {
		t.Errorf("wrote %q", k.names())
	}
}

func TestFolders(t *testing.T) {
	r, _, session := serveSession(t, 0)
	for path, want := range map[string]string{"": ". 1", "/": ". 1", "/folder": "folder 1", "/a/b/": "a/b 1", "/a?depth=3": "a 3", "?depth=2": ". 2"} {
		if got := decoded[api.FileList](r.as("GET "+session+"/files"+path, ""), 200).Files[0]; fmt.Sprint(got.Path, " ", got.Size) != want {
			t.Errorf("%q listed %+v, want %s", path, got, want)
		}
	}
	r.as("GET "+session+"/files/?depth=0", "").refused(400, api.CodeInvalidRequest, "depth")
	r.as("GET "+session+"/files/device", "").refused(400, api.CodeInvalidRequest, "no regular file")
	folder := "PUT " + session + "/files/a/b/"
	for _, got := range []reply{r.as(folder, ""), r.dial().ask(folder, chunked).send("0\r\n\r\n").reply()} {
		if info := decoded[api.FileInfo](got, 200); info.Path != "a/b" || info.Type != api.TypeFolder || got.closes {
			t.Errorf("made %+v", info)
		}
	}
	r.as(folder, "x").refused(400, api.CodeInvalidRequest, "file's name")
	r.dial().ask(folder, chunked).send(inChunks("x")).reply().refused(400, api.CodeInvalidRequest, "file's name")
}

func TestAnUploadThatBreaksOffIsNeverTakenForWhole(t *testing.T) {
	r, k, session := serveSession(t, 0)
	breaksOff := func(length int, sent, words string) {
		t.Helper()
		l := r.dial().ask("PUT "+session+"/files/a", length).send(sent)
		_ = l.Conn.(*net.TCPConn).CloseWrite()
		l.reply().refused(400, api.CodeInvalidRequest, words)
		l.ends()
		if err := await(t, k.broken); errors.Is(err, io.EOF) || len(k.names()) > 0 {
			t.Fatalf("%.40q gave %v, and left %q", sent, err, k.names())
		}
	}
	const chunks = "3\r\nabc\r\n2\r\nde\r\n0\r\n\r\n"
	for end := range len(chunks) - 1 {
		breaksOff(chunked, chunks[:end], "cut short")
	}
	breaksOff(chunked, "3\r\nabcde\r\n0\r\n\r\n", "broken")
	for _, sent := range []int{prefetchBytes, 100_000, 1<<20 - 1} {
		breaksOff(1<<20, strings.Repeat("x", sent), "Content-Length")
	}
}

func TestARefusedUploadGetsItsErrorWithoutBeingRead(t *testing.T) {
	r, k, session := serveSession(t, 0)
	start := strings.Repeat("x", prefetchBytes)
	r.dial().ask("PUT /sessions/ses_0/files/a", endlessBytes).send(start).reply().refused(404, api.CodeNotFound, "no session")
	for _, name := range []string{"full", "abandoned"} {
		l := r.dial().ask("PUT "+session+"/files/"+name, endlessBytes).send(start)
		l.reply().refused(413, api.CodeWorkspaceFull, "fit")
		l.ends()
	}
	if err := await(t, k.broken); err == nil {
		t.Error("a consumer that read on was told that the body had ended")
	}
	r.call(r.key, "PUT "+session+"/files/full", zeros{}).refused(413, api.CodeWorkspaceFull, "fit")

	for header, status := range map[string]int{
		"Content-Encoding: gzip": 415, "Content-Encoding: bogus": 415, "Content-Type: multipart/form-data; boundary=x": 415, "Content-Range: bytes 0-1/9": 400,
	} {
		name, _, _ := strings.Cut(header, ":")
		r.dial().ask("PUT "+session+"/files/a", endlessBytes, "Expect: 100-continue", header).reply().refused(status, api.CodeInvalidRequest, name)
	}
}

func TestADownloadThatFailsNeverLooksComplete(t *testing.T) {
	r, k, session := serveSession(t, 0)
	for _, size := range []int{100, maxDownloadBuffer, 3 * maxDownloadBuffer} {
		for _, name := range []string{"fails-at-once", "fails-midway", "fails-at-its-end", "shrinks", "grows"} {
			file := session + "/files/" + name
			r.as("PUT "+file, strings.Repeat("x", size)).is(200)
			response, err := http.ReadResponse(r.dial().ask("GET "+file, 0).reader, nil)
			if err == nil {
				_, err = io.ReadAll(response.Body)
				response.Body.Close()
			}
			if err == nil && response.StatusCode != http.StatusInternalServerError || name == "fails-at-once" && err != nil {
				t.Errorf("%s of %d bytes gave %v, %v", name, size, response, err)
			}
			await(t, k.closed)
		}
	}
	eventually(t, func() bool { return strings.Contains(r.logged.String(), "bytes to go: a private cause") })
}

func TestADownloadEndsWithItsClientAndCountsInTheDrain(t *testing.T) {
	r, k, session := serveSession(t, 0)
	response := must(http.ReadResponse(r.dial().ask("HEAD "+session+"/files/endless", 0).reader, &http.Request{Method: http.MethodHead})) //nolint:bodyclose // The next line closes it.
	if response.Body.Close(); response.ContentLength != endlessBytes {
		t.Errorf("HEAD gave %+v", response)
	}
	await(t, k.closed)

	l := r.dial().ask("GET "+session+"/files/endless", 0)
	must(io.CopyN(io.Discard, l, 1<<20))
	r.drain(t.Context())
	must(io.CopyN(io.Discard, l, 32<<20))
	l.Close()
	await(t, k.closed)
}

func TestTransfersAreHeldToTheClientsPaceAlone(t *testing.T) {
	new(fasthttp.ResponseHeader).Header()
	synctest.Test(t, func(t *testing.T) {
		r, k := assembleKeeper(t, 0)
		l := r.pipe()
		files := "/sessions/" + decoded[api.Session](l.ask("POST /sessions", 0).reply(), 201).ID + "/files/"
		content := strings.Repeat("x", 4*paceBytes)
		l.ask("PUT "+files+"sluggish", len(content)).send(content).reply().is(200)
		must(io.Copy(l.ask("PUT "+files+"a", len(content)), slowReader{strings.NewReader(content)}))
		l.reply().is(200)
		l.ask("PUT "+files+"a", len(content)).send(content[:paceBytes]).reply().refused(408, api.CodeInvalidRequest, "stalled")
		l.ends()

		r.pipe().ask("GET "+files+"endless", 0)
		time.Sleep(patience + time.Second)
		if len(k.closed) != 1 {
			t.Error("a download that isn't read goes on")
		}
	})
}
