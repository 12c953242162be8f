// Command command is a caller's own module, for the tests to build for WASI.
package main

import (
	"fmt"
	"io"
	"os"
	"time"
)

func main() {
	fmt.Println(os.Args[1])
	switch os.Args[1] {
	case "io":
		in, _ := io.ReadAll(os.Stdin)
		file, _ := os.ReadFile("d/in.txt")
		entries, _ := os.ReadDir("d")
		_, hostErr := os.ReadFile("/etc/passwd")
		time.Sleep(time.Millisecond)
		fmt.Println(string(in), string(file), len(entries), os.Getenv("A"), hostErr != nil)
		_ = os.WriteFile("out.txt", file, 0o600)
		os.Exit(3)
	case "spin":
		for n := 0; n >= 0; n ^= 1 {
			continue
		}
	case "hog":
		for kept := [][]byte{}; len(kept) >= 0; {
			kept = append(kept, make([]byte, 8<<20))
		}
	}
}
