package agent_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/rung/rung/api"
	"github.com/rung/rung/gvisor/gvisortest"
	"github.com/rung/rung/tiers"
	"github.com/rung/rung/tiers/tiertest"
)

// desk is a session whose files are under test.
type desk struct {
	*tiertest.Session
	*testing.T
}

func TestFilesAndCommands(t *testing.T) {
	s := tiertest.OpenSession(t, gvisortest.New(t).(tiers.Keeper), api.Limits{WorkspaceMB: 8})
	for _, check := range []struct {
		name string
		run  func(desk)
	}{
		{"files go both ways", desk.goBothWays}, {"a broken upload leaves nothing", desk.breakUploads},
		{"links are followed inside", desk.followLinks}, {"bad input is refused", desk.refuseBadInput},
		{"a program can't race the agent outside", desk.raceTheAgent}, {"a cell gets its own files", desk.harvestCells},
		{"commands run", desk.runCommands}, {"commands' output is bounded", desk.boundOutput}, {"commands outlive a pause", desk.pauseCommands},
	} {
		t.Run(check.name, func(t *testing.T) { check.run(desk{s, t}) })
	}
}

func TestAnUploadIsRefusedBeforeMemoryRunsOut(t *testing.T) {
	d := desk{tiertest.OpenSession(t, gvisortest.New(t).(tiers.Keeper), api.Limits{MemoryMB: 64, WorkspaceMB: 96}), t}
	d.sh("kept=1; head -c 90M /dev/zero >/tmp/ballast")
	d.refused(errorOf(d.Files().Write(t.Context(), "a", nil, 90<<20)), api.CodeWorkspaceFull, "limits.memory_mb")
	d.refused(errorOf(d.Files().Write(t.Context(), "a", bytes.NewReader(make([]byte, 90<<20)), -1)), api.CodeWorkspaceFull, "limits.memory_mb")
	d.Expect(t, shell("echo $kept"), "1")
}

func (d desk) sh(code string) string {
	d.Helper()
	return d.Print(d.T, shell(code))
}

func (d desk) put(path, content string) api.FileInfo {
	d.Helper()
	info, err := d.Files().Write(d.Context(), path, strings.NewReader(content), int64(len(content)))
	if err != nil {
		d.Fatal(err)
	}
	return info
}

func (d desk) get(path string) (string, error) {
	file, _, err := d.Files().Open(d.Context(), path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	content, err := io.ReadAll(file)
	return string(content), err
}

func (d desk) holds(path, want string) {
	d.Helper()
	if got, err := d.get(path); got != want || err != nil {
		d.Errorf("%s holds %.50q, not %.50q: %v", path, got, want, err)
	}
}

func (d desk) lists(path string, depth int, want string) {
	d.Helper()
	list, err := d.Files().List(d.Context(), path, depth)
	if err != nil {
		d.Fatal(err)
	}
	var got []string
	for _, f := range list.Files {
		got = append(got, f.Path+":"+string(f.Type))
	}
	if strings.Join(got, " ") != want {
		d.Errorf("%s lists %q, not %q", path, got, want)
	}
}

func (d desk) refused(err error, code api.Code, words string) {
	d.Helper()
	if api.CodeOf(err) != code || !strings.Contains(err.Error(), words) {
		d.Errorf("want %s with %q: got %v", code, words, err)
	}
}

func errorOf[T any](_ T, err error) error { return err }

func (d desk) goBothWays() {
	noise := make([]byte, 3<<20+1)
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise)
	const name = "both/日本語 \"x\"\n/😀.bin"
	if info, err := d.Files().Write(d.Context(), name, bytes.NewReader(noise), -1); err != nil || info.Size != int64(len(noise)) || info.Path != name {
		d.Fatalf("got %+v, %v", info, err)
	}
	d.holds(name, string(noise))
	d.put("both/run", "")
	d.put("/tmp/note", "a")
	if got := d.sh(`stat -c %u:%a both both/run /tmp/note; cat /tmp/note; rm -r both/日*; chmod 750 both/run; mkfifo both/$'\xff'`); got != "1000:755\n1000:644\n1000:644\na" {
		d.Errorf("a program sees %q", got)
	}
	if info := d.put("both/run", "b"); info.Mode != 0o750 {
		d.Errorf("a replaced file has the mode %o", info.Mode)
	}
	err := errors.Join(errorOf(d.Files().Mkdir(d.Context(), "both/a/b")), errorOf(d.Files().Mkdir(d.Context(), "both/a")),
		errorOf(d.Files().Move(d.Context(), "both/run", "both/a.b/run")), errorOf(d.Files().Stat(d.Context(), "/tmp")))
	if err != nil {
		d.Fatal(err)
	}
	d.lists("both", 1, "both/a:folder both/a.b:folder both/\uFFFD:other")
	d.lists("both", 2, "both/a:folder both/a.b:folder both/a.b/run:file both/a/b:folder both/\uFFFD:other")
	d.lists("/tmp", 1, "/tmp/note:file")
	if err := d.Files().Remove(d.Context(), "both"); err != nil {
		d.Fatal(err)
	}
	d.lists(".", 9, "")
}

// readerFunc lets a test act in the middle of an upload.
type readerFunc func([]byte) (int, error)

func (f readerFunc) Read(p []byte) (int, error) { return f(p) }

func (d desk) breakUploads() {
	d.put("old", "old")
	start := func() io.Reader { return bytes.NewReader(make([]byte, 3<<20)) }
	for _, path := range []string{"old", "new/file"} {
		write := func(content io.Reader, size int64) error {
			return errorOf(d.Files().Write(d.Context(), path, content, size))
		}
		if err := write(io.MultiReader(start(), iotest.ErrReader(io.ErrUnexpectedEOF)), -1); !errors.Is(err, io.ErrUnexpectedEOF) {
			d.Errorf("a reader that fails gave %v", err)
		}
		d.refused(write(start(), 3<<20+1), api.CodeInvalidRequest, "ended after")
		d.refused(write(start(), 3<<20-1), api.CodeInvalidRequest, "longer than")
		d.refused(write(iotest.ErrReader(errors.New("read too soon")), 9<<20), api.CodeWorkspaceFull, "limits.workspace_mb")
		d.refused(write(rand.NewChaCha8([32]byte{}), -1), api.CodeWorkspaceFull, "limits.workspace_mb")
	}
	ctx, cancel := context.WithCancel(d.Context())
	defer cancel()
	_, err := d.Files().Write(ctx, "old", io.MultiReader(io.LimitReader(start(), 1<<20), readerFunc(func(p []byte) (int, error) {
		if ctx.Err() == nil {
			if got := d.sh("find /workspace/ /mnt/data/ -mindepth 1; cat old"); got != "/workspace/old\n/mnt/data/old\nold" {
				d.Errorf("during an upload a program sees %q", got)
			}
		}
		cancel()
		return 1, nil
	})), -1)
	if !errors.Is(err, context.Canceled) {
		d.Errorf("a cancelled upload gave %v", err)
	}
	d.holds("old", "old")
	d.lists(".", 9, "old:file")
	// All the room comes back.
	d.sh(`rm old; until [ "$(df --output=used . | tail -1)" -eq 0 ]; do sleep 0.01; done`)
}

func (d desk) followLinks() {
	d.sh(`mkdir -p in/deep; echo -n x >in/x; cd in/deep; ln -s ../x up; ln -s /workspace/in/x whole; ln -s /mnt/data/in alias
ln -s ../../../workspace/in/./deep/../x round; ln -s /workspace top; ln -s ../made dangling; cd /workspace`)
	for _, path := range []string{"up", "whole", "alias/x", "round", "top/in/deep/up"} {
		d.holds("in/deep/"+path, "x")
	}
	d.put("in/deep/dangling", "y")
	d.holds("in/made", "y")
	if info, err := d.Files().Stat(d.Context(), "in/deep/alias"); err != nil || info.Type != api.TypeFolder || info.Target != "/mnt/data/in" {
		d.Errorf("got %+v, %v", info, err)
	}
	if err := d.Files().Remove(d.Context(), "in/deep/alias"); err != nil {
		d.Fatal(err)
	}
	d.lists("in/deep/top/in", 1, "in/deep/top/in/deep:folder in/deep/top/in/made:file in/deep/top/in/x:file")
}

func (d desk) refuseBadInput() {
	d.Print(d.T, api.RunRequest{Language: api.Bash, Files: []api.InputFile{{Path: "given/data", Content: "kept", ReadOnly: true}}, Code: `
mkdir bad; cd bad; ln -s /etc/passwd out; ln -s ../.. above; ln -s /dev/zero zero; ln -s /workspace/../etc sly; ln -s /workspacex near
ln -s loop loop; mkfifo pipe; truncate -s 1T giant; echo >file; cd ..; ! rm -f given/data && ! mv given other`})
	files, ctx := d.Files(), d.Context()
	for path, words := range map[string]string{
		"../etc/passwd": `".."`, "a/../b": `".."`, "/etc/passwd": "relative", "a//b": "relative", "": "relative", "a\x00": "NUL", "\xff": "UTF-8",
		"bad/out": "leads out", "bad/above/etc/passwd": "leads out", "bad/zero": "leads out", "bad/sly/passwd": "leads out", "bad/near": "leads out",
		"bad/loop": "too many links", "bad/pipe": "a pipe", "bad/pipe/x": "a folder is needed", "bad/file/x": "a folder is needed",
		"bad": "is a folder", ".": "is a folder", strings.Repeat("é", 128): "too long", strings.Repeat("a/", 2048) + "a": "too long",
	} {
		d.refused(errorOf(d.get(path)), api.CodeInvalidRequest, words)
		d.refused(errorOf(files.Write(ctx, path, strings.NewReader("x"), 1)), api.CodeInvalidRequest, words)
	}
	d.refused(errorOf(d.get("bad/giant")), api.CodeTooLarge, "sparse")
	d.refused(errorOf(d.get("bad/none")), api.CodeNotFound, `"bad/none"`)
	d.refused(files.Remove(ctx, "bad/none/x"), api.CodeNotFound, "doesn't exist")
	d.refused(files.Remove(ctx, "."), api.CodeInvalidRequest, "top folder")
	d.refused(files.Remove(ctx, "bad/above/tmp/note"), api.CodeInvalidRequest, "leads out")
	d.refused(errorOf(files.List(ctx, "bad/above", 1)), api.CodeInvalidRequest, "leads out")
	d.refused(errorOf(files.List(ctx, "bad/pipe", 1)), api.CodeInvalidRequest, "a folder is needed")
	d.refused(errorOf(files.Mkdir(ctx, "bad/file")), api.CodeInvalidRequest, "a folder is needed")
	d.refused(errorOf(files.Move(ctx, "bad", "bad/x")), api.CodeInvalidRequest, "into itself")
	d.refused(errorOf(files.Move(ctx, "bad/file", "/tmp/x")), api.CodeInvalidRequest, "between")
	for _, err := range []error{
		errorOf(files.Write(ctx, "given/data", strings.NewReader(""), 0)), files.Remove(ctx, "given/data"), files.Remove(ctx, "given"),
		errorOf(files.Move(ctx, "given", "other")), errorOf(files.Move(ctx, "bad/file", "given/data")),
	} {
		d.refused(err, api.CodeInvalidRequest, "read_only")
	}
	d.holds("given/data", "kept")
	d.put("given/more", "x")
	d.sh("rm -r bad given/more")
}

func (d desk) raceTheAgent() {
	d.sh(`mkdir -p race/real /dev/shm/outside; echo -n inside >race/real/f; echo -n outside >/dev/shm/outside/f; ln -s /dev/shm/outside race/link`)
	racer := d.start(tiers.Command{Dir: "race", Argv: []string{"python3", "-c", `import os
while True:
    for name in 'real', 'link':
        try: os.rename(name, 'x'); os.rename('x', name)
        except OSError: pass
    open('/dev/shm/racing', 'w').close()`}})
	d.sh("until [ -e /dev/shm/racing ]; do sleep 0.01; done")
	for range 150 {
		if got, _ := d.get("race/x/f"); got == "outside" {
			d.Fatal("a file outside was read")
		}
	}
	for range 150 {
		_ = d.Files().Remove(d.Context(), "race/x/f")
	}
	d.stop(racer)
	if got := d.sh("cat /dev/shm/outside/*; rm -r race"); got != "outside" {
		d.Errorf("the folder outside holds %q", got)
	}
}

func (d desk) harvestCells() {
	gives := func(code, want string, changed bool) {
		d.Helper()
		reply, outcome, err := d.Try(d.Context(), shell(code))
		if err != nil || reply.Status != api.StatusOK {
			d.Fatalf("%s gave %+v, %v", code, reply, err)
		}
		var got []string
		for _, f := range reply.Files {
			got = append(got, f.Path+"="+f.Content)
		}
		for _, f := range reply.FilesSkipped {
			got = append(got, "!"+f.Path)
		}
		if fmt.Sprint(got) != "["+want+"]" || outcome.Changed != changed {
			d.Errorf("%s gave %v and changed=%v, not %s and %v", code, got, outcome.Changed, want, changed)
		}
	}
	d.put("h/up/load", "1")
	gives("cat h/up/load", "", false)
	gives("mkdir -p h/a/b; printf 1 >h/a/b/c; printf 2 >h/a.txt", "h/a.txt=2 h/a/b/c=1", true)
	gives("mkdir h/__pycache__; echo >h/__pycache__/x; echo >/tmp/x; echo >h/brief; rm h/brief", "", false)
	gives("printf 3 >h/a/b/c; printf 4 >h/up/load", "h/a/b/c=3 h/up/load=4", true)
	gives("cp -p h/a.txt /tmp/time; printf 5 >h/a.txt; touch -r /tmp/time h/a.txt", "h/a.txt=5", true)
	gives("chmod 600 h/a.txt", "", true)
	gives("mv h/a h/z", "h/z/b/c=3", true)
	gives("printf 6 >>/mnt/data/h/z/b/c", "h/z/b/c=36", true)
	gives("cp h/a.txt h/z/b/c", "h/z/b/c=5", true)
	if _, err := d.Files().Move(d.Context(), "h/z", "h/new/y"); err != nil {
		d.Fatal(err)
	} else if err := d.Files().Remove(d.Context(), "h/up"); err != nil {
		d.Fatal(err)
	}
	gives(":", "", false)
	gives("printf 7 >h/new/y/b/d", "h/new/y/b/d=7", true)
	gives("truncate -s 1T h/giant; mkfifo h/pipe", "!h/giant !h/pipe", true)
	gives(":", "", false)
	gives("mkdir h/empty", "", true)
	gives("rm h/new/y/b/d", "", true)
}
