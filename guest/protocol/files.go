package protocol

import (
	"encoding/binary"
	"fmt"
	"slices"
	"strings"

	"github.com/rung/rung/api"
	"github.com/rung/rung/tiers"
)

const (
	// MaxListed bounds the entries in one listing of a folder.
	MaxListed = 10_000
	// MaxListingBytes bounds the encoded entries of a listing or a survey.
	MaxListingBytes = 32 << 20
	// MaxNameBytes is Linux's bound on one element of a path.
	MaxNameBytes = 255
	// Tmp is the one folder outside the workspace that a FileRequest can name.
	Tmp = "/tmp"
)

// FileOp is a method of tiers.Files or tiers.Archive.
type FileOp string

// The operations, with their answers. Each answer closes with ParcelEnd or ParcelFailed.
const (
	// FileStat, FileMkdir and FileMove give an entry.
	FileStat   FileOp = "stat"
	FileMkdir  FileOp = "mkdir"
	FileMove   FileOp = "move"
	FileRemove FileOp = "remove"
	// FileList and FileSurvey give entries. Their ParcelEnd has a byte if some are left out.
	FileList   FileOp = "list"
	FileSurvey FileOp = "survey"
	// FileOpen gives an entry and its content.
	FileOpen FileOp = "open"
	// FileWrite gives a first ParcelEnd if the file may fit, then takes its content, and gives an entry.
	FileWrite FileOp = "write"
	// FilePack takes paths up to a ParcelEnd, and gives entries, each with its content.
	FilePack FileOp = "pack"
	// FileUnpack takes entries up to a ParcelEnd, each file with its content, and gives the paths that failed.
	FileUnpack FileOp = "unpack"
)

// FileRequest opens a stream of ServiceFiles.
type FileRequest struct {
	Op       FileOp
	Path, To string
	Depth    int
	Size     int64
}

var fileTypes = []api.FileType{api.TypeFile, api.TypeFolder, api.TypeLink, api.TypeOther}

// entryHeader holds the type, Guarded, the mode, the size, the time and the version.
const entryHeader = 1 + 1 + 2 + 8 + 8 + 8

// AppendEntry encodes e. JSON would be slow for a large workspace, and would spoil names that aren't UTF-8.
func AppendEntry(p []byte, e tiers.Entry) []byte {
	var guarded byte
	if e.Guarded {
		guarded = 1
	}
	p = binary.BigEndian.AppendUint16(append(p, byte(slices.Index(fileTypes, e.Type)), guarded), uint16(e.Mode))
	for _, n := range [...]uint64{uint64(e.Size), uint64(e.Modified), e.Version} {
		p = binary.BigEndian.AppendUint64(p, n)
	}
	return append(append(append(p, e.Path...), 0), e.Target...)
}

// ParseEntry decodes an entry, and checks all but where its path leads.
func ParseEntry(p []byte) (tiers.Entry, error) {
	if len(p) < entryHeader || int(p[0]) >= len(fileTypes) {
		return tiers.Entry{}, fmt.Errorf("%w: an entry is unreadable", ErrMalformed)
	}
	e := tiers.Entry{
		Type: fileTypes[p[0]], Guarded: p[1] == 1, Mode: uint32(binary.BigEndian.Uint16(p[2:])) & 0o777,
		Size: int64(binary.BigEndian.Uint64(p[4:])), Modified: int64(binary.BigEndian.Uint64(p[12:])), Version: binary.BigEndian.Uint64(p[20:]),
	}
	e.Path, e.Target, _ = strings.Cut(string(p[entryHeader:]), "\x00")
	if e.Size < 0 || max(len(e.Path), len(e.Target)) > tiers.MaxPathBytes || strings.ContainsRune(e.Target, 0) {
		return tiers.Entry{}, fmt.Errorf("%w: an entry is out of bounds", ErrMalformed)
	}
	return e, nil
}

// Below says whether a path is relative and clean, and isn't ".". Unlike fs.ValidPath it takes any bytes.
func Below(path string) bool {
	for name := range strings.SplitSeq(path, "/") {
		if name == "" || name == "." || name == ".." {
			return false
		}
	}
	return true
}
