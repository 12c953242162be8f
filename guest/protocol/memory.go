package protocol

// Memory is ServiceMemory's answer, as big-endian counts of KiB.
type Memory struct {
	// ProgramsKiB is what processes hold privately, and FilesKiB is files and shared memory.
	ProgramsKiB, FilesKiB uint32
}
