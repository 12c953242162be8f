package api

import (
	"encoding/json"
	"reflect"
	"testing"
)

// An empty list declines the key's defaults, and an absent one takes them. Clients and peers both send this type.
func TestDecliningADefaultSurvivesTheTrip(t *testing.T) {
	for _, sent := range []RunRequest{{}, {Secrets: []string{}, Packages: []string{}, Network: &Network{Allow: []string{}}}} {
		var got RunRequest
		text, _ := json.Marshal(sent)
		if err := json.Unmarshal(text, &got); err != nil || !reflect.DeepEqual(got, sent) {
			t.Errorf("%s became %#v, %v", text, got, err)
		}
	}
}
