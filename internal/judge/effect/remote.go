package effect

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/judge/effect/place"
	"github.com/fwlog/fwlog/internal/judge/effect/shell"
	"github.com/fwlog/fwlog/internal/sys/lazyregexp"
)

const sshValued = "-b -c -D -E -e -F -I -i -J -L -l -m -O -o -p -P -R -S -W -w"

// remotePrograms reach other machines by anything but HTTP.
var remotePrograms = []program{
	{names: "ssh mosh autossh sftp ssh-copy-id", valued: sshValued, front: true, does: ssh},
	{names: "tailscale", does: opaque, verbs: []program{{names: "ssh", front: true, does: ssh}}},
	{names: "ansible", valued: "-m -a -i -u -l -e --args --module-name", does: func(c *command) {
		c.opaque = true
		if script := c.value("-a --args"); script.Text != "" && listed("command shell raw", orDefault(c.value("-m --module-name"), "command").Text) {
			c.runElsewhere("the hosts "+c.operand(0).Text, allFiles, remoteScript([]shell.Value{script}))
		}
	}},
	{names: "scp", valued: "-c -F -i -J -l -o -P -S", does: copiesOverSSH},
	{names: "rsync", valued: "-e -f --rsh --exclude --include --filter --exclude-from --files-from --port --chmod", does: forReal(rsync)},
	{names: "nc ncat netcat telnet ftp lftp tftp", valued: "-w -p -s -x -q -i -e -c -u", does: netcat},
	{names: "socat", does: socat},
	{names: "dig nslookup host drill ping traceroute whois nmap", valued: "-c -t -p -W -w -i -s", does: lookUpHosts},
	{names: "mail mailx sendmail mutt msmtp swaks", valued: "-s -a -A -c -b -r -f --to --cc --bcc --from", does: sendsMail},
	{names: "ngrok cloudflared localtunnel lt croc wormhole", does: func(c *command) {
		c.emit(events.Effect{Kind: events.EffectSend, Channel: events.ChannelRemote})
	}},
	{names: "open xdg-open wslview", valued: "-a -b", does: func(c *command) {
		for _, name := range c.operands {
			if _, local := localFile(name); !local && strings.Contains(name.Text, "://") {
				c.fetchPage(name, events.ChannelRemote) // the person sees the page, but the request goes out
			}
		}
	}},
}

func ssh(c *command) {
	for _, o := range c.values("-o") {
		if name, script, _ := strings.Cut(strings.Replace(o.Text, " ", "=", 1), "="); listed("proxycommand localcommand", strings.ToLower(name)) {
			c.guess(o.With(strings.ReplaceAll(script, "=", " ")))
		}
	}
	if len(c.operands) > 0 && !c.has("-G -V") {
		host, _, _ := strings.Cut(strings.TrimPrefix(c.operand(0).Text, "ssh://"), ":")
		// Options may follow the host, too.
		script := parseArgs(c.from(1), sshValued, true).operands
		for _, jump := range c.values("-J") {
			c.connect(events.EffectSend, jump)
		}
		e := c.connection(events.EffectSend, c.sshDestination(c.operand(0).With(host)), c.from(1)...)
		c.label(labelFetched)
		onlyLooks := c.runElsewhere(cmp.Or(e.Host, "another machine"), allFiles, remoteScript(script))
		e.Traits = traits(append(e.Traits, when(onlyLooks && !c.has("-L -R -D -W -J -A"), events.TraitReadOnly))...)
		c.request(e)
	}
}

// sshDestination returns the machine that ssh reaches, which an option can make
// another than the one named. A yes to that name must not stand for it.
func (c *command) sshDestination(named shell.Value) shell.Value {
	for _, o := range c.values("-o") {
		if name, value, _ := strings.Cut(strings.Replace(o.Text, " ", "=", 1), "="); strings.EqualFold(name, "hostname") {
			return o.With(strings.Trim(value, " ="))
		}
	}
	return named
}

// sshHost returns the host of an operand such as "me@box:dir".
func sshHost(name shell.Value) (shell.Value, bool) {
	if strings.Contains(name.Text, "://") {
		return name, true
	}
	host, _, remote := strings.Cut(name.Text, ":")
	return name.With(host), remote && host != "" && !strings.Contains(host, "/")
}

func copiesOverSSH(c *command) {
	c.copyAcross(events.ChannelRemote, func(name shell.Value) (shell.Value, bool) {
		host, remote := sshHost(name)
		return c.sshDestination(host), remote
	})
}

// copyAcross notes a copy whose last operand is the target. hostOf tells which
// operands are on another machine, and where.
func (c *command) copyAcross(channel events.Channel, hostOf func(shell.Value) (shell.Value, bool)) {
	if len(c.operands) < 2 {
		return
	}
	sources, target := c.operands[:len(c.operands)-1], last(c.operands)
	to, sends := hostOf(target)
	sends = sends || strings.Trim(target.Text, shell.Hole) == "" && c.by != "rsync"
	var contents []shell.Value
	fetches := false
	for _, source := range sources {
		if from, remote := hostOf(source); remote {
			e := requestTo(from)
			e.Channel, fetches = channel, true
			c.request(e)
		} else if sends {
			contents = append(contents, c.readTree(source))
		}
	}
	switch {
	case sends:
		e := requestTo(to)
		e.Kind, e.Channel, e.Bytes = events.EffectSend, channel, c.upload(shell.Join(contents, ""))
		c.emit(e)
	case !fetches:
		c.transfer(c.copyTo)
	case c.has("-r -a --recursive") || strings.HasSuffix(c.by, "sync"):
		c.fill(target, "")
	case c.places().IsDir(c.places().Locate(c.dir, target.Text).Path):
		name := sources[0].Text[strings.LastIndexByte(sources[0].Text, ':')+1:]
		c.modify(target.With(target.Text + "/" + path.Base(name)))
	default:
		c.modify(target)
	}
}

// plainPattern matches those that rsync and aws read alike, and as [path.Match] does.
var plainPattern = lazyregexp.New(`^[\w.*?][\w.*?-]{0,63}$`)

// excludedFrom returns the patterns of files that a copy of one folder is sure to leave out.
func (c *command) excludedFrom(folder place.Place) (patterns []string) {
	const most = 32
	given := texts(c.values("--exclude"))
	switch {
	case len(given) > most, c.by != "rsync" && !strings.HasPrefix(c.by, "aws s3"):
	case len(c.operands) != 2, c.places().Locate(c.dir, c.operand(0).Text).Path != folder.Path:
	// Other rules can bring a file back, and the call may have copied one to another name.
	case c.hasPart("--include-from"), c.outer.hasPart("--include"), c.has("-f -F --filter --exclude-from --files-from"):
	case slices.ContainsFunc(given, func(rule string) bool { return hasAnyPrefix(rule, "+ !") || strings.Contains(rule, shell.Hole) }):
	case slices.ContainsFunc(c.writes, func(file string) bool { return place.Under(file, folder.Path) }):
	default:
		patterns = slices.DeleteFunc(given, func(pattern string) bool { return !plainPattern.MatchString(pattern) })
	}
	return patterns
}

func rsync(c *command) {
	if c.has("-n") {
		return
	}
	for i, name := range c.operands {
		if _, remote := sshHost(name); !remote && i < len(c.operands)-1 && strings.HasSuffix(name.Text, "/") {
			c.operands[i].Text += "." // what the folder holds, not the folder
		}
	}
	copiesOverSSH(c)
	target := last(c.operands)
	switch _, remote := sshHost(target); {
	case !c.has("--delete --delete-before --delete-after --delete-during --delete-delay --delete-excluded --del"):
	case remote:
		erasesData(c)
	default:
		c.remove(target.With(target.Text+"/*"), true)
		c.aimMirror(target)
	}
}

func netcat(c *command) {
	host := orDefault(c.value("-u"), c.operand(0).Text)
	switch {
	case c.has("-U"):
		c.callSocket(host)
	case c.has("-l --listen"):
		c.connect(events.EffectSend, shell.Unknown(nil))
	case c.has("-z"):
		c.connect(events.EffectFetch, host)
	case host.Text != "":
		c.connect(events.EffectSend, host)
	}
	if c.has("-e -c --exec --sh-exec") {
		c.emit(events.Effect{Kind: events.EffectRunStream})
	}
}

func socat(c *command) {
	for _, address := range c.operands {
		kind, rest, _ := strings.Cut(address.Text, ":")
		rest, _, _ = strings.Cut(rest, ",")
		switch kind = strings.ToLower(kind); {
		case listed("exec system", kind):
			c.emit(events.Effect{Kind: events.EffectRunStream})
		case listed("file open gopen", kind):
			c.read(address.With(rest))
		case strings.HasPrefix(kind, "unix"):
			c.callSocket(address.With(rest))
		}
	}
	for _, address := range c.operands {
		kind, rest, _ := strings.Cut(strings.ToLower(address.Text), ":")
		if rest, _, _ = strings.Cut(rest, ","); hasAnyPrefix(kind, "tcp udp openssl ssl") && !strings.Contains(kind, "-l") {
			c.connect(events.EffectSend, address.With(rest), shell.Unknown(c.flow))
		}
	}
}

// lookUpHosts counts a name as data, since whoever serves its domain sees it.
func lookUpHosts(c *command) {
	for _, name := range c.operands {
		if name.Text = strings.TrimPrefix(name.Text, "@"); !strings.Contains(name.Text, ".") && name.Known() {
			continue
		}
		e := requestTo(name)
		e.Channel, e.Bytes = events.ChannelRemote, c.upload(name)
		c.request(e)
	}
}
