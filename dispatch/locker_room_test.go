package dispatch

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/rung/rung/api"
)

func TestOneTenantsInputsLeaveRoomForAnothers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		room := newInputRoom()
		hold := func(owner string, size int64, want api.Code) func() {
			release, err := room.hold(t.Context(), owner, size, time.Second)
			if api.CodeOf(err) != want {
				t.Errorf("%d bytes for %s gave %v, want %q", size, owner, err, want)
			}
			return release
		}
		releaseHeavy := hold("heavy", 2*inputBudget, "")
		go hold("heavy", inputShare, api.CodeOverloaded)
		synctest.Wait()

		began := time.Now()
		releaseLight := hold("light", inputBudget-inputShare, "")
		if waited := time.Since(began); waited != 0 {
			t.Errorf("waited %v behind another tenant", waited)
		}
		hold("third", 1, api.CodeOverloaded)
		synctest.Wait()

		releaseHeavy()
		releaseLight()
		hold("third", inputShare, "")
	})
}
