package firecracker

import (
	"context"
	"net"
	"net/http"
	"strings"

	"github.com/firecracker-microvm/firecracker-go-sdk/client/models"
	"github.com/firecracker-microvm/firecracker-go-sdk/client/operations"
	"github.com/go-openapi/runtime"
	transport "github.com/go-openapi/runtime/client"
	"github.com/go-openapi/strfmt"

	"github.com/rung/rung/guest/agent/vm/abi"
	"github.com/rung/rung/microvm/vmm"
)

// kernelArgs replace Firecracker's own, which forbid modules.
var kernelArgs = []string{"reboot=k", "i8042.noaux", "i8042.nomux", "i8042.dumbkbd", "i8042.nopnp", abi.ChannelVariable + "=" + abi.Vsock}

// guestCID is the same in every VM, since each has a vsock of its own.
const guestCID = 3

// control is the SDK's API client on a jail's socket. The SDK's Machine isn't
// used: it would start the process itself, forward our signals to it, poll
// slowly and give up on calls after half a second.
type control struct {
	*operations.Client
	transport runtime.ClientTransport
}

// newControl waits for the socket until ctx ends. The contexts of HTTP's own dials never do.
func newControl(ctx context.Context, j jail) control {
	t := transport.New("localhost", "/", []string{"http"})
	t.Transport = &http.Transport{
		DisableKeepAlives: true,
		DialContext: func(context.Context, string, string) (net.Conn, error) {
			return j.dial(ctx, apiSocket)
		},
	}
	return control{operations.New(t, strfmt.Default), t}
}

func (c control) boot(ctx context.Context, config vmm.Config) error {
	shape := &models.MachineConfiguration{VcpuCount: new(int64(config.CPUs)), MemSizeMib: &config.MemoryMB}
	if _, err := c.PutMachineConfiguration(operations.NewPutMachineConfigurationParamsWithContext(ctx).WithBody(shape)); err != nil {
		return err
	}
	source := &models.BootSource{
		KernelImagePath: new(kernelFile), InitrdPath: initrdFile,
		BootArgs: strings.Join(kernelArgs, " ") + " " + strings.Join(config.KernelArgs, " "),
	}
	if _, err := c.PutGuestBootSource(operations.NewPutGuestBootSourceParamsWithContext(ctx).WithBody(source)); err != nil {
		return err
	}
	disk := &models.Drive{DriveID: new("image"), PathOnHost: new(diskFile), IsReadOnly: new(true), IsRootDevice: new(false)}
	if _, err := c.PutGuestDriveByID(operations.NewPutGuestDriveByIDParamsWithContext(ctx).WithDriveID(*disk.DriveID).WithBody(disk)); err != nil {
		return err
	}
	vsock := &models.Vsock{GuestCid: new(int64(guestCID)), UdsPath: new(vsockSocket)}
	if _, err := c.PutGuestVsock(operations.NewPutGuestVsockParamsWithContext(ctx).WithBody(vsock)); err != nil {
		return err
	}
	start := &models.InstanceActionInfo{ActionType: new(models.InstanceActionInfoActionTypeInstanceStart)}
	_, err := c.CreateSyncAction(operations.NewCreateSyncActionParamsWithContext(ctx).WithInfo(start))
	return err
}

func (c control) setState(ctx context.Context, state string) error {
	_, err := c.PatchVM(operations.NewPatchVMParamsWithContext(ctx).WithBody(&models.VM{State: &state}))
	return err
}

// snapshot is a full one, so a restored VM's needs nothing of the one before.
func (c control) snapshot(ctx context.Context) error {
	if err := c.setState(ctx, models.VMStatePaused); err != nil {
		return err
	}
	files := &models.SnapshotCreateParams{SnapshotPath: new(savedPrefix + vmm.StateFile), MemFilePath: new(savedPrefix + vmm.MemoryFile)}
	_, err := c.CreateSnapshot(operations.NewCreateSnapshotParamsWithContext(ctx).WithBody(files))
	return err
}

// restore writes its own body, as the SDK's model has only a deprecated field for the memory.
func (c control) restore(ctx context.Context) error {
	body := map[string]any{
		"snapshot_path": vmm.StateFile, "resume_vm": true,
		"mem_backend": map[string]string{"backend_type": "File", "backend_path": vmm.MemoryFile},
	}
	_, err := c.transport.Submit(&runtime.ClientOperation{
		ID: "loadSnapshot", Method: http.MethodPut, PathPattern: "/snapshot/load", Context: ctx,
		ConsumesMediaTypes: []string{runtime.JSONMime}, ProducesMediaTypes: []string{runtime.JSONMime},
		Params: runtime.ClientRequestWriterFunc(func(r runtime.ClientRequest, _ strfmt.Registry) error { return r.SetBodyParam(body) }),
		Reader: &operations.LoadSnapshotReader{},
	})
	return err
}
