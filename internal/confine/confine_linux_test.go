package confine

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"testing"

	"golang.org/x/sys/unix"
)

func TestMain(m *testing.M) {
	if os.Args[0] != "confined" {
		os.Exit(m.Run())
	}
	if err := Apply(false); err != nil {
		fmt.Print(err)
	}
	failure := func(_ any, err error) error { return err }
	for name, err := range map[string]error{
		"open":   failure(unix.Open(os.Args[1], unix.O_RDONLY, 0)),
		"socket": failure(unix.Socket(unix.AF_INET, unix.SOCK_STREAM, 0)),
		"exec":   unix.Exec("/bin/true", nil, nil),
		"signal": unix.Kill(os.Getpid(), 0),
		"code":   failure(unix.Mmap(-1, 0, 4096, unix.PROT_READ|unix.PROT_EXEC, unix.MAP_ANON|unix.MAP_PRIVATE)),
	} {
		if !errors.Is(err, unix.EPERM) {
			fmt.Printf("%s gave %v; ", name, err)
		}
	}
	// Go itself must still work: new threads, and the collector.
	started := make(chan []byte)
	for range 8 {
		go func() {
			runtime.LockOSThread()
			started <- make([]byte, 8<<20)
			select {}
		}()
		<-started
	}
	runtime.GC()
	fmt.Print("confined")
	os.Exit(0)
}

func TestAConfinedProcessReachesNothing(t *testing.T) {
	cmd := exec.Command("/proc/self/exe", t.TempDir())
	cmd.Args[0] = "confined"
	if out, err := cmd.CombinedOutput(); err != nil || string(out) != "confined" {
		t.Errorf("got %q, %v", out, err)
	}
}
