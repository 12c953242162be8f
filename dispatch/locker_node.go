package dispatch

import (
	"cmp"
	"context"
	"math/rand/v2"

	"github.com/rung/rung/api"
	"github.com/rung/rung/classifier"
	"github.com/rung/rung/session/locker"
	"github.com/rung/rung/tenants"
)

// The errands about kept files, by their names in the audit.
const (
	opFileUpload   op = "file.upload"
	opFileDownload op = "file.download"
	opFileDelete   op = "file.delete"
	opFileList     op = "file.list"
)

// maxScopeBytes bounds a realm and a group, which are made of a few labels.
const maxScopeBytes = 4 * maxLabelBytes

// keptAsk is the arguments of those errands.
type keptAsk struct {
	Realm string      `json:"realm,omitempty"`
	Group string      `json:"group,omitempty"`
	File  locker.File `json:"file"`
}

// checkKept also cleans a new file's name. Doing it twice changes nothing.
func (e *errand) checkKept() error {
	if max(len(e.Kept.Realm), len(e.Kept.Group)) > maxScopeBytes {
		return invalid("id", "is over %d bytes; use a shorter one", maxScopeBytes)
	}
	if file := &e.Kept.File; e.Op == opFileUpload {
		name, err := workspacePath(file.Name)
		if err != nil {
			return invalid("filename", "%.200q %v", file.Name, err)
		}
		file.Name = name
	}
	return checkLabel("user", e.User)
}

// fileZone is where a run that brought a file would go, and so where the file must be kept. It is "" for anywhere.
func (d *Dispatcher) fileZone(caller *tenants.Caller) (api.Zone, error) {
	body := withDefaults(api.RunRequest{Files: []api.InputFile{{}}}, caller)
	route, err := classifier.Assess(&caller.Tenant, &caller.Key, &body)
	return d.ladder.zoneFor(route.Reach), err
}

// placeFile starts a bucket: on this node if it keeps files and zoning allows, or else on any peer that can.
func (d *Dispatcher) placeFile(ctx context.Context, caller *tenants.Caller, e *errand) (got result, _ error) {
	zone, err := d.fileZone(caller)
	if err != nil {
		return got, err
	}
	wanted, owner := terms{zone: zone, session: true}, caller.Owner()
	if wanted.allow(d.ladder.zone) && wanted.metBy(d.ladder.offer) {
		e.Kept.File.Bucket = locker.NewBucket(d.ladder.offer.Home, owner)
		return d.performFile(caller, e)
	}
	err = api.Errorf(api.CodeTierUnavailable, "zoning is on, and this key's files belong on a %s node, but none is up; start one with RUNG_ZONE=%[1]s", zone)
	if wanted.allow(d.ladder.zone) {
		err = api.Errorf(api.CodeTierUnavailable, "no node that keeps files is up; try again, or start one without RUNG_STATELESS")
	}
	peers := d.ladder.cluster.Peers()
	for _, i := range rand.Perm(len(peers)) {
		if p := peers[i]; wanted.allow(p.Zone()) && wanted.metBy(p.Offer()) && !p.Draining() {
			e.Kept.File.Bucket = locker.NewBucket(p.Offer().Home, owner)
			got, err = d.forwardFile(ctx, e, d.toPeer(p))
			// Content that has been read can't be sent elsewhere.
			if api.CodeOf(err) != api.CodeSessionUnavailable || e.upload.(*transfer).bytes.Load() > 0 {
				break
			}
		}
	}
	return got, err
}

// deliverFile has an errand done where its bucket is.
func (d *Dispatcher) deliverFile(ctx context.Context, caller *tenants.Caller, e *errand) (result, error) {
	switch home, ok := locker.HomeOf(e.Kept.File.Bucket, caller.Owner()); {
	case !ok:
		return result{}, locker.NotFound()
	case home == locker.Nowhere && e.Op == opFileList:
		return result{}, nil
	case home == locker.Nowhere:
		return result{}, locker.NotFound()
	case home == d.ladder.offer.Home:
		return d.performFile(caller, e)
	default:
		return d.forwardFile(ctx, e, d.toHome(home))
	}
}

func (d *Dispatcher) forwardFile(ctx context.Context, e *errand, send sender) (result, error) {
	got, err := d.forward(ctx, e, send)
	switch {
	case api.CodeOf(err) == api.CodeSessionUnavailable:
		err = api.Errorf(api.CodeSessionUnavailable, "the node that keeps the file is down, draining or out of reach; try again when it is back, or upload the file again")
	case err == nil && len(got.Kept) != 1 && (e.Op == opFileUpload || e.Op == opFileDownload):
		return result{}, got.discard(d.puzzled())
	}
	return got, err
}

// performFile does an errand to this node's locker, if policy allows it.
func (d *Dispatcher) performFile(caller *tenants.Caller, e *errand) (got result, err error) {
	if d.locker == nil || d.sessions == nil {
		return got, api.Errorf(api.CodeTierUnavailable, "node %s keeps no files; send the call to another", d.node)
	}
	access, file := locker.Access{Owner: caller.Owner(), Realm: e.Kept.Realm, User: e.User, Group: e.Kept.Group}, e.Kept.File
	switch e.Op {
	case opFileList:
		return result{Kept: d.locker.List(access, file.Bucket)}, nil
	case opFileDelete:
		return got, d.locker.Remove(access, file.Bucket, file.ID)
	case opFileDownload:
		got.download, file, err = d.locker.Get(access, file.Bucket, file.ID)
	case opFileUpload:
		if err = cmp.Or(e.checkKept(), d.mayKeep(caller)); err == nil {
			file, err = d.locker.Put(access, file, e.upload)
		}
	default:
		err = d.puzzled()
	}
	got.Kept, got.Info.Size = []locker.File{file}, file.Size
	return got, err
}

func (d *Dispatcher) mayKeep(caller *tenants.Caller) error {
	zone, err := d.fileZone(caller)
	if err == nil && zone != "" && zone != d.ladder.zone {
		return api.Errorf(api.CodeTierUnavailable, "zoning is on, and node %s isn't %s; try again", d.node, zone)
	}
	return err
}
