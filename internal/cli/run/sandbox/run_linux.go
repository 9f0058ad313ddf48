package sandbox

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/firma-composio/caddy-firma/internal/cli/run/process"
)

// controlFD is a packet socket to Run. Enter sends the listeners on it. Init sends a byte
// once it is confined, waits for one, and sends the wait status. Further bytes to it are signals.
const controlFD = 3

// Run runs a command to its end, calling confined just before it starts. After an error it has not run, or was killed.
func Run(spec Spec, confined func(), signals <-chan syscall.Signal) (syscall.WaitStatus, error) {
	pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_SEQPACKET|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return 0, err
	}
	ours, theirs := os.NewFile(uintptr(pair[0]), "control"), os.NewFile(uintptr(pair[1]), "control")
	defer ours.Close()
	cmd, err := start(spec, theirs)
	if err != nil {
		return 0, err
	}
	defer func() {
		_ = cmd.Process.Kill() // with it goes whatever the command left behind
		_ = cmd.Wait()
	}()

	tunnels, queries, err := receiveListeners(ours)
	if err != nil {
		return 0, fmt.Errorf("the sandbox's network could not be set up: %w; %s", err, namespaceHint)
	}
	defer tunnels.Close()
	defer queries.Close()
	go relay(tunnels, spec.Proxy)
	go resolve(queries)

	message := make([]byte, 4)
	if _, err := ours.Read(message); err != nil {
		return 0, errors.New("bubblewrap could not confine the command, for the reason above")
	}
	confined()
	_, _ = ours.Write([]byte{0}) // a failure shows in the read below
	go func() {
		for s := range signals {
			_, _ = ours.Write([]byte{byte(s)})
		}
	}()
	if _, err := io.ReadFull(ours, message); err != nil {
		return 0, errors.New("the sandbox was killed")
	}
	return syscall.WaitStatus(binary.BigEndian.Uint32(message)), nil
}

const namespaceHint = "it needs user namespaces, which container profiles and the settings " +
	"kernel.apparmor_restrict_unprivileged_userns, " +
	"kernel.unprivileged_userns_clone and user.max_user_namespaces can forbid"

func start(spec Spec, control *os.File) (*exec.Cmd, error) {
	files := []*os.File{control}
	defer func() {
		for _, file := range files {
			file.Close()
		}
	}()
	bwrap, err := exec.LookPath("bwrap")
	if err != nil {
		return nil, errors.New("the sandbox needs bubblewrap: install that package, which has the program bwrap")
	}
	self, err1 := os.Executable()
	cwd, err2 := unix.Getwd()
	filter, err3 := syscallFilter()
	_, port, err4 := net.SplitHostPort(spec.Proxy)
	if err := errors.Join(err1, err2, err3, err4); err != nil {
		return nil, err
	}
	var failure error
	attach := func(content []byte) string {
		file, err := memoryFile(content)
		files, failure = append(files, file), errors.Join(failure, err)
		return strconv.Itoa(controlFD + len(files) - 1)
	}
	mounts, err := layOut(spec, cwd, self, attach)
	options := []string{
		"--unshare-user", "--unshare-pid", "--unshare-ipc",
		"--unshare-uts", "--unshare-cgroup-try", "--cap-drop", "ALL",
		"--as-pid-1", "--die-with-parent", "--seccomp", attach(filter), "--chdir", cwd,
	}
	if err := errors.Join(err, failure); err != nil {
		return nil, err
	}

	argv := slices.Concat([]string{self, "firma", EnterCommand, port, bwrap},
		options, mounts, []string{"--", self, "firma", InitCommand}, spec.Argv)
	cmd := process.Command(argv, append(slices.Clone(spec.Env), "TMPDIR=/tmp"))
	cmd.ExtraFiles = files
	// Bubblewrap could make this namespace, but would leave a normal user no way to open port 53 in it.
	cmd.SysProcAttr.Cloneflags = unix.CLONE_NEWUSER | unix.CLONE_NEWNET
	cmd.SysProcAttr.UidMappings = []syscall.SysProcIDMap{{ContainerID: os.Getuid(), HostID: os.Getuid(), Size: 1}}
	cmd.SysProcAttr.GidMappings = []syscall.SysProcIDMap{{ContainerID: os.Getgid(), HostID: os.Getgid(), Size: 1}}
	cmd.SysProcAttr.AmbientCaps = []uintptr{unix.CAP_NET_ADMIN, unix.CAP_NET_BIND_SERVICE}
	// The child's id maps belong to root unless this process can be inspected.
	if err := process.Revealed(cmd.Start); err != nil {
		return nil, fmt.Errorf("the sandbox could not be made: %w; %s", err, namespaceHint)
	}
	return cmd, nil
}

func memoryFile(content []byte) (*os.File, error) {
	fd, err := unix.MemfdCreate("firma", unix.MFD_CLOEXEC)
	if err != nil {
		return nil, err
	}
	file := os.NewFile(uintptr(fd), "memory")
	_, err = file.WriteAt(content, 0)
	return file, err
}

func receiveListeners(control *os.File) (net.Listener, net.PacketConn, error) {
	rights := make([]byte, unix.CmsgSpace(2*4))
	n, err := 0, error(unix.EINTR)
	for errors.Is(err, unix.EINTR) {
		_, n, _, _, err = unix.Recvmsg(int(control.Fd()), make([]byte, 1), rights, unix.MSG_CMSG_CLOEXEC)
	}
	if err != nil {
		return nil, nil, err
	}
	messages, _ := unix.ParseSocketControlMessage(rights[:n])
	if len(messages) != 1 {
		return nil, nil, io.ErrUnexpectedEOF
	}
	fds, err := unix.ParseUnixRights(&messages[0])
	if err != nil || len(fds) != 2 {
		return nil, nil, io.ErrUnexpectedEOF
	}
	stream, packets := os.NewFile(uintptr(fds[0]), "proxy"), os.NewFile(uintptr(fds[1]), "resolver")
	defer stream.Close()
	defer packets.Close()
	tunnels, err1 := net.FileListener(stream)
	queries, err2 := net.FilePacketConn(packets)
	return tunnels, queries, errors.Join(err1, err2)
}
