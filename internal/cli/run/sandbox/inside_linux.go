package sandbox

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"os/exec"
	"os/signal"
	"runtime"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/firma-composio/caddy-firma/internal/cli/run/process"
)

// Enter takes the proxy's port and then bubblewrap's command line. It returns only on failure.
func Enter(args []string) error {
	if len(args) < 2 {
		return errors.New("this command is for `caddy firma run --sandbox` to call")
	}
	if err := raiseLoopback(); err != nil {
		return fmt.Errorf("bringing up loopback: %w", err)
	}
	tunnels, err1 := net.Listen("tcp4", "127.0.0.1:"+args[0])
	queries, err2 := net.ListenPacket("udp4", resolverHost+":53")
	if err := errors.Join(err1, err2); err != nil {
		return err
	}
	stream, err1 := tunnels.(*net.TCPListener).File()
	packets, err2 := queries.(*net.UDPConn).File()
	if err := errors.Join(err1, err2); err != nil {
		return err
	}
	err := unix.Sendmsg(controlFD, []byte{0}, unix.UnixRights(int(stream.Fd()), int(packets.Fd())), nil, 0)
	if err := errors.Join(err, stream.Close(), packets.Close()); err != nil {
		return err
	}

	// Ctrl-C would otherwise end bubblewrap, and with it the command, before that could tidy up.
	signal.Ignore(process.Passed...)
	runtime.LockOSThread() // capabilities and the death signal are a thread's
	err1 = unix.Prctl(unix.PR_CAP_AMBIENT, unix.PR_CAP_AMBIENT_CLEAR_ALL, 0, 0, 0)
	err2 = unix.Prctl(unix.PR_SET_PDEATHSIG, uintptr(unix.SIGKILL), 0, 0, 0)
	if err := errors.Join(err1, err2); err != nil {
		return err
	}
	return unix.Exec(args[1], args[1:], os.Environ())
}

func raiseLoopback() error {
	fd, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer func() { _ = unix.Close(fd) }()
	request, err := unix.NewIfreq("lo")
	if err != nil {
		return err
	}
	request.SetUint16(unix.IFF_UP | unix.IFF_LOOPBACK | unix.IFF_RUNNING)
	return unix.IoctlIfreq(fd, unix.SIOCSIFFLAGS, request)
}

// Init runs the command, and returns once it has told Run how that ended.
func Init(argv []string) error {
	if os.Getpid() != 1 || len(argv) == 0 {
		return errors.New("this command is for `caddy firma run --sandbox` to call")
	}
	// A socket or folder that the caller's shell left open would lead outside.
	unix.CloseOnExec(controlFD)
	if err := errors.Join(process.CloseInherited(), process.Conceal(nil)); err != nil {
		return err
	}
	// Handled, and so no longer ignored in the command. Run sends those that are meant for it.
	signal.Notify(make(chan os.Signal, 1), process.Passed...)
	control, message := os.NewFile(controlFD, "control"), make([]byte, 1)
	if _, err := control.Write(message); err != nil {
		return err
	}
	if _, err := control.Read(message); err != nil {
		return err
	}
	status, err := supervise(argv, control)
	if err != nil {
		return err
	}
	_, err = control.Write(binary.BigEndian.AppendUint32(nil, uint32(status)))
	return err
}

func supervise(argv []string, control *os.File) (status syscall.WaitStatus, err error) {
	cmd := process.Command(argv, os.Environ())
	if err := cmd.Start(); err != nil {
		if errors.Is(err, exec.ErrNotFound) || errors.Is(err, fs.ErrNotExist) {
			err = fmt.Errorf("%w; if it is installed in your home folder or under %s, show its folder with --read",
				err, strings.Join(private, " or "))
		}
		return process.NotStarted(err), nil
	}
	go func() {
		for message := make([]byte, 1); ; {
			if _, err := control.Read(message); err != nil {
				os.Exit(1) // Run is gone
			}
			_ = cmd.Process.Signal(syscall.Signal(message[0])) // it may have ended
		}
	}()
	for { // orphans are this process's to reap too
		pid, err := syscall.Wait4(-1, &status, 0, nil)
		if pid == cmd.Process.Pid || err != nil && !errors.Is(err, unix.EINTR) {
			return status, err
		}
	}
}
