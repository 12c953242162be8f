package vmm

import (
	"bytes"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

func TestSparseCopiesAreEqualAndSmall(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, size := range []int{0, 1, 4096, 4097, 1 << 20, 3<<20 + 5} {
		for _, marks := range []int{0, 1, 20} {
			data := make([]byte, size)
			for range min(marks, size) {
				data[random.IntN(size)], data[size-1] = 1, 1
			}
			dir := t.TempDir()
			from, to := filepath.Join(dir, "from"), filepath.Join(dir, "to")
			if err := os.WriteFile(from, data, 0o600); err != nil {
				t.Fatal(err)
			}
			source, err := os.Open(from)
			if err != nil {
				t.Fatal(err)
			}
			err = SaveSparse(to, source)
			source.Close()
			got, _ := os.ReadFile(to)
			var stat syscall.Stat_t
			_ = syscall.Stat(to, &stat)
			if err != nil || !bytes.Equal(got, data) || stat.Blocks*512 > int64(marks+8)*4096 {
				t.Errorf("%d bytes with %d marks: %d bytes in %d blocks, %v", size, marks, len(got), stat.Blocks, err)
			}
		}
	}
}

func TestAReportIsBoundedAndQuoted(t *testing.T) {
	t.Setenv("SECRET", "kept")
	cleaned := false
	script := `printf '%0900000d\033[2J\npanic' 0; echo "oops$SECRET" >&2; exit 3`
	p, err := Start(exec.Command("/bin/sh", "-c", script), func() { cleaned = true })
	if err != nil {
		t.Fatal(err)
	}
	<-p.Done()
	report := p.Report()
	for _, want := range []string{"exit status 3", `"oops"`, `\x1b[2J\npanic"`} {
		if !strings.Contains(report, want) {
			t.Errorf("no %s in %s", want, report)
		}
	}
	if len(report) > 5000 || !cleaned {
		t.Errorf("%d bytes; cleaned up: %v", len(report), cleaned)
	}
}
