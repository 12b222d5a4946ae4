package effect

import (
	"path"
	"strings"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/judge/effect/shell"
)

// remotePrograms reach other machines by anything but HTTP.
var remotePrograms = []program{
	{names: "ssh mosh autossh sftp ssh-copy-id", valued: "-b -c -D -E -e -F -I -i -J -L -l -m -O -o -p -P -R -S -W -w", front: true, does: ssh},
	{names: "scp", valued: "-c -F -i -J -l -o -P -S", does: func(c *command) { c.copyAcross(events.ChannelRemote, sshHost) }},
	{names: "rsync", valued: "-e -f --rsh --exclude --include --filter --exclude-from --files-from --port --chmod", does: forReal(rsync)},
	{names: "nc ncat netcat telnet ftp lftp tftp", valued: "-w -p -s -x -q -i -e -c -u", does: netcat},
	{names: "socat", does: socat},
	{names: "dig nslookup host drill ping traceroute whois nmap", valued: "-c -t -p -W -w -i -s", does: lookUpHosts},
	{names: "mail mailx sendmail mutt msmtp swaks", valued: "-s -a -A", does: func(c *command) {
		c.readAll(c.values("-a -A"))
		c.emit(events.Effect{Kind: events.EffectSend, Channel: events.ChannelRemote, Bytes: c.upload(shell.Unknown(c.flow))})
	}},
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
		c.connect(events.EffectSend, c.operand(0).With(host), c.from(1)...)
	}
}

// sshHost returns the host of an operand such as "me@box:dir".
func sshHost(name shell.Value) (shell.Value, bool) {
	if strings.Contains(name.Text, "://") {
		return name, true
	}
	host, _, remote := strings.Cut(name.Text, ":")
	return name.With(host), remote && host != "" && !strings.Contains(host, "/")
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

func rsync(c *command) {
	if c.has("-n") {
		return
	}
	for i, name := range c.operands {
		if _, remote := sshHost(name); !remote && i < len(c.operands)-1 && strings.HasSuffix(name.Text, "/") {
			c.operands[i].Text += "." // what the folder holds, not the folder
		}
	}
	c.copyAcross(events.ChannelRemote, sshHost)
	target := last(c.operands)
	if _, remote := sshHost(target); !remote && c.has("--delete --delete-before --delete-after --delete-during --del") {
		c.remove(target.With(target.Text+"/*"), true)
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
