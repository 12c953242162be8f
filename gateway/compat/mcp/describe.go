package mcp

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/rung/rung/api"
	"github.com/rung/rung/gateway/compat"
	"github.com/rung/rung/image"
	"github.com/rung/rung/tenants"
)

// descriptions tell a model what this key's sandbox is like. Some clients cut
// one at 2 KiB, so lists are bounded, and the longest come last.
func (v *visit) descriptions() map[string]string {
	caller := compat.Caller(v.r)
	defaults := caller.Key.Defaults
	languages, software := v.installed(cmp.Or(defaults.Image, api.DefaultImage))
	terms := limitsOf(caller) + " " + networkOf(defaults) + sentence(" Also installed", defaults.Packages, 200)
	state := "Variables, imports and files are kept from call to call"
	if v.conversation == "" {
		state += ", if you pass the sandbox handle that the first result gives"
	}
	return map[string]string{
		"run_code": "Run code in an isolated sandbox, as in a notebook's cell. " + state + ". " +
			"Gives what is printed, the value of the last expression, and charts or saved pictures as images. The working directory is /workspace. " +
			terms + languages + sentence(" Python packages", software.Python, 600),
		"run_command": "Run a bash command in the same sandbox as run_code, as an ordinary user with no terminal. " +
			"The directory, shell variables and background jobs (&) are kept from call to call. " +
			terms + sentence(" Installed besides the basics", software.Tools, 600),
		"read_file": fmt.Sprintf("Read a file in the sandbox. Text comes %d KiB at a time, and a PNG, JPEG or GIF as an image.", pageBytes>>10),
		"write_file": fmt.Sprintf("Write a file in the sandbox, replacing any that is there and making its folders. The workspace holds %d MiB.",
			caller.Limits(api.Limits{}).WorkspaceMB),
		"list_files": "List a folder in the sandbox, with the size of each file.",
		"reset_sandbox": fmt.Sprintf("Start afresh: discard the sandbox with all its variables, files and processes. That also happens after at most %.0f hours unused.",
			idleLifetime.Hours()),
	}
}

// installed reads an image's record. This node may not have the image yet, and then says less.
func (v *visit) installed(name string) (languages string, software image.Software) {
	if name == api.DefaultImage {
		software = image.DefaultSoftware()
	}
	if v.Images == nil {
		return "", software
	}
	img, err := v.Images.Describe(name)
	if err != nil {
		names, _ := v.Images.Languages(name)
		return sentence(" Languages", names, 300), software
	}
	names := img.Runs()
	for i, language := range names {
		if runtime := img.Runtimes[language]; runtime != "" {
			names[i] += " (" + runtime + ")"
		}
	}
	if name != api.DefaultImage {
		software = img.Software
	}
	return sentence(" Languages", names, 300), software
}

func limitsOf(caller *tenants.Caller) string {
	l := caller.Limits(api.Limits{})
	return fmt.Sprintf("Limits: %g s a call (timeout_seconds, up to %g), %d MiB of memory, %g CPU, %d MiB of files. Long output is cut to its start and end.",
		l.Timeout().Seconds(), caller.Ceilings().Timeout().Seconds(), l.MemoryMB, l.CPUs, l.WorkspaceMB)
}

func networkOf(defaults api.Defaults) string {
	if defaults.Network == nil || len(defaults.Network.Allow) == 0 {
		return "There is no network, so nothing can be downloaded or installed."
	}
	return sentence("The network reaches only these hosts, through the proxy in HTTPS_PROXY", defaults.Network.Allow, 300) +
		sentence(" Environment variables that work as credentials in HTTPS requests to their own hosts", defaults.Secrets, 100)
}

// sentence lists as many items as fit in limit bytes, and counts the rest. With no items it is empty.
func sentence(lead string, items []string, limit int) string {
	if len(items) == 0 {
		return ""
	}
	for i, item := range items {
		if limit -= len(item) + len(", "); limit < 0 {
			items = append(items[:i:i], fmt.Sprintf("and %d more", len(items)-i))
			break
		}
	}
	return lead + ": " + strings.Join(items, ", ") + "."
}
