package image_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/rung/rung/api"
	"github.com/rung/rung/gvisor"
	"github.com/rung/rung/gvisor/gvisortest"
	"github.com/rung/rung/image"
	tt "github.com/rung/rung/image/internal/tartest"
	"github.com/rung/rung/tiers/tiertest"
	"github.com/rung/rung/warmpool/linuxtier/linuxtiertest"
)

func TestImagesOnGVisor(t *testing.T) {
	options := gvisortest.Options(t)
	options.MemoryBudgetMB = -1 // No pools.
	tier := linuxtiertest.Ready(t, gvisor.New(options))

	t.Run("the default image has what it promises", func(t *testing.T) {
		reply := tiertest.Run(t, tier, api.RunRequest{Code: string(must(os.ReadFile("testdata/survey.py")))})
		want := "US/Eastern /home/sandbox 127.0.0.1\n" + must(options.Images.Get(image.Default)).Runtimes[api.Python] + "\n"
		if reply.Stdout != want || reply.Stderr != "" {
			t.Errorf("got %q and %q; want %q", reply.Stdout, reply.Stderr, want)
		}
	})

	t.Run("a plain python draws CJK text with the baked fonts", func(t *testing.T) {
		reply := tiertest.Run(t, tier, api.RunRequest{Language: api.Bash, Code: `python -c "
import matplotlib.pyplot as plt
plt.style.use('default')
plt.title('売上げ 销售 매출')
plt.savefig('/tmp/chart.png')" && find ~ /tmp -type f`})
		if reply.Stdout != "/tmp/chart.png\n" || reply.Stderr != "" {
			t.Errorf("got %q and %q", reply.Stdout, reply.Stderr)
		}
	})

	t.Run("an added image compiles C", func(t *testing.T) {
		source := asLayout(t, indexOf(ociImage(runtime.GOARCH, []string{"FROM_IMAGE=yes"}, hostCompiler(t))))
		add(t, options.Images, "cc", source, map[string]image.Language{
			"c": {File: "main.c", Compile: []string{"gcc", "-fno-use-linker-plugin", "-o", "main", "main.c"}, Run: []string{"./main"}},
		})
		request := api.RunRequest{Image: "cc", Language: "C", Code: string(must(os.ReadFile("testdata/sum.c"))), Stdin: "20 22", Args: []string{"sum"}}
		if reply := tiertest.Run(t, tier, request); reply.Stdout != "sum 42 yes 1000\n" || reply.ExitCode != 3 {
			t.Errorf("got %+v", reply)
		}
		request.Code = "int main(void) { return undeclared; }"
		if reply := tiertest.Run(t, tier, request); reply.Status != api.StatusError || !strings.Contains(reply.Stderr, "main.c:1:") {
			t.Errorf("a faulty program gave %+v", reply)
		}
	})
}

// hostCompiler is a layer with as much of this machine's gcc as sum.c needs.
func hostCompiler(t *testing.T) layer {
	output := func(command string, args ...string) string {
		out, err := exec.CommandContext(t.Context(), command, args...).CombinedOutput()
		if err != nil {
			tiertest.Missing(t, fmt.Errorf("this needs gcc and libc6-dev: %s: %w: %s", command, err, out))
		}
		return string(out)
	}
	dir := t.TempDir()
	used := output("gcc", "-fno-use-linker-plugin", "-MD", "-MF", dir+"/headers", "-Wl,--dependency-file="+dir+"/objects", "-o", dir+"/sum", "testdata/sum.c")
	used += string(must(os.ReadFile(dir+"/headers"))) + string(must(os.ReadFile(dir+"/objects")))
	for _, tool := range []string{"gcc", "cc1", "collect2", "as", "ld"} {
		path := must(exec.LookPath(strings.TrimSpace(output("gcc", "-print-prog-name="+tool))))
		used += " " + path + " " + output("ldd", path)
	}
	paths := regexp.MustCompile(`/(usr|lib|bin)[^\s:]*`).FindAllString(used, -1)
	for i := range paths {
		paths[i] = filepath.Clean(paths[i])
	}
	slices.Sort(paths)
	var files layer
	for _, path := range slices.Compact(paths) {
		if data, err := os.ReadFile(path); err == nil {
			files = append(files, tt.Program(path, string(data)))
		}
	}
	return files
}
