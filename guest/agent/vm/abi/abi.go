// Package abi is what a host and the init of its VMs agree on.
package abi

// What the initrd holds.
const (
	InitPath   = "init"
	ModulesDir = "modules"
)

// ChannelVariable is set on the kernel's command line, to Serial or Vsock.
const ChannelVariable = "RUNG_CHANNEL"

// The channels.
const (
	// Serial is port 1 of a virtio-serial device, which the host never disconnects.
	Serial = "serial"
	// Vsock is a listener on VsockPort, which outlives a snapshot as connections don't.
	Vsock = "vsock"
)

// VsockPort is where the agent listens.
const VsockPort = 1024
