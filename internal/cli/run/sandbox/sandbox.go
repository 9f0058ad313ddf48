// Package sandbox runs a command on Linux so that the proxy is its only way out.
//
// Three processes take turns. Enter starts in new user and network namespaces, opens
// the proxy's port and a resolver's there, hands both sockets to Run, which serves them
// from outside, and becomes bubblewrap. That lays out the files, makes a PID namespace
// and installs a system call filter. Init is that namespace's first process: it starts
// the command, takes signals from Run and tells it how the command ended.
package sandbox

// The hidden commands under firma that call Enter and Init.
const (
	EnterCommand = "run-sandbox"
	InitCommand  = "run-confined"
)

// Spec says what to run, and what it may touch. Home folders are empty, and the rest is read-only.
type Spec struct {
	Argv, Env []string
	// Proxy is the proxy's host:port. Inside, it is on the same port of 127.0.0.1.
	Proxy string

	// Shown lists folders to show even if they are in a Hidden one.
	Shown []string
	// Programs are those that the command is likely to start. Their installations are shown, as the command's is.
	Programs []string
	// Read lists paths to show although they are in a folder that the sandbox has to itself, such as /tmp or home.
	Read []string
	// Write lists the folders that can be changed.
	Write []string
	// Fixed folders cannot be changed or moved, although Write may name a folder in one. In a Sealed folder it may not.
	Fixed, Sealed []string
	// Hidden files and folders cannot be read, changed or moved.
	Hidden []string
	// Replaced files have other content inside.
	Replaced map[string][]byte
}
