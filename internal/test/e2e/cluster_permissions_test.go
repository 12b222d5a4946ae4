package e2e

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/fwlog/fwlog/internal/offsite/remote"
	"github.com/fwlog/fwlog/internal/test/natstest"
)

// clusterPermissions asks the nodes, with NATS's own client, for all that a
// machine or an auditor must not get.
func clusterPermissions(t *testing.T, team *natstest.Team) {
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	cyd, dee := natstest.NewMachine(t, "a"), natstest.NewMachine(t, "b")
	cyd.Work(3)
	dee.Work(3)
	must(cyd.Send(team.Access("cyd")))
	must(dee.Send(team.Access("dee")))
	id := func(m *natstest.Machine) string { return strings.TrimPrefix(m.Head().Origin, "fwlog/") }
	cyds, dees := "fwlog.cyd."+id(cyd), "fwlog.dee."+id(dee)
	before := team.Info(jetstream.WithSubjectFilter(">"))
	if c := before.Config; c.Replicas != 3 || len(before.Cluster.Replicas) != 2 || before.State.Subjects[cyds] == 0 || before.State.Subjects[dees] == 0 {
		t.Fatalf("the stream is %+v, and holds %v", c, before.State.Subjects)
	}

	consumer := func(name, fields string) string {
		return fmt.Sprintf(`{"stream_name":"FWLOG","config":{"name":%q,"ack_policy":"none",%s}}`, name, fields)
	}
	filter := func(subject string) string { return fmt.Sprintf(`"filter_subject":%q`, subject) }
	type request struct{ subject, body, header string }
	changes := []request{
		{subject: "$JS.API.STREAM.DELETE.FWLOG"},
		{subject: "$JS.API.STREAM.PURGE.FWLOG"},
		{subject: "$JS.API.STREAM.MSG.DELETE.FWLOG", body: `{"seq":1}`},
		{subject: "$JS.API.STREAM.UPDATE.FWLOG", body: `{"name":"FWLOG","subjects":["fwlog.*.*"],"max_msgs":1}`},
		{subject: "$JS.API.STREAM.CREATE.MINE", body: `{"name":"MINE","sources":[{"name":"FWLOG"}]}`},
		{subject: "$JS.API.STREAM.LEADER.STEPDOWN.FWLOG"},
		{subject: "$JS.API.STREAM.SNAPSHOT.FWLOG", body: `{"deliver_subject":"x"}`},
		{subject: dees, body: "x"},
		{subject: "$JS.API.CONSUMER.CREATE.FWLOG.cyd." + cyds, body: consumer("cyd", filter(cyds)+`,"deliver_subject":"`+dees+`"`)},
		{subject: "$JS.API.CONSUMER.CREATE.FWLOG.cyd." + cyds, body: consumer("cyd", filter(cyds)+`,"deliver_subject":"$JS.API.STREAM.DELETE.FWLOG"`)},
	}
	own := "fwlog.self." + id(cyd)
	refused := map[string][]request{
		natstest.Auditor: append([]request{{subject: own, body: "x"}}, changes...),
		"cyd": append([]request{
			{own, "x", "Nats-Rollup: all"},
			{own, "x", "Nats-Rollup: sub"},
			{own, "x", "Nats-TTL: 1s"},
			{own, "x", "Nats-Schedule: @every 1s"},
			{subject: "$JS.API.STREAM.INFO.FWLOG"},
			{subject: "$JS.API.STREAM.MSG.GET.FWLOG", body: `{"seq":2}`},
			{subject: "$JS.API.DIRECT.GET.FWLOG", body: `{"seq":2}`},
			{subject: "$JS.API.DIRECT.GET.FWLOG." + dees},
			{subject: "$JS.API.DIRECT.GET.FWLOG.fwlog.self." + id(dee)},
			{subject: "$JS.API.DIRECT.GET.FWLOG." + own, body: `{"last_by_subj":"` + dees + `"}`},
			{subject: "$JS.API.CONSUMER.CREATE.FWLOG.cyd", body: consumer("cyd", filter(dees))},
			{subject: "$JS.API.CONSUMER.CREATE.FWLOG.cyd." + dees, body: consumer("cyd", filter(dees))},
			{subject: "$JS.API.CONSUMER.CREATE.FWLOG.cyd." + cyds, body: consumer("cyd", filter(dees))},
			{subject: "$JS.API.CONSUMER.CREATE.FWLOG.cyd." + cyds, body: consumer("cyd", `"filter_subjects":["`+dees+`"]`)},
			{subject: "$JS.API.CONSUMER.CREATE.FWLOG.second." + cyds, body: consumer("second", filter(cyds))},
			{subject: "$JS.API.CONSUMER.MSG.NEXT.FWLOG.dee"},
			{subject: "$JS.API.CONSUMER.DELETE.FWLOG.dee"},
		}, changes...),
	}
	// The same probe must see a request through when it is allowed.
	create := request{subject: "$JS.API.CONSUMER.CREATE.FWLOG.dee." + dees, body: consumer("dee", filter(dees)+`,"durable_name":"dee"`)}
	granted := func(nc *nats.Conn, r request) (bool, string) {
		msg := &nats.Msg{Subject: r.subject, Data: []byte(r.body), Header: nats.Header{}}
		if name, value, ok := strings.Cut(r.header, ": "); ok {
			msg.Header.Set(name, value)
		}
		reply, err := nc.RequestMsg(msg, 30*time.Second)
		if errors.Is(err, nats.ErrNoResponders) {
			return false, ""
		}
		must(err)
		return reply.Header.Get("Status") == "" && !strings.Contains(string(reply.Data), `"error":`), string(reply.Data)
	}
	if ok, reply := granted(team.Client("dee"), create); !ok {
		t.Fatalf("dee may not read its own log: %s", reply)
	}
	for member, requests := range refused {
		nc := team.Client(member)
		for _, r := range requests {
			if ok, reply := granted(nc, r); ok {
				t.Errorf("%s was granted %+v: %.100q", member, r, reply)
			}
		}
	}

	// An answer addressed to another's log comes back to the asker's own account.
	for member, subject := range map[string]string{"cyd": "$JS.API.DIRECT.GET.FWLOG." + own, natstest.Auditor: "$JS.API.STREAM.INFO.FWLOG"} {
		nc := team.Client(member)
		answers, err := nc.SubscribeSync(dees)
		must(err)
		must(nc.PublishRequest(subject, dees, nil))
		_, err = answers.NextMsg(30 * time.Second)
		must(err)
	}
	// Nor does a machine overhear another.
	eavesdropper := team.Client("cyd")
	overheard, err := eavesdropper.SubscribeSync(">")
	must(err)
	must(eavesdropper.Flush())
	dee.Work(1)
	must(dee.Send(team.Access("dee")))
	must(eavesdropper.Flush())
	if count, _, _ := overheard.Pending(); count > 0 {
		t.Errorf("cyd overheard %d messages", count)
	}

	if after := team.Info(); after.State.Msgs != before.State.Msgs+1 || after.State.FirstSeq != 1 {
		t.Errorf("the stream went from %+v to %+v", before.State, after.State)
	}

	t.Run("an auditor cannot pass for a machine", func(t *testing.T) {
		if err := team.Dial(natstest.Auditor).Probe(t.Context()); !errors.Is(err, remote.ErrNoStream) {
			t.Fatalf("got %v", err)
		}
	})
	t.Run("a stranger is turned away", func(t *testing.T) {
		access := team.Access("cyd")
		access.NKey = ""
		if _, err := remote.Dial(t.Context(), access); !errors.Is(err, nats.ErrAuthorization) {
			t.Fatalf("got %v", err)
		}
	})
}
