package agenttest

import (
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// A Go program cannot move itself into a namespace. So the test binary is run
// again inside one, under this name, where it opens the ports, hands them back
// and becomes the agent. The servers stay in the test.
const jailer = "agenttest-jailer"

func init() {
	if os.Args[0] == jailer {
		fmt.Fprintln(os.Stderr, enter(strings.Fields(os.Args[1]), os.Args[2:]))
		os.Exit(1)
	}
}

// isolate readies cmd in a new network namespace, with listeners on ports.
func isolate(cmd *exec.Cmd, ports []int) (*jail, error) {
	pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_SEQPACKET|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	outside, inside := os.NewFile(uintptr(pair[0]), "control"), os.NewFile(uintptr(pair[1]), "control")
	defer outside.Close()
	defer inside.Close()
	control, err := net.FileConn(outside)
	if err != nil {
		return nil, err
	}
	j := &jail{cmd: cmd, listeners: map[int]net.Listener{}, control: control.(*net.UnixConn)}

	cmd.Args = append([]string{jailer, strings.Trim(fmt.Sprint(ports), "[]")}, cmd.Args...)
	cmd.Path, cmd.ExtraFiles = "/proc/self/exe", []*os.File{inside}
	cmd.SysProcAttr = &syscall.SysProcAttr{Cloneflags: unix.CLONE_NEWNET, Setsid: true}
	if uid, gid := os.Geteuid(), os.Getegid(); uid != 0 {
		cmd.SysProcAttr.Cloneflags |= unix.CLONE_NEWUSER
		cmd.SysProcAttr.UidMappings = []syscall.SysProcIDMap{{ContainerID: uid, HostID: uid, Size: 1}}
		cmd.SysProcAttr.GidMappings = []syscall.SysProcIDMap{{ContainerID: gid, HostID: gid, Size: 1}}
		cmd.SysProcAttr.AmbientCaps = []uintptr{unix.CAP_NET_ADMIN}
	}
	err = cmd.Start()
	inside.Close()
	for i := 0; err == nil && i < len(ports); i++ {
		var listener net.Listener
		if listener, err = receiveListener(j.control); err == nil {
			j.listeners[ports[i]] = listener
		}
	}
	if err != nil {
		j.close()
		return nil, err
	}
	return j, nil
}

func receiveListener(control *net.UnixConn) (net.Listener, error) {
	rights := make([]byte, unix.CmsgSpace(4))
	_, n, _, _, err := control.ReadMsgUnix(make([]byte, 1), rights)
	if err != nil {
		return nil, err
	}
	messages, err := unix.ParseSocketControlMessage(rights[:n])
	if err != nil || len(messages) != 1 {
		return nil, errors.New("no listener came back")
	}
	fds, err := unix.ParseUnixRights(&messages[0])
	if err != nil {
		return nil, err
	}
	file := os.NewFile(uintptr(fds[0]), "listener")
	defer file.Close()
	return net.FileListener(file)
}

// enter runs inside the namespace, and returns only if it fails.
func enter(ports, args []string) error {
	const control = 3
	if err := loopbackOnly(); err != nil {
		return err
	}
	for _, port := range ports {
		number, err := strconv.Atoi(port)
		if err != nil {
			return err
		}
		listener, err := net.ListenTCP("tcp4", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1), Port: number})
		if err != nil {
			return err
		}
		socket, err := listener.SyscallConn()
		if err != nil {
			return err
		}
		var sendErr error
		err = socket.Control(func(fd uintptr) { sendErr = unix.Sendmsg(control, []byte{0}, unix.UnixRights(int(fd)), nil, 0) })
		if err = errors.Join(err, sendErr); err != nil {
			return err
		}
	}
	if _, err := os.NewFile(control, "control").Read(make([]byte, 1)); err != nil {
		return err
	}
	unix.CloseOnExec(control)
	if err := unix.Prctl(unix.PR_CAP_AMBIENT, unix.PR_CAP_AMBIENT_CLEAR_ALL, 0, 0, 0); err != nil {
		return err
	}
	return syscall.Exec(args[0], args, os.Environ())
}

// loopbackOnly checks that the namespace is bare, and brings loopback up.
func loopbackOnly() error {
	interfaces, err := net.Interfaces()
	if err != nil {
		return err
	}
	if len(interfaces) != 1 || interfaces[0].Flags&net.FlagLoopback == 0 {
		return errors.New("the namespace has interfaces besides loopback")
	}
	socket, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer unix.Close(socket)
	request, err := unix.NewIfreq(interfaces[0].Name)
	if err != nil {
		return err
	}
	request.SetUint16(unix.IFF_UP)
	return unix.IoctlIfreq(socket, unix.SIOCSIFFLAGS, request)
}
