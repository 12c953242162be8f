package settings

import (
	"os"
	"strings"
	"testing"
)

func TestTheServicesSettingsFillWhatTheEnvironmentLeaves(t *testing.T) {
	want := map[string]string{
		"RUNG_LISTEN": "mine", "RUNG_TIERS": "wasm, gvisor", "RUNG_ADMIN_KEY": "a=#b", "RUNG_NODE": "",
		"RUNG_CACHE_DIR": "/big", "RUNG_DATA_DIR": "/var/lib/rung/data",
	}
	for name := range want {
		t.Setenv(name, "")
	}
	t.Setenv("RUNG_LISTEN", "mine")
	fillEnvironment("RUNG_LISTEN=theirs\n#RUNG_NODE=no\n RUNG_TIERS = \"wasm, gvisor\"\r\n\nRUNG_CACHE_DIR=/old\nRUNG_CACHE_DIR='/big'\nRUNG_ADMIN_KEY=a=#b")
	for name, value := range want {
		if got := os.Getenv(name); got != value {
			t.Errorf("%s is %q, not %q", name, got, value)
		}
	}
}

func TestTheUnitNamesTheSamePlaces(t *testing.T) {
	unit, err := os.ReadFile("../../../../deploy/systemd/rung.service")
	if err != nil {
		t.Fatal(err)
	}
	places := []string{"EnvironmentFile=-" + serviceFile, "ExecStart=" + servicePrograms[0]}
	for name, folder := range serviceFolders {
		places = append(places, name+"="+folder)
	}
	for _, place := range places {
		if !strings.Contains(string(unit), place) {
			t.Errorf("the unit lacks %s", place)
		}
	}
}
