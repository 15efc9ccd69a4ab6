package typed_test

import (
	"encoding/json"
	"reflect"
	"testing"

	"github.com/offheap/offheap/cache/typed"
)

// An order writes a field that it does not read.
type order struct {
	Price int `json:",omitempty"`
	Lines []struct{ Count int }
}

func (o order) MarshalJSON() ([]byte, error) {
	type plain order
	return json.Marshal(struct {
		plain
		Total int
	}{plain(o), o.Price * len(o.Lines)})
}

func TestJSONReadsWhatMarshalWroteForItsType(t *testing.T) {
	codec, want := typed.JSON[order](), order{3, []struct{ Count int }{{1}}}
	marshalled, _ := json.Marshal(want)
	stored, err := codec.Append(nil, want)
	if got, readErr := codec.Decode(marshalled); string(stored) != string(marshalled) || err != nil || readErr != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("stored %s, %v, and read %v, %v", stored, err, got, readErr)
	}
}

func TestJSONRefusesAFieldThatItDoesNotKnow(t *testing.T) {
	for _, text := range []string{`{"Cost":3}`, `{"Cost":0}`, `{"Lines":[{"Count":1},{"Amount":1}]}`, `{"Price":"3"}`, `{"Price":3} {}`, ``} {
		if got, err := typed.JSON[order]().Decode([]byte(text)); err == nil || got.Price != 0 {
			t.Errorf("%s: got %v, %v", text, got, err)
		}
	}
}
