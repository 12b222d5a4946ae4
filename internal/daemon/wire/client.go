package wire

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/fwlog/fwlog/internal/sys/home"
	"github.com/fwlog/fwlog/internal/sys/version"
)

// ErrNotRunning means that no daemon listens in the home.
var ErrNotRunning = errors.New("the daemon is not running")

// A Client sends requests to a home's daemon.
type Client struct {
	Home home.Dir
	// Program returns the fwlog program to start as the daemon. When nil, none
	// is started.
	Program func() (string, error)
	// Start, in place of Program, is for a client that is not released together with
	// the program that it starts. It never has a running daemon make way.
	Start func() error
	// Key, when set, keeps a new daemon from beginning a log of its own.
	Key string
	// Abandon, once it is closed, hangs up on the daemon.
	Abandon <-chan struct{}
}

// A request that keeps killing the daemon must not be sent for ever.
const maxAttempts = 4

// Do sends a request and waits for a reply that is [Done]. It has no deadline.
func (c Client) Do(req Request) (Reply, error) {
	if c.Program != nil {
		req.Release = version.Release
	}
	var failure error
	pause := 20 * time.Millisecond
	for range maxAttempts {
		conn, err := c.connect()
		if err != nil {
			return Reply{}, err
		}
		reply, err := c.exchange(conn, req)
		switch {
		case errors.Is(err, errAbandoned):
			return Reply{}, err
		case err != nil:
			req.Again = true
			failure = fmt.Errorf("the daemon went away before it answered; see %s", c.Home.DaemonLog())
		case reply.Status == Done:
			return reply, nil
		case reply.Status == Leaving:
			// The program beside us may be no newer than the daemon that left.
			req.Release = ""
			failure = errors.New("the daemon keeps stopping; try again")
			// Until it has closed its socket, it would give the same answer.
			time.Sleep(pause)
			pause *= 4
		default:
			return Reply{}, errors.New(string(reply.Value(0)))
		}
	}
	return Reply{}, failure
}

var errAbandoned = errors.New("nobody waits for the answer any longer")

// exchange is [Exchange] for as long as the answer is wanted. It closes conn.
func (c Client) exchange(conn *os.File, req Request) (Reply, error) {
	defer conn.Close()
	if c.Abandon == nil {
		return Exchange(withRoot{conn}, req)
	}
	done, abandoned := make(chan struct{}), make(chan bool)
	go func() {
		select {
		case <-c.Abandon:
			// Closing would not end a read that has begun. The daemon may have hung up first.
			_ = syscall.Shutdown(int(conn.Fd()), syscall.SHUT_RDWR)
			abandoned <- true
		case <-done:
			abandoned <- false
		}
	}()
	reply, err := Exchange(withRoot{conn}, req)
	if close(done); <-abandoned && err != nil {
		err = errAbandoned
	}
	return reply, err
}

// Exchange sends one request over conn and reads its reply.
func Exchange(conn io.ReadWriter, req Request) (Reply, error) {
	if err := WriteRequest(conn, req); err != nil {
		return Reply{}, err
	}
	return ReadReply(conn)
}

func (c Client) connect() (*os.File, error) {
	conn, err := Dial(c.Home)
	for range maxAttempts {
		if c.Program == nil && c.Start == nil || !errors.Is(err, ErrNotRunning) {
			break
		}
		if err := c.startDaemon(); err != nil {
			return nil, err
		}
		conn, err = Dial(c.Home)
	}
	return conn, err
}

// Ready is what a daemon writes to its starter once some daemon listens.
// Anything else that it writes says why none does.
const Ready = "ready"

// ReadyFD is the descriptor on which a started daemon reports.
const ReadyFD = 3

func (c Client) startDaemon() error {
	if c.Start != nil {
		return c.Start()
	}
	program, err := c.Program()
	if err != nil {
		return err
	}
	return StartDaemon(program, c.Home, c.Key)
}

// StartDaemon starts a daemon that shares nothing with this process but a pipe
// of its own: an agent waits for every holder of the hook's pipes to exit.
func StartDaemon(program string, dir home.Dir, key string) error {
	null, err := os.OpenFile(os.DevNull, os.O_RDWR, 0)
	if err != nil {
		return err
	}
	defer null.Close()
	report, reporter, err := os.Pipe()
	if err != nil {
		return err
	}
	defer report.Close()

	closeInheritedOnExec()
	args := []string{program, "daemon", "--home", string(dir), "--detached"}
	if key != "" {
		args = append(args, "--key", key)
	}
	daemon, err := os.StartProcess(program, args, &os.ProcAttr{
		Dir: "/",
		Env: keep(os.Environ(), "HOME", "PATH", "USER", "LOGNAME", "LANG", "TZ", "TMPDIR",
			"XDG_RUNTIME_DIR", "DBUS_SESSION_BUS_ADDRESS", "DISPLAY", "WAYLAND_DISPLAY"),
		Files: []*os.File{0: null, 1: null, 2: null, ReadyFD: reporter},
		Sys:   &syscall.SysProcAttr{Setsid: true},
	})
	reporter.Close()
	if err != nil {
		return fmt.Errorf("cannot start the daemon: %w; put fwlog beside fwhook, or install both again", err)
	}
	go daemon.Wait() //nolint:errcheck // Only so that a long-lived client leaves no zombie.

	said, err := io.ReadAll(io.LimitReader(report, 64<<10))
	switch message := strings.TrimSpace(string(said)); {
	case message == Ready:
		return nil
	case message == "" || err != nil:
		return errors.New("the daemon ended as it started; run 'fwlog daemon' to see why")
	default:
		return errors.New(message)
	}
}

func closeInheritedOnExec() {
	dir, err := os.Open("/dev/fd")
	if err != nil {
		return
	}
	defer dir.Close()
	names, _ := dir.Readdirnames(0)
	for _, name := range names {
		if fd, err := strconv.Atoi(name); err == nil && fd > syscall.Stderr {
			syscall.CloseOnExec(fd)
		}
	}
}
