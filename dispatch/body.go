package dispatch

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"github.com/rung/rung/api"
	"github.com/rung/rung/tenants"
	"github.com/rung/rung/tiers"
)

const (
	maxCodeBytes   = 1 << 20
	maxModuleBytes = 32 << 20
	maxLabelBytes  = 256
	// maxWords bounds args, and env.
	maxWords = 4096
	// Linux passes a new program no longer a string than maxWordBytes, and
	// not much more than maxWordsBytes of arguments and environment together.
	maxWordBytes  = 128<<10 - 1
	maxWordsBytes = 1 << 20

	byteOrderMark = "\uFEFF"
	moduleMagic   = "\x00asm"
)

// check validates the fields that the key's defaults have no part in deciding.
func check(body *api.RunRequest, ceilings api.Limits) error {
	switch {
	case body.Code == "":
		return invalid("code", "is missing or empty; send the program's source")
	case body.Context != "" && body.Session == "":
		return invalid("context", "names one of a session's interpreters; send session too, or leave it out")
	}
	return checkOptions(body, ceilings)
}

// checkOptions validates what a run has in common with a new session.
func checkOptions(body *api.RunRequest, ceilings api.Limits) error {
	options := api.Defaults{Network: body.Network, Secrets: body.Secrets, Packages: body.Packages, Image: body.Image, Limits: body.Limits}
	return cmp.Or(
		checkLabel("user", body.User), tenants.CheckRisk("risk.", body.Risk), tenants.CheckOptions("", options, ceilings),
		checkSealed(body.SealedSecrets), checkWords(body.Args, body.Env),
	)
}

func checkLabel(field, value string) error {
	if len(value) > maxLabelBytes {
		return invalid(field, "is %d bytes; use at most %d", len(value), maxLabelBytes)
	}
	return nil
}

func checkWords(args []string, env map[string]string) error {
	if len(args) > maxWords {
		return invalid("args", "has %d entries; send at most %d", len(args), maxWords)
	}
	if len(env) > maxWords {
		return invalid("env", "has %d entries; send at most %d", len(env), maxWords)
	}
	total := 0
	for i, arg := range args {
		if problem := wordProblem(arg, len(arg)); problem != "" {
			return invalid(fmt.Sprintf("args[%d]", i), "%s", problem)
		}
		total += len(arg)
	}
	for name, value := range env {
		if !isVariableName(name) {
			return invalid("env", "%.80q isn't a variable's name; use letters, digits and underscores, and don't start with a digit", name)
		}
		size := len(name) + len("=") + len(value)
		if problem := wordProblem(value, size); problem != "" {
			return invalid(fmt.Sprintf("env.%.80s", name), "%s", problem)
		}
		total += size
	}
	if total > maxWordsBytes {
		return invalid("args and env", "hold %d bytes together, and may hold %d; send large data as stdin or a file", total, maxWordsBytes)
	}
	return nil
}

func wordProblem(value string, size int) string {
	switch {
	case size > maxWordBytes:
		return fmt.Sprintf("is %d bytes, and may be %d; send large data as stdin or a file", size, maxWordBytes)
	case strings.ContainsRune(value, 0):
		return "holds a NUL, which can't be passed to a program; send binary data as a file"
	}
	return ""
}

func isVariableName(name string) bool {
	for i, c := range name {
		if c != '_' && (c|0x20 < 'a' || c|0x20 > 'z') && (i == 0 || c < '0' || c > '9') {
			return false
		}
	}
	return name != ""
}

// withDefaults fills in what body omits. An empty list is no omission, so a request can turn a default off.
func withDefaults(body api.RunRequest, caller *tenants.Caller) api.RunRequest {
	body.Language = api.CanonicalLanguage(body.Language)
	body.Code = strings.TrimPrefix(body.Code, byteOrderMark)
	body.Limits = caller.Limits(body.Limits)
	// A module has no use for the others, and they would leave it no rung.
	if defaults := &caller.Key.Defaults; body.Language != api.WASIModule {
		body.Image, body.Network = cmp.Or(body.Image, defaults.Image), cmp.Or(body.Network, defaults.Network)
		if body.Secrets == nil {
			body.Secrets = defaults.Secrets
		}
		if body.Packages == nil {
			body.Packages = defaults.Packages
		}
	}
	body.Image = cmp.Or(body.Image, api.DefaultImage)
	return body
}

// defaultLanguages are those that the default image always has.
var defaultLanguages = []string{api.Python, api.JavaScript, api.TypeScript, api.Bash}

func defaultImageOnly(image string) ([]string, error) {
	if image != api.DefaultImage {
		return nil, fs.ErrNotExist
	}
	return defaultLanguages, nil
}

func (d *Dispatcher) checkLanguage(language, image string) error {
	if image == api.DefaultImage && (language == api.WASIModule || slices.Contains(defaultLanguages, language)) {
		return nil
	}
	known, err := d.languagesOf(image)
	if err == nil && language != api.WASIModule && !slices.Contains(known, language) {
		return invalid("language", "the image %q has no language %.80q; use one of %q, or wasm for a WASI module", image, language, known)
	}
	return err
}

// Languages lists those of the image that a caller gets when it names none.
func (d *Dispatcher) Languages(caller *tenants.Caller) ([]string, error) {
	known, err := d.languagesOf(cmp.Or(caller.Key.Defaults.Image, api.DefaultImage))
	return slices.Clone(known), err
}

func (d *Dispatcher) languagesOf(image string) ([]string, error) {
	if theirs := d.ladder.cluster.PeerImage(image); theirs != nil {
		return theirs.Runs(), nil
	}
	switch known, err := d.languages(image); {
	case errors.Is(err, fs.ErrNotExist) || api.CodeOf(err) == api.CodeNotFound || api.CodeOf(err) == api.CodeInvalidRequest:
		return nil, invalid("image", "there is no image %q; use one that `rung image list` shows, or add it with `rung image add`", image)
	case err != nil:
		return nil, fmt.Errorf("read the languages of the image %s: %w", image, err)
	default:
		return known, nil
	}
}

// programOf decodes a body that has its defaults.
func programOf(body *api.RunRequest) (*tiers.Program, error) {
	code, err := codeOf(body)
	if err != nil {
		return nil, err
	}
	files, err := filesOf(body.Files, body.Limits.WorkspaceMB)
	if err != nil {
		return nil, err
	}
	return &tiers.Program{Language: body.Language, Code: code, Stdin: []byte(body.Stdin), Args: body.Args, Env: body.Env, Files: files}, nil
}

func codeOf(body *api.RunRequest) ([]byte, error) {
	if body.Language != api.WASIModule {
		if len(body.Code) > maxCodeBytes {
			return nil, api.Errorf(api.CodeTooLarge, "code: is %d bytes, and may be %d MiB; send data as stdin or files", len(body.Code), maxCodeBytes>>20)
		}
		return []byte(body.Code), nil
	}
	module, err := decodeBase64(body.Code)
	switch {
	case err != nil:
		return nil, invalid("code", "%v; for the language wasm, send the module's bytes in base64", err)
	case len(module) > maxModuleBytes:
		return nil, api.Errorf(api.CodeTooLarge, "code: the module is %d bytes, and may be %d MiB; strip or shrink it", len(module), maxModuleBytes>>20)
	case !bytes.HasPrefix(module, []byte(moduleMagic)):
		return nil, invalid("code", "isn't a WebAssembly module; send a compiled WASI command (.wasm) in base64")
	}
	return module, nil
}

func invalid(field, format string, args ...any) error {
	return api.Errorf(api.CodeInvalidRequest, "%s: %s", field, fmt.Sprintf(format, args...))
}
