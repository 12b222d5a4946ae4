package e2e

import (
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"testing"

	"github.com/go-json-experiment/json"

	"github.com/fwlog/fwlog/internal/test/fwtest"
)

func TestWgetGetsItsValueAsCurlDoes(t *testing.T) {
	t.Parallel()
	fwtest.Need(t, "wget")
	u, value, server := curlVaultUser(t)
	other, s := newEchoServer(u), u.Start()
	trace := filepath.Join(u.Home, "trace")
	u.Env = append(u.Env, "https_proxy="+other.URL, "WGETRC="+u.Write(filepath.Join(u.Home, ".wgetrc"), "debug = on\nlogfile = "+trace+"\n"))
	wget := "wget -qO- --ca-certificate " + server.certificate + " "
	authorised := wget + "--header 'Authorization: Bearer vault://api' "

	call := s.Shell(authorised + "--post-data=key=vault://api " + server.URL).Want(fwtest.Allowed)
	fwtest.Contains(t, u.shell(call).Stdout, "Bearer vault://api|key=vault://api")
	server.want(echoedRequest{"Bearer " + value, "key=" + url.QueryEscape(value)})
	fwtest.Contains(t, u.shell(call).Stderr, "used already")

	u.shell(s.Shell(wget + "--auth-no-challenge --user me --http-password vault://api --method PUT --body-data '{\n\"key\": \"vault://api\"}' " + server.URL).Want(fwtest.Allowed))
	basic := http.Request{Header: http.Header{}}
	basic.SetBasicAuth("me", value)
	quoted, _ := json.Marshal(value)
	server.want(echoedRequest{basic.Header.Get("Authorization"), "{\n\"key\": " + string(quoted) + "}"})

	s.Shell(authorised+other.URL).Want(fwtest.Refused, "fwlog vault allow api --host")
	s.Shell("wget --header 'Authorization: vault://api' "+server.URL).Want(fwtest.Refused, "-O -")
	u.shell(s.Shell(authorised + "--max-redirect 5 '" + server.URL + "/?redirect=" + other.URL + "'").Want(fwtest.Allowed))
	server.want(echoedRequest{authorization: "Bearer " + value})
	other.want()
	if _, err := os.Stat(trace); err == nil {
		t.Error("wget read the user's wgetrc")
	}
}
