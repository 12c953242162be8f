package main

import (
	"bytes"
	"context"
	"debug/elf"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
)

// binary finds a program, and refuses a script: a version manager's shim would make the baseline many times slower.
func binary(name string) (string, error) {
	path, err := exec.LookPath(name)
	if err != nil {
		return "", err
	}
	f, err := elf.Open(path)
	if err != nil {
		return "", fmt.Errorf("%s is a script or a shim, not the program itself", path)
	}
	_ = f.Close()
	return filepath.Abs(path)
}

func version(program, arg string) string {
	out, _ := exec.Command(program, arg).Output()
	return string(bytes.TrimSpace(out))
}

func (b *bench) describeHost() {
	load, _ := os.ReadFile("/proc/loadavg")
	kernel, _ := os.ReadFile("/proc/sys/kernel/osrelease")
	b.report.note("%s", version(b.rung, "version"))
	b.chart.hardware = fmt.Sprintf("%d cores of %s, %d GiB, Linux %s",
		runtime.NumCPU(), procField("/proc/cpuinfo", "model name"), (inBytes(procField("/proc/meminfo", "MemTotal"))+1<<29)>>30, bytes.TrimSpace(kernel))
	b.report.note("%s; load average %.4s at the start", b.chart.hardware, load)
	b.report.note("The bare process is %s -I -c (%s). The load generator shares the cores.", b.python, version(b.python, "--version"))
	if b.quick {
		b.report.note("-quick: too few samples to quote")
	}
}

// bare runs a new variant of print(1+1) as a process.
func (b *bench) bare(ctx context.Context) error { return b.barePython(ctx).summing() }

func expect(cmd *exec.Cmd, stdout string) error {
	out, err := cmd.CombinedOutput()
	if err != nil || string(out) != stdout {
		return fmt.Errorf("%s should print %q, and gave %.2000q (%v)", filepath.Base(cmd.Path), stdout, out, cmd.ProcessState)
	}
	return nil
}

// procField finds "name: value" in a file of /proc. One that has gone gives "".
func procField(path, name string) string {
	text, _ := os.ReadFile(path)
	return field(text, name)
}

func field(text []byte, name string) string {
	for line := range strings.Lines(string(text)) {
		if key, value, _ := strings.Cut(line, ":"); strings.TrimSpace(key) == name {
			return strings.TrimSpace(value)
		}
	}
	return ""
}

func inBytes(value string) int64 {
	kB, _ := strconv.ParseInt(strings.TrimSuffix(value, " kB"), 10, 64)
	return kB << 10
}

// family maps each process to its children, at one moment.
type family map[int][]int

func processes() family {
	all := family{}
	entries, _ := os.ReadDir("/proc")
	for _, entry := range entries {
		if pid, err := strconv.Atoi(entry.Name()); err == nil {
			parent, _ := strconv.Atoi(procField(fmt.Sprintf("/proc/%d/status", pid), "PPid"))
			all[parent] = append(all[parent], pid)
		}
	}
	return all
}

// pss is the proportional memory of a process and all below it.
func (f family) pss(pid int) (int64, error) {
	text, err := os.ReadFile(fmt.Sprintf("/proc/%d/smaps_rollup", pid))
	if os.IsPermission(err) {
		return 0, skipped("the memory of confined processes can only be read by root: " + err.Error())
	}
	total := inBytes(field(text, "Pss"))
	for _, child := range f[pid] {
		below, err := f.pss(child)
		if err != nil {
			return 0, err
		}
		total += below
	}
	return total, nil
}
