package sandbox

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"net"
	"os"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/fwlog/fwlog/internal/daemon/wire"
)

// This file is what passes between the stage outside a sandbox and the one inside:
//
//	outer -> inner   an order, on a pipe
//	inner -> outer   ready, with the listeners; or failed
//	outer -> inner   goAhead; from then on, a byte for each signal to pass on
//	inner -> outer   exited; or not started

// The inner stage's descriptors, in the order in which package child gives them.
const orderFD, controlFD = 3, 4

// goAhead is no signal's number.
const goAhead = 0

// An order is the program for the inner stage to start, and the ports to open first.
type order struct {
	path          string
	args, environ []string
	ports         []uint16
}

func (o order) encode() ([]byte, error) {
	var ports []byte
	for _, port := range o.ports {
		ports = binary.BigEndian.AppendUint16(ports, port)
	}
	var encoded bytes.Buffer
	err := wire.WriteRequest(&encoded, wire.Request{Method: o.path, Args: [][]byte{
		[]byte(strings.Join(o.args, "\x00")), []byte(strings.Join(o.environ, "\x00")), ports,
	}})
	return encoded.Bytes(), err
}

func readOrder(r io.Reader) (order, error) {
	request, err := wire.ReadRequest(r)
	o := order{path: request.Method, args: strings.Split(string(request.Arg(0)), "\x00"), environ: strings.Split(string(request.Arg(1)), "\x00")}
	for ports := request.Arg(2); len(ports) >= 2; ports = ports[2:] {
		o.ports = append(o.ports, binary.BigEndian.Uint16(ports))
	}
	return o, err
}

type messageKind byte

const (
	readyMessage      messageKind = iota // text says why writes are not watched
	failedMessage                        // text says why
	notStartedMessage                    // number is the errno
	exitedMessage                        // number is the wait status
)

// A message is from the inner stage.
type message struct {
	kind   messageKind
	number uint32
	text   string
	files  []*os.File
	// sender is the inner stage's id outside the sandbox, which the kernel adds.
	sender int
}

const (
	headerSize = 5
	// maxFiles is as many as the kernel passes at once.
	maxFiles = 253
)

func newControl() (ours *net.UnixConn, theirs *os.File, err error) {
	pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_SEQPACKET|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, nil, os.NewSyscallError("socketpair", err)
	}
	file, theirs := os.NewFile(uintptr(pair[0]), "control"), os.NewFile(uintptr(pair[1]), "control")
	defer file.Close()
	var conn net.Conn
	if err = unix.SetsockoptInt(pair[0], unix.SOL_SOCKET, unix.SO_PASSCRED, 1); err == nil {
		conn, err = net.FileConn(file)
	}
	if err != nil {
		theirs.Close()
		return nil, nil, err
	}
	return conn.(*net.UnixConn), theirs, nil
}

// send is for the inner stage.
func (m message) send() error {
	var fds []int
	for _, file := range m.files {
		fds = append(fds, int(file.Fd()))
	}
	var rights []byte
	if len(fds) > 0 {
		rights = unix.UnixRights(fds...)
	}
	body := append(binary.BigEndian.AppendUint32([]byte{byte(m.kind)}, m.number), m.text...)
	return unix.Sendmsg(controlFD, body, rights, nil, unix.MSG_NOSIGNAL)
}

func receive(control *net.UnixConn) (m message, err error) {
	body, extra := make([]byte, 4096), make([]byte, unix.CmsgSpace(4*maxFiles)+unix.CmsgSpace(unix.SizeofUcred))
	n, extraSize, _, _, err := control.ReadMsgUnix(body, extra)
	if errors.Is(err, syscall.ECONNRESET) { // it left a signal unread, but its last message is still there
		n, extraSize, _, _, err = control.ReadMsgUnix(body, extra)
	}
	if err != nil {
		return m, err
	} else if n < headerSize {
		return m, io.EOF
	}
	m = message{kind: messageKind(body[0]), number: binary.BigEndian.Uint32(body[1:]), text: string(body[headerSize:n])}
	parts, err := unix.ParseSocketControlMessage(extra[:extraSize])
	for _, part := range parts {
		if sender, err := unix.ParseUnixCredentials(&part); err == nil {
			m.sender = int(sender.Pid)
		}
		fds, _ := unix.ParseUnixRights(&part) // it is one or the other
		for _, fd := range fds {
			m.files = append(m.files, os.NewFile(uintptr(fd), "from the sandbox"))
		}
	}
	return m, err
}
