package offsite_test

import (
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/fwlog/fwlog/internal/offsite"
)

func TestEachKindKeepsItsReleasedJSON(t *testing.T) {
	remote := offsite.Status{ID: offsite.ID{Kind: offsite.Remote, Name: "team"}, Condition: offsite.Behind, Pending: 2, URLs: []string{"nats://n1:4222"}}
	witness := offsite.Status{ID: offsite.ID{Kind: offsite.Witness, Name: "https://w"}, Condition: offsite.Behind, Pending: 2, Key: "k"}
	failing := func(s offsite.Status) offsite.Status {
		// A server's words need not be UTF-8.
		s.Condition, s.Size, s.Reached, s.Error = offsite.Failing, 5, time.Unix(0, 0).UTC(), "no\xff"
		return s
	}
	const failure = `"reached":"1970-01-01T00:00:00Z","error":"no` + "\ufffd" + `"}`
	for want, s := range map[string]offsite.Status{
		`{"name":"team","urls":["nats://n1:4222"],"withhold_details":false,"state":"behind","pending":2,"copied":0}`:            remote,
		`{"name":"team","urls":["nats://n1:4222"],"withhold_details":false,"state":"failing","pending":2,"copied":5,` + failure: failing(remote),
		`{"url":"https://w","key":"k","state":"behind","cosigned":0,"pending":2}`:                                               witness,
		`{"url":"https://w","key":"k","state":"failing","cosigned":5,"pending":2,` + failure:                                    failing(witness),
	} {
		if got, err := json.Marshal(s, jsontext.AllowInvalidUTF8(true)); err != nil || string(got) != want {
			t.Errorf("got %s (%v), want %s", got, err, want)
		}
	}
}
