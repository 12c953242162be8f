package dispatch

import (
	"context"
	"slices"
	"sync"

	"github.com/rung/rung/cluster"
)

// lanes hold all of this node's batches to one run for each core, on one rung
// of each node. A rung's own slots are several times that, since single runs
// rarely all compute at once. A batch's would, and slow each other past their
// timeouts. What is left of the slots, and all of the queue, stays free for single runs.
type lanes struct {
	mu sync.Mutex
	// nodes and tenants hold only those with a lane in use.
	nodes   map[string]traffic
	tenants map[string]int
	waiting []*wish
}

// traffic counts a node's lanes that are in use. Those on credit aren't taken to be computing.
type traffic struct{ computing, all int }

// share is one batch's standing on one rung. Its lanes' mu guards it.
type share struct {
	tenant string
	// credit is how many lanes it may take beyond the cores, since its latest runs all slept.
	credit int
}

// venue is a node that could take a run.
type venue struct {
	// peer is nil for this node.
	peer *cluster.Peer
	// cores is how many lanes it has, and most how many with those on credit.
	cores, most int
}

func newVenue(peer *cluster.Peer, cores, slots int) venue {
	most := max(cores, 1)
	if slots > 0 {
		most = max(slots-max(slots/4, 1), 1)
	}
	return venue{peer: peer, cores: min(max(cores, 1), most), most: most}
}

func (v venue) node() string {
	if v.peer == nil {
		return ""
	}
	return v.peer.Name()
}

type lane struct {
	venue
	share    *share
	onCredit bool
}

type wish struct {
	share  *share
	venues []venue
	got    chan lane
}

// enter waits for a lane at one of the venues. Unless it fails, the caller must leave.
func (l *lanes) enter(ctx context.Context, s *share, venues []venue) (lane, error) {
	l.mu.Lock()
	if got, ok := l.findLocked(s, venues); ok {
		defer l.mu.Unlock()
		l.countLocked(got, 1)
		return got, nil
	}
	w := &wish{share: s, venues: venues, got: make(chan lane, 1)}
	l.waiting = append(l.waiting, w)
	l.mu.Unlock()
	select {
	case got := <-w.got:
		return got, nil
	case <-ctx.Done():
	}
	l.mu.Lock()
	at := slices.Index(l.waiting, w)
	if at >= 0 {
		l.waiting = slices.Delete(l.waiting, at, at+1)
	}
	l.mu.Unlock()
	if at < 0 {
		l.leave(<-w.got, false)
	}
	return lane{}, ctx.Err()
}

// leave frees a lane for the tenant that has the fewest, and in turn among
// equals. Each run that slept earns its batch one more, and any other ends that.
func (l *lanes) leave(used lane, slept bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.countLocked(used, -1)
	if used.share.credit++; !slept {
		used.share.credit = 0
	}
	for {
		next, got := -1, lane{}
		for i, w := range l.waiting {
			if next >= 0 && l.tenants[w.share.tenant] >= l.tenants[got.share.tenant] {
				continue
			}
			if found, ok := l.findLocked(w.share, w.venues); ok {
				next, got = i, found
			}
		}
		if next < 0 {
			return
		}
		l.countLocked(got, 1)
		l.waiting[next].got <- got
		l.waiting = slices.Delete(l.waiting, next, next+1)
	}
}

// findLocked picks the least busy venue that has a lane. A tenant that has none
// may go beyond the cores, so that it needn't wait for another's long runs to end.
func (l *lanes) findLocked(s *share, venues []venue) (best lane, ok bool) {
	var least float64
	for _, v := range venues {
		t, first := l.nodes[v.node()], l.tenants[s.tenant] == 0
		onCredit := s.credit > 0 && t.all < v.most
		fits := onCredit || t.computing < v.cores && t.all < v.most || first && t.computing < 2*v.cores
		if load := float64(t.all) / float64(v.cores); fits && (!ok || load < least) {
			best, least, ok = lane{venue: v, share: s, onCredit: onCredit}, load, true
		}
	}
	return best, ok
}

// countLocked counts a lane as taken, with 1, or as freed, with -1.
func (l *lanes) countLocked(used lane, n int) {
	if l.nodes == nil {
		l.nodes, l.tenants = map[string]traffic{}, map[string]int{}
	}
	t := l.nodes[used.node()]
	if t.all += n; used.onCredit {
		used.share.credit -= n
	} else {
		t.computing += n
	}
	if l.nodes[used.node()] = t; t.all == 0 {
		delete(l.nodes, used.node())
	}
	if l.tenants[used.share.tenant] += n; l.tenants[used.share.tenant] == 0 {
		delete(l.tenants, used.share.tenant)
	}
}
