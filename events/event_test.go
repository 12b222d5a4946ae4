package events

import (
	"bytes"
	"errors"
	"reflect"
	"strings"
	"testing"
)

func stored(t *testing.T, detail Detail) Record {
	t.Helper()
	draft, err := NewDraft(Leaf{}, detail)
	if err != nil {
		t.Fatal(err)
	}
	record, err := draft.Record(7, Hash{})
	if err != nil {
		t.Fatal(err)
	}
	return record
}

func TestEachTypeIsReadBackAsItself(t *testing.T) {
	for name, kind := range kinds {
		detail := kind.newDetail()
		ev, err := stored(t, detail).Decode()
		if err != nil || ev.Type != name || ev.Critical != kind.critical || reflect.TypeOf(ev.Detail) != reflect.TypeOf(detail) {
			t.Errorf("%s was read back as %+v, %v", name, ev, err)
		}
	}
}

func TestEqualDetailsHashApart(t *testing.T) {
	a, b := stored(t, &TurnEnd{}), stored(t, &TurnEnd{})
	if bytes.Equal(a.Detail, b.Detail) {
		t.Errorf("both are %s, so a withheld detail could be guessed", a.Detail)
	}
}

func TestAnyTextIsStoredOnOneLine(t *testing.T) {
	record := stored(t, &Notice{Name: "a\r\nb\xff"})
	ev, err := record.Decode()
	if err != nil || !record.OneLine() || ev.Detail.(*Notice).Name != "a\r\nb\ufffd" {
		t.Errorf("stored %q, and read %+v, %v", record.Detail, ev.Detail, err)
	}
}

func TestTheLimitOfADetail(t *testing.T) {
	room := MaxPart - len(stored(t, &Notice{}).Detail)
	if got := len(stored(t, &Notice{Name: strings.Repeat("x", room)}).Detail); got != MaxPart {
		t.Errorf("the largest detail has %d bytes, want %d", got, MaxPart)
	}
	if _, err := NewDraft(Leaf{}, &Notice{Name: strings.Repeat("x", room+1)}); !errors.Is(err, ErrTooLarge) {
		t.Errorf("one byte more gave %v", err)
	}
}

func TestDetailsAreReadStrictly(t *testing.T) {
	record := stored(t, &Notice{})
	record.Detail = []byte(`{"name":"a","Name":"b","from_a_later_release":1}`)
	if ev, err := record.Decode(); err != nil || ev.Detail.(*Notice).Name != "a" {
		t.Errorf("got %+v, %v; want the name in lower case", ev.Detail, err)
	}
	record.Detail = []byte(`{"name":"a","name":"b"}`)
	if _, err := record.Decode(); err == nil {
		t.Error("a duplicate member was accepted")
	}
}
