package proxy_test

import (
	"crypto/ed25519"
	"fmt"
	"net"
	"net/http"
	"net/http/cgi"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/crypto/ssh"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/test/fwtest"
)

// exec runs a program with the proxy's variables and no others, and returns all that it prints.
func (r *rig) exec(program string, args ...string) string {
	r.check(os.WriteFile(filepath.Join(r.userHome, "ca.pem"), r.proxy.CA(), 0o600))
	cmd := exec.CommandContext(r.t.Context(), fwtest.Need(r.t, program), args...)
	cmd.Dir, cmd.Env = r.project(), append([]string{"HOME=" + r.userHome, "PATH=" + os.Getenv("PATH"), "GIT_CONFIG_NOSYSTEM=1"}, r.inside...)
	out, _ := cmd.CombinedOutput()
	return string(out)
}

func TestRealClientsTrustTheRunsAuthority(t *testing.T) {
	fwtest.Long(t, "it starts curl, Node and Python")
	r := newRig(t, "")
	r.store(secret, events.Binding{Name: "api", Host: "api.example.com"})
	r.serve(tellSecret)
	r.check(r.startRun(run{env: []string{"KEY=key vault://api"}}))
	const address = "https://api.example.com/"
	fwtest.Contains(t, r.exec("curl", "-sS", "-H", "X-Key: "+r.getenv("KEY"), address), "header true")
	fwtest.Contains(t, r.exec("node", "-e", `fetch(process.argv[1], {headers: {"X-Key": process.env.KEY}}).then(r => r.text()).then(console.log)`, address), "header true")
	fwtest.Contains(t, r.exec("python3", "-c", `import os, sys, urllib.request as u
print(u.urlopen(u.Request(sys.argv[1], headers={"X-Key": os.environ["KEY"]})).read())`, address), "header true")
}

func TestGitFetchesFromALimitedForgeAndCannotPush(t *testing.T) {
	fwtest.Long(t, "it starts git on both sides")
	r := newRig(t, "[hosts]\nlimit = ['GET git.example.com', 'POST git.example.com/*/git-upload-pack']")
	r.store(secret, events.Binding{Name: "token", Host: "git.example.com"})
	repo := fwtest.NewRepo(t)
	repo.Commit(map[string]string{"a.txt": "one\n"})
	forge := &cgi.Handler{
		Path: fwtest.Need(t, "git"), Args: []string{"http-backend"},
		Env: []string{"GIT_PROJECT_ROOT=" + repo.Dir, "GIT_HTTP_EXPORT_ALL=1", "REMOTE_USER=me", "HOME=" + r.userHome},
	}
	r.serve(func(w http.ResponseWriter, req *http.Request) {
		if _, password, _ := req.BasicAuth(); password != secret {
			w.Header().Set("WWW-Authenticate", `Basic realm="git"`)
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		forge.ServeHTTP(w, req)
	})
	r.check(r.startRun(run{env: []string{"TOKEN=vault://token"}}))
	said := r.exec("git", "clone", "https://me:"+r.getenv("TOKEN")+"@git.example.com/.git", ".")
	if got, err := os.ReadFile(filepath.Join(r.project(), "a.txt")); string(got) != "one\n" {
		t.Fatalf("the clone has %q (%v):\n%s", got, err, said)
	}
	fwtest.Contains(t, r.exec("git", "push", "origin", "HEAD:refs/heads/new"), "403")
	fwtest.Contains(t, strings.Join(r.acts(), "\n"), "deny POST git.example.com/.git/git-receive-pack")
}

func TestGitReachesItsOriginOverSSH(t *testing.T) {
	fwtest.Long(t, "it starts git, ssh and fwlog")
	fwtest.Need(t, "ssh")
	r := newRig(t, "")
	_, key, _ := ed25519.GenerateKey(nil)
	hostKey, err := ssh.NewSignerFromKey(key)
	r.check(err)
	config := &ssh.ServerConfig{NoClientAuth: true}
	config.AddHostKey(hostKey)
	const commit = "1234567890123456789012345678901234567890"
	r.servePort("22", func(conn net.Conn) {
		_, channels, requests, err := ssh.NewServerConn(conn, config)
		if err != nil {
			return
		}
		go ssh.DiscardRequests(requests)
		for opening := range channels {
			channel, requests, _ := opening.Accept()
			for request := range requests {
				if _ = request.Reply(true, nil); request.Type == "exec" {
					fmt.Fprintf(channel, "003d%s refs/heads/main\n0000", commit)
					_, _ = channel.Read(make([]byte, 4))
					_, _ = channel.SendRequest("exit-status", false, make([]byte, 4))
					channel.Close()
				}
			}
		}
	})
	const own = "ssh -F /dev/null -o UserKnownHostsFile=/dev/null -o StrictHostKeyChecking=no -o PubkeyAuthentication=no"
	r.check(r.startRun(run{origin: "git@git.example:team/app.git", outside: []string{"GIT_SSH_COMMAND=" + own}}))
	self, err := os.Executable()
	r.check(err)
	r.inside = append(r.inside, "GIT_SSH_COMMAND="+strings.Replace(r.getenv("GIT_SSH_COMMAND"), self, filepath.Join(fwtest.Programs(t), "fwlog"), 1))
	fwtest.Contains(t, r.exec("git", "ls-remote", "git@git.example:team/app.git"), commit+"\trefs/heads/main")
	fwtest.Contains(t, r.exec("git", "ls-remote", "git@other.example:team/app.git"), "(other.example:22) [sandbox-host]", "fwlog queue approve")
	r.wantDialled(publicAddress + ":22")
}
