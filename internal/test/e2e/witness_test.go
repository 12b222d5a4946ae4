package e2e

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/offsite"
	"github.com/fwlog/fwlog/internal/offsite/witness"
	"github.com/fwlog/fwlog/internal/sys/home"
	"github.com/fwlog/fwlog/internal/test/fwtest"
	"github.com/fwlog/fwlog/internal/test/witnesstest"
)

func witnessed(t *testing.T) (*fwtest.User, *witnesstest.Witness) {
	t.Parallel()
	u := fwtest.New(t)
	w := witnesstest.New(t, u)
	u.Must("init")
	w.Admit()
	fwtest.Contains(t, u.Must("witness", "add", w.URL, "--key", w.Key), "current")
	return u, w
}

func TestAWitnessCosignsByItself(t *testing.T) {
	t.Parallel()
	u := fwtest.New(t)
	w := witnesstest.New(t, u)
	fwtest.Contains(t, u.Must("witness", "add", strings.ToUpper(w.URL)+"/", "--key", u.Write("w.vkey", "\ufeff"+w.Key+"\r\n")), "does not know this log")
	u.Want(3, "witness", "sync")
	u.Want(1, "verify", "--witness", w.Key)
	w.Admit()
	u.Must("witness", "sync")

	u.Start().Shell("ls").Ran("src")
	u.StopDaemon()
	if s := fwtest.Rows[followerRow](u, "witness", "status"); len(s) != 1 || s[0].Condition != offsite.Current || s[0].Cosigned != uint64(len(u.Events())) {
		t.Fatalf("after the daemon's stop: %+v", s)
	}
	fwtest.Contains(t, u.Must("verify", "--witness", w.Key, "--strict", "--witness-after", "1h"), "witness.example cosigned")

	auditor, key := fwtest.New(t), strings.TrimSpace(u.Must("log", "key"))
	impostor, _ := witnesstest.NewKey(t)
	for _, command := range [][]string{{"export"}, {"export", "--to", "1"}, {"prove", "1"}} {
		file := auditor.Write("file", u.Must(command...))
		fwtest.Contains(t, auditor.Must("verify", file, "--key", key, "--witness", w.Key), "witness.example cosigned")
		auditor.Want(1, "verify", file, "--key", key, "--witness", impostor)
	}
}

func TestAWitnessRefusesARollbackAndAFork(t *testing.T) {
	u, w := witnessed(t)
	restore := backUp(t, u)
	s := u.Start()
	s.Shell("ls one").Ran("")
	u.Must("witness", "sync")

	restore()
	u.Must("verify")
	// The old home has its old cosignature, and can get no newer one.
	asked := time.Now().Add(time.Second).Format(time.RFC3339)
	export := []string{"verify", u.Write("old.jsonl", u.Must("log", "export")), "--key", u.Must("log", "key"), "--witness", w.Key}
	u.Must(export...)
	fwtest.Contains(t, u.Want(1, append(export, "--witness-after", asked)...).Stdout, "rolled back")
	fwtest.Contains(t, u.Want(1, "witness", "sync").Stdout, "diverged", "rolled back")
	for range 5 {
		s.Shell("ls other").Want(fwtest.Allowed)
	}
	fwtest.Contains(t, u.Want(1, "witness", "sync").Stdout, "another history")

	w.Stop()
	u.Want(1, "witness", "sync") // an outage clears nothing
	for _, command := range []string{"status", "verify", "doctor"} {
		fwtest.Contains(t, u.Want(1, command).Stdout, "another history")
	}
	u.Must("witness", "remove", "--force")
	u.Must("verify")
}

func TestAWitnessIsShownItsRemoval(t *testing.T) {
	u, w := witnessed(t)
	w.Stop()
	u.Start().Shell("ls").Want(fwtest.Allowed)
	fwtest.Contains(t, u.Want(3, "witness", "sync").Stdout, "cannot reach")
	u.Must("status")
	fwtest.Contains(t, u.Want(1, "verify", "--witness", w.Key, "--strict").Stdout, "has not cosigned")
	fwtest.Contains(t, u.Want(0, "witness", "remove", w.URL).Stderr, "keeps trying")
	u.StopDaemon()

	w.Start()
	u.Start()
	fwtest.Eventually(t, "the next daemon has shown it its removal", func() bool { return u.Must("witness", "status") == "" })
	u.StopDaemon()
	removal := u.Events(events.TypeWitnessRemove)[0]
	records := witness.Records(home.Dir(u.Data), strings.Split(u.Must("log", "key"), "+")[0])
	if len(records) != 1 || records[0].Cosignature.Size != removal.Seq+1 {
		t.Errorf("the removal is event %d, and the home keeps %+v", removal.Seq, records)
	}
}

func TestAWitnessThatHangsOrLiesSlowsNoHook(t *testing.T) {
	t.Parallel()
	release, asked := make(chan struct{}), make(chan struct{}, 100)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		asked <- struct{}{}
		<-release
		_, _ = w.Write([]byte("— witness.example AAAAAAAAAAAA\n"))
	}))
	defer server.Close()
	u := fwtest.New(t)
	key, _ := witnesstest.NewKey(t)
	added := make(chan fwtest.Result)
	go func() { added <- u.Run("witness", "add", server.URL, "--key", key) }()
	<-asked
	u.Start().Shell("ls").Want(fwtest.Allowed)
	close(release)
	fwtest.Contains(t, (<-added).Stdout, "no good cosignature")
	u.Want(1, "verify", "--witness", key)

	u.Want(2, "witness", "add", "https://ana:secret@witness.example", "--key", key)
	u.Want(2, "witness", "add", server.URL, "--key", key[:len(key)-4])
	u.StopDaemon()
}
