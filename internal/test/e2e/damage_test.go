package e2e

import (
	"bytes"
	"crypto/ed25519"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/fwlog/fwlog/embeddednats"
	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/test/forge"
	"github.com/fwlog/fwlog/internal/test/fwtest"
	"github.com/fwlog/fwlog/ledger"
	"github.com/fwlog/fwlog/signer"
	"github.com/fwlog/fwlog/signer/keystore"
	"github.com/fwlog/fwlog/verify"
)

// A record is a user's log, seen as files.
type record struct {
	*fwtest.User
	t *testing.T
}

func newRecord(t *testing.T) record {
	t.Helper()
	t.Parallel()
	return record{fwtest.New(t), t}
}

func (r record) ok(errs ...error) {
	r.t.Helper()
	if err := errors.Join(errs...); err != nil {
		r.t.Fatal(err)
	}
}

func (r record) path(name string) string   { return filepath.Join(r.Data, name) }
func (r record) store() embeddednats.Store { return embeddednats.Store(r.path("ledger")) }

func (r record) read(path string) []byte {
	r.t.Helper()
	data, err := os.ReadFile(path)
	r.ok(err)
	return data
}

func (r record) edit(path string, change func([]byte) []byte) {
	r.t.Helper()
	r.Write(path, string(change(r.read(path))))
}

// files returns the content of each file under some of the home's names.
func (r record) files(names ...string) map[string]string {
	r.t.Helper()
	files := make(map[string]string)
	for _, name := range names {
		r.ok(filepath.WalkDir(r.path(name), func(path string, entry fs.DirEntry, err error) error {
			if err == nil && entry.Type().IsRegular() {
				files[path] = string(r.read(path))
			}
			return nil
		}))
	}
	return files
}

// seqOf returns the seq of a call's decision.
func (r record) seqOf(call *fwtest.Call) uint64 {
	decisions := r.Events(events.TypeDecision)
	return decisions[slices.IndexFunc(decisions, func(ev events.Event) bool { return ev.Call == call.ID })].Seq
}

func (r record) append(drafts ...events.Draft) {
	r.t.Helper()
	r.StopDaemon()
	log, err := ledger.Open(r.t.Context(), r.Data, ledger.Options{})
	r.ok(err)
	_, err = log.Append(r.t.Context(), drafts...)
	r.ok(err, log.Close())
}

func TestDamageUnderARunningDaemonIsNamedAndLeftAlone(t *testing.T) {
	t.Parallel()
	for name, damage := range map[string]func(r record, block string, last uint64) (says string){
		"edited byte": func(r record, block string, last uint64) string {
			r.edit(block, func(b []byte) []byte { return bytes.Replace(b, []byte("make lint"), []byte("make lent"), 1) })
			return fmt.Sprintf("event %d was changed: its detail is not the one that was signed; events 0-%d are intact", last-1, last-2)
		},
		"cut tail": func(r record, block string, last uint64) string {
			r.edit(block, func(b []byte) []byte { return b[:len(b)-10] })
			return fmt.Sprintf("the log was cut at event %d", last)
		},
		"deleted block": func(r record, block string, _ uint64) string {
			r.ok(os.Remove(block))
			return "the block file 1.blk is missing"
		},
		"emptied ledger": func(r record, _ string, _ uint64) string {
			r.ok(os.RemoveAll(r.path("ledger")), os.Mkdir(r.path("ledger"), 0o700))
			return "the log was cut at event 0"
		},
		"deleted head": func(r record, _ string, _ uint64) string {
			r.ok(os.Remove(r.path("head")))
			return "the file head was removed"
		},
		"edited newer head": func(r record, _ string, last uint64) string {
			r.edit(r.path("head"), func(b []byte) []byte {
				b[bytes.Index(b, fmt.Appendf(nil, "\n%d\n", last+1))+20] = '!'
				return b
			})
			return "the file head was changed"
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRecord(t)
			s := r.Start()
			s.Shell("make lint").Want(fwtest.Allowed)
			says := damage(r, r.store().BlockPath(1), r.seqOf(s.Shell("make test")))
			damaged := r.files("ledger", "head", "keys")
			for _, daemon := range []string{"running", "stopped"} {
				fwtest.Contains(t, r.Want(1, "verify").Stdout, "FAILED", says)
				s.Shell("ls").Want(fwtest.Failed, "fwlog log recover")
				r.StopDaemon()
				if diff := cmp.Diff(damaged, r.files("ledger", "head", "keys")); diff != "" {
					t.Fatalf("with the daemon %s, the files changed:\n%s", daemon, diff)
				}
			}
		})
	}
}

// Only the blocks and the outside head hold the log. The server's other files
// are made again from them, so a change there must have no effect at all.
func TestAFlippedBitInEachFile(t *testing.T) {
	r := newRecord(t)
	s := r.Start()
	s.Shell("make lint").Ran("ok")
	r.StopDaemon()
	flips := 6
	if fwtest.Full() {
		flips = 150
	}
	for _, path := range slices.Sorted(maps.Keys(r.files("ledger", "head"))) {
		holdsLog := path == r.path("head") || path == r.store().BlockPath(1)
		for i := range flips {
			whole := r.read(path)
			at := (len(whole) - 1) * i / (flips - 1)
			r.edit(path, func(b []byte) []byte { b[at] ^= 1 << (i % 8); return b })
			if holdsLog {
				r.Want(1, "verify")
				r.Write(path, string(whole))
				continue
			}
			before := r.read(r.store().BlockPath(1))
			if fwtest.Full() && i%10 == 0 || i == flips/2 {
				s.Shell("ls").Want(fwtest.Allowed)
				r.StopDaemon()
			}
			if r.Must("verify", "--strict"); !bytes.HasPrefix(r.read(r.store().BlockPath(1)), before) {
				t.Fatalf("a change to byte %d of %s changed the block", at, path)
			}
		}
	}
}

func TestStrayFilesInTheStoreDoNoHarm(t *testing.T) {
	r := newRecord(t)
	s := r.Start()
	r.StopDaemon()
	block := r.store().BlockPath(1)
	blocks := filepath.Dir(block)
	for dir := blocks; dir != r.Home; dir = filepath.Dir(dir) {
		r.Write(filepath.Join(dir, ".DS_Store"), "from the Finder")
	}
	for _, name := range []string{"1.blk.bak", "1.blk~", "1 copy.blk", "._1.blk"} {
		r.Write(filepath.Join(blocks, name), string(r.read(block)))
	}
	r.ok(os.CopyFS(filepath.Dir(blocks)+".bak", os.DirFS(filepath.Dir(blocks))))
	s.Shell("ls").Want(fwtest.Allowed)
	r.Must("verify", "--strict")
}

func TestTheCacheChangesNoDecision(t *testing.T) {
	r := newRecord(t)
	s := r.Start()
	s.Taint()
	// Enough for the index to have tiles, and the daemon to leave a snapshot.
	for range 3 {
		r.append(slices.Repeat([]events.Draft{forge.Note("filler")}, 700)...)
	}
	s.Shell("ls").Want(fwtest.Allowed)
	r.StopDaemon()
	old := r.files("cache")
	if len(old) < 3 {
		t.Fatalf("the cache holds only %q", slices.Collect(maps.Keys(old)))
	}
	stopped := r.Start()
	r.Must("session", "stop", stopped.ID)

	for name, edit := range map[string]func(path string, data []byte) []byte{
		"deleted": nil,
		"emptied": func(string, []byte) []byte { return nil },
		"stale":   func(path string, _ []byte) []byte { return []byte(old[path]) },
		"flipped": func(_ string, data []byte) []byte { data[len(data)/2] ^= 1; return data },
		"taint moved": func(_ string, data []byte) []byte {
			return bytes.ReplaceAll(data, []byte(s.ID), bytes.ToUpper([]byte(s.ID)))
		},
	} {
		r.StopDaemon()
		leaves := r.Must("tail", "--all", "--raw")
		for path, data := range r.files("cache") {
			if edit == nil {
				r.ok(os.RemoveAll(r.path("cache")))
			} else {
				r.Write(path, string(edit(path, []byte(data))))
			}
		}
		if r.Must("tail", "--all", "--raw") != leaves {
			t.Errorf("with the cache %s, tail prints other events", name)
		}
		s.Shell(hookUpload).Want(fwtest.Asked, "blog.example")
		stopped.Shell("ls").Want(fwtest.Refused)
	}
	r.Must("verify", "--strict")
}

// steal returns the log, and every key that the home holds for it.
func (r record) steal() *forge.Log {
	r.t.Helper()
	r.StopDaemon()
	keys := keystore.Dir(r.path("keys"))
	seals, err := keys.List("seal-")
	if r.ok(err); len(seals) != 1 {
		r.t.Fatalf("the home holds the seal keys %v", seals)
	}
	logSeed, logErr := keys.Get("log")
	sealSeed, sealErr := keys.Get(seals[0])
	log, err := ledger.OpenReader(r.Data)
	r.ok(logErr, sealErr, err)
	stolen := &forge.Log{SealKey: signer.SealKey(ed25519.NewKeyFromSeed(sealSeed))}
	stolen.Key, err = signer.NewLogKey(log.Head().Origin, ed25519.NewKeyFromSeed(logSeed))
	r.ok(err)
	for commit, err := range log.Commits(0) {
		r.ok(err)
		stolen.AppendRecords(commit.Records...)
	}
	return stolen
}

// plant writes log over the home's, with its outside head.
func (r record) plant(log *forge.Log) {
	r.t.Helper()
	r.ok(os.RemoveAll(r.path("ledger")), os.RemoveAll(r.path("cache")))
	r.ok(r.store().Import(func(yield func([]byte, error) bool) {
		for _, commit := range log.Commits {
			if !yield(commit.Encode()) {
				return
			}
		}
	}))
	note := string(log.Head().Note)
	r.Write(r.path("head"), strings.Repeat(note+strings.Repeat(" ", 511-len(note))+"\n", 2))
}

func TestAThiefWithEveryFileCannotChangeSealedHistory(t *testing.T) {
	r := newRecord(t)
	key := strings.TrimSpace(r.Must("init"))
	r.Start().Send("SessionEnd", nil)
	fwtest.Eventually(t, "the first session is sealed", func() bool { return len(r.Events(events.TypeSeal)) > 0 })
	s := r.Start()
	deed := r.seqOf(s.Shell("cat notes.txt"))
	stolen, lie := r.steal(), forge.Note("nothing happened")
	beforeDeed := slices.IndexFunc(stolen.Commits, func(c events.Commit) bool { return bytes.Contains(c.Records[0].Detail, []byte("notes.txt")) })

	r.plant(stolen)
	fwtest.Contains(t, r.Must("verify", "--key", key), "ok:", "until ")
	for name, test := range map[string]struct {
		log  *forge.Log
		says string
	}{
		"rewrites":                 {stolen.Rewrite(deed, lie, false), "sealed history was rewritten"},
		"rewrites and seals":       {stolen.Rewrite(deed, lie, true), "sealed history was rewritten"},
		"cuts back and carries on": {stolen.CutBack(beforeDeed).Append(lie), "cut back behind a later seal"},
		"cuts back and seals":      {stolen.CutBack(beforeDeed).Append(lie).Seal(), "sealed history was rewritten"},
		"begins a successor":       {stolen.Successor(stolen.Key.Private()), "this is its successor"},
	} {
		t.Log("the thief", name)
		r.plant(test.log)
		fwtest.Contains(t, r.Want(1, "verify", "--key", key).Stdout, test.says)
		s.Shell("ls").Want(fwtest.Failed, "fwlog log recover")
		r.StopDaemon()
	}
}

type verdictOnLog struct {
	OK    bool          `json:"ok"`
	Fault *verify.Fault `json:"fault"`
	verify.Report
}

func TestVerifyWhileCallsAndSealsGoOn(t *testing.T) {
	r := newRecord(t)
	key := strings.TrimSpace(r.Must("init"))
	var agents sync.WaitGroup
	for range 2 {
		agents.Go(func() {
			for range 10 {
				s := r.Session()
				s.Shell("ls").Want(fwtest.Allowed)
				s.Send("SessionEnd", nil)
			}
		})
	}
	defer agents.Wait()
	for size, end := uint64(0), time.Now().Add(time.Minute); size < 40; {
		found := fwtest.Rows[verdictOnLog](r.User, "verify", "--key", key, "--strict")[0]
		if !found.OK || found.Size < size || time.Now().After(end) {
			t.Fatalf("after %d events: %+v", size, found)
		}
		size = found.Size
	}
}

func TestGapsAreAlwaysShownAndFailOnlyWhenStrict(t *testing.T) {
	r := newRecord(t)
	r.Must("init")
	r.append(forge.Gap(3))
	gap := r.Events(events.TypeGap)[0].Seq
	line := fmt.Sprintf("event %d: 3 events lost between", gap)
	fwtest.Contains(t, r.Must("verify"), "ok:", "with 1 gap", line)
	fwtest.Contains(t, r.Want(1, "verify", "--strict").Stdout, "FAILED", "--strict", line)
	if gaps := fwtest.Rows[verdictOnLog](r.User, "verify")[0].Gaps; len(gaps) != 1 || gaps[0].Seq != gap || gaps[0].Lost != 3 {
		t.Errorf("gaps: %+v", gaps)
	}
}

func TestPowerLossInAWriteNeedsNoHelp(t *testing.T) {
	r := newRecord(t)
	s := r.Start()
	r.StopDaemon()
	block := r.store().BlockPath(1)
	acknowledged, outside := len(r.read(block)), r.read(r.path("head"))
	r.append(forge.Note("never acknowledged"))
	torn := r.read(block)[:acknowledged+200]
	r.Write(block, string(torn))
	r.Write(r.path("head"), string(outside))

	r.Must("verify", "--strict")
	s.Shell("ls").Want(fwtest.Allowed)
	fwtest.Contains(t, r.Must("verify", "--strict"), "never acknowledged was set aside")
	kept := r.Events(events.TypeTornWrite)[0].Detail.(*events.TornWrite).Kept
	if !bytes.Equal(r.read(r.path(kept)), torn[acknowledged:]) {
		t.Errorf("%s does not hold the torn bytes", kept)
	}
}

func TestVerifyAgainstAKey(t *testing.T) {
	r := newRecord(t)
	for _, command := range []string{"verify", "head", "key"} {
		fwtest.Contains(t, r.Want(3, "log", command).Stderr, "no log")
	}
	r.Must("init")
	r.StopDaemon()
	key := strings.TrimSpace(r.Must("log", "key"))
	verifier, err := signer.ParseVerifier(key)
	r.ok(err)
	_, err = verifier.Open([]byte(r.Must("log", "head")))
	r.ok(err)

	r.Must("verify", "--key", r.Write("windows.vkey", "\ufeff# laptop\r\n"+key+" \r\n"))
	fwtest.Contains(t, r.Want(1, "verify", "--key", forge.New().Key.String()).Stdout, "this is the log "+verifier.Origin())
	for _, notAKey := range []string{"", key[:len(key)-4], r.path("keys/log.key")} {
		if said := r.Want(2, "verify", "--key", notAKey).Stderr; strings.Contains(said, "PRIVATE") {
			t.Errorf("a private key was repeated: %s", said)
		}
	}

	r.ok(os.Remove(r.path("head")))
	r.Must("log", "recover")
	successor := strings.TrimSpace(r.Must("log", "key"))
	fwtest.Contains(t, r.Want(1, "verify", "--key", key).Stdout, "this is its successor", successor)
	fwtest.Contains(t, r.Must("verify", "--key", successor), "successor", key)
}
