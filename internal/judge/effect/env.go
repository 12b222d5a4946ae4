package effect

// An Env describes the machine and the session that a call runs in. All paths
// are absolute.
type Env struct {
	// Home is the user's home, and Workspace the root of the repository, or
	// else the folder, where the session began.
	Home, Workspace string
	// TempDirs are the folders for temporary files, besides /tmp and /var/tmp.
	// The first is taken as $TMPDIR.
	TempDirs []string
	// Path is the agent's $PATH.
	Path string

	// GuardHome is fwlog's home, and GuardPrograms are fwlog and fwhook.
	GuardHome     string
	GuardPrograms []string
	DaemonPID     int
	// HookFiles are the agents' settings files that hold fwlog's hooks.
	HookFiles []string

	// Recalled is set for a call from the past.
	Recalled *Recalled
}

// Recalled is what a transcript tells of a repository that has since moved on.
type Recalled struct {
	Branch    string
	Worktrees []string
}
