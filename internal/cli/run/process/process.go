// Package process lets a program stand in front of another one unnoticed, and keep secrets from it.
package process

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"os/signal"
	"runtime"
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"
)

// Passed lists the signals that are handed on. Job control and window size reach a whole process group by themselves.
var Passed = []os.Signal{unix.SIGHUP, unix.SIGINT, unix.SIGQUIT, unix.SIGTERM, unix.SIGUSR1, unix.SIGUSR2, unix.SIGALRM}

// Catch takes over the Passed signals, but for those that are ignored, as under nohup.
// The channel leaves out what a terminal has sent to the child as well.
func Catch() <-chan syscall.Signal {
	caught, passed := make(chan os.Signal, 16), make(chan syscall.Signal, 16)
	for _, s := range Passed {
		if !signal.Ignored(s) {
			signal.Notify(caught, s)
		}
	}
	go func() {
		for s := range caught {
			if isKey := s == unix.SIGINT || s == unix.SIGQUIT; !isKey || !inForeground() {
				passed <- s.(syscall.Signal)
			}
		}
	}()
	return passed
}

func inForeground() bool {
	for fd := range 3 {
		if group, err := unix.IoctlGetInt(fd, unix.TIOCGPGRP); err == nil {
			return group == syscall.Getpgrp()
		}
	}
	return false
}

// Command prepares a child that shares this process's terminal and, on Linux, does not outlive it.
// It must be started and awaited by the calling goroutine.
func Command(argv, env []string) *exec.Cmd {
	runtime.LockOSThread() // the child dies with the thread that started it
	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.Env, cmd.SysProcAttr = env, dieWithParent()
	cmd.Stdin = os.Stdin
	cmd.Stdout = os.Stdout
	cmd.Stderr = os.Stderr
	return cmd
}

// Run runs a child to its end, sending it the signals.
func Run(argv, env []string, signals <-chan syscall.Signal) syscall.WaitStatus {
	cmd := Command(argv, env)
	if err := cmd.Start(); err != nil {
		return NotStarted(err)
	}
	go func() {
		for s := range signals {
			_ = cmd.Process.Signal(s) // it may have ended
		}
	}()
	_ = cmd.Wait() // the status says it all
	return cmd.ProcessState.Sys().(syscall.WaitStatus)
}

// NotStarted reports why a child did not start, and returns the status that a shell would.
func NotStarted(err error) syscall.WaitStatus {
	fmt.Fprintln(os.Stderr, "firma:", err)
	if errors.Is(err, exec.ErrNotFound) || errors.Is(err, fs.ErrNotExist) {
		return 127 << 8
	}
	return 126 << 8
}

// Exit ends this process the way a child ended.
func Exit(status syscall.WaitStatus) {
	if !status.Signaled() {
		os.Exit(status.ExitStatus())
	}
	// Go's runtime turns most fatal signals into an exit status. A shell just dies.
	_ = unix.Exec("/bin/sh", []string{"sh", "-c", fmt.Sprintf("ulimit -c 0; kill -%d $$", status.Signal())}, nil)
	os.Exit(128 + int(status.Signal()))
}

// CloseInherited closes the descriptors that this process was started with, but for the standard three.
func CloseInherited() error {
	entries, err := os.ReadDir("/dev/fd")
	for _, entry := range entries {
		fd, _ := strconv.Atoi(entry.Name())
		// Whatever Go has opened is marked close-on-exec.
		if flags, err := unix.FcntlInt(uintptr(fd), unix.F_GETFD, 0); fd > unix.Stderr && err == nil &&
			flags&unix.FD_CLOEXEC == 0 {
			_ = unix.Close(fd)
		}
	}
	return err
}
