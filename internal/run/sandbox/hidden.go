package sandbox

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/judge/effect/place"
	"github.com/fwlog/fwlog/internal/judge/redact"
	"github.com/fwlog/fwlog/internal/sys/regular"
)

// hideCredentials hides all credentials but the agent's own, and those that the person has named.
func (p *Plan) hideCredentials(known []place.Known) {
	own := p.agentFolder()
	p.hide(filepath.Join(p.env.Home, ".fwlog")) // also when another home is in use
	open := []string{own}
	for _, k := range known {
		if k.Role == events.RoleCredentials && slices.Contains(p.named, resolve(k.Path)) {
			open = append(open, resolve(k.Path)) // to name ~/.kube is to name ~/.kube/config
		}
	}
	for _, k := range known {
		holds := func(dir string) bool { return place.Under(resolve(filepath.Dir(k.Path)), dir) }
		if k.Role == events.RoleCredentials && !slices.ContainsFunc(open, holds) {
			p.hide(k.Path)
			p.hideLinkedKeys(k.Path)
		}
	}
	p.restoreHarmless(known)
	p.standIn(filepath.Join(p.env.Home, ".npmrc"), withoutCredentials)
	if p.request.Agent == "claude" {
		// Claude Code rewrites this file all the time, but it also lists the MCP servers to start.
		for _, dir := range []string{p.env.Home, own} {
			if path := filepath.Join(dir, ".claude.json"); p.visible(resolve(path)) {
				p.standIn(path, func(text string) string { return text })
			}
		}
	}
}

// restoreHarmless puts back what lies among credentials and is none, such as ssh's known hosts.
func (p *Plan) restoreHarmless(known []place.Known) {
	for _, k := range known {
		// The link itself is not followed: one in the workspace could lead to any key.
		path := filepath.Join(resolve(filepath.Dir(k.Path)), filepath.Base(k.Path))
		inHome := place.Under(k.Path, p.env.Home) && !slices.ContainsFunc(p.places.Trees(), func(tree string) bool { return place.Under(k.Path, tree) })
		if (k.Role == "" || k.Role == events.RoleAutorun) && inHome && p.Access(path) == Hidden && !place.Under(path, p.request.GuardHome) {
			p.restore(path)
		}
	}
}

// hide hides what path leads to, if the program could read it and the person has not named it.
func (p *Plan) hide(path string) {
	path = resolve(path)
	if !p.visible(path) || slices.Contains(p.named, path) || unix.Access(path, unix.R_OK) != nil && unix.Access(path, unix.X_OK) != nil {
		return
	}
	p.set(path, Hidden)
}

// hideLinkedKeys hides the credentials that a folder only links to, as it does under
// a manager of dotfiles.
func (p *Plan) hideLinkedKeys(dir string) {
	if slices.Contains(p.named, resolve(dir)) {
		return
	}
	entries, _ := os.ReadDir(dir) // it may be a file
	for _, entry := range entries {
		path := filepath.Join(dir, entry.Name())
		if entry.Type() == fs.ModeSymlink && !isDir(path) && p.places.LocateLink("/", path).Role == events.RoleCredentials {
			p.hide(path)
		}
	}
}

// standIn gives the program an edited copy in place of a file.
func (p *Plan) standIn(path string, edit func(string) string) {
	const most = 256 << 20
	if path = resolve(path); !exists(path) || isDir(path) || slices.Contains(p.named, path) {
		return
	}
	text, err := regular.ReadText(path, most)
	(*meter)(p).Miss(err)
	p.rules[path] = rule{access: Hidden, standIn: append([]byte{}, edit(text)...)}
}

// withoutCredentials keeps the rest of an .npmrc, which names the company's mirror.
func withoutCredentials(npmrc string) string {
	var kept strings.Builder
	for line := range strings.Lines(npmrc) {
		name, _, _ := strings.Cut(line, "=")
		name = strings.TrimSpace(name[strings.LastIndexByte(name, ':')+1:])
		if !strings.HasPrefix(name, "_") && name != "key" && !redact.NamesSecret(name) && redact.Text(line) == line {
			kept.WriteString(line)
		}
	}
	return kept.String()
}

// hideSockets hides those of other programs, which a read-only mount leaves in reach.
func (p *Plan) hideSockets() {
	sockets, err := listSockets()
	(*meter)(p).Miss(err)
	for _, variable := range p.request.Environ {
		sockets = append(sockets, socketOf(variable))
	}
	for _, path := range sockets {
		if path != "" && p.visible(path) && isSocket(path) && !place.Under(resolve(path), p.request.GuardHome) {
			p.hide(path)
		}
	}
}

// socketOf returns the path of the socket that a variable names, or "".
func socketOf(variable string) string {
	_, value, _ := strings.Cut(variable, "=")
	path, _, _ := strings.Cut(strings.TrimPrefix(strings.TrimPrefix(value, "unix://"), "unix:path="), ",")
	if !filepath.IsAbs(path) || !isSocket(path) {
		return ""
	}
	return resolve(path)
}

func isSocket(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().Type() == fs.ModeSocket
}
