package effect

import (
	"path"
	"slices"
	"strings"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/judge/effect/shell"
)

var (
	destroys = forReal(func(c *command) {
		c.emit(events.Effect{Kind: events.EffectDestroy})
	})
	deploys = forReal(func(c *command) {
		c.emit(events.Effect{Kind: events.EffectSend, Channel: events.ChannelCloud, Bytes: c.upload(shell.Unknown(c.flow))})
	})
	showsCredential = emits(events.EffectReadCredential)
)

// cloudPrograms manage infrastructure, storage and containers.
var cloudPrograms = []program{
	{names: "terraform tofu terragrunt", valued: "-chdir -var -var-file -target", does: func(c *command) {
		if c.opaque = true; c.mentions("destroy") { // terragrunt run-all destroy
			destroys(c)
		}
	}, verbs: []program{
		{names: "destroy", does: destroys},
		{names: "apply", does: func(c *command) {
			if deploys(c); c.has("-destroy --destroy") {
				destroys(c)
			}
		}},
		{names: "state workspace", verbs: []program{{names: "rm delete", does: destroys}, {names: "push", does: deploys}}},
	}},
	{names: "kubectl oc k", valued: "-n --namespace --context --kubeconfig --cluster -o --output -f --filename -l --selector -c", does: opaque, verbs: []program{
		{names: "delete drain", does: destroys},
		{names: "apply create replace patch edit scale set rollout exec cp run expose label annotate", does: func(c *command) {
			if !c.mentions("status history") {
				c.readAll(c.values("-f --filename --from-env-file"))
				deploys(c)
			}
		}},
		{names: "get", does: func(c *command) {
			if kind, _, _ := strings.Cut(c.operand(0).Text, "/"); listed("secret secrets", kind) && c.given("-o --output") && !listed("name wide", c.value("-o --output").Text) {
				showsCredential(c)
			}
		}},
		{names: "config", does: onlyWith("--raw", showsCredential)},
	}},
	{names: "helm", valued: "-n --namespace --kube-context -f --version --set", does: opaque, verbs: []program{
		{names: "uninstall delete del un", does: destroys}, {names: "install upgrade push rollback", does: deploys},
	}},
	{
		names: `gcloud az doctl eksctl pulumi cdk cdktf sam sst serverless sls fly flyctl heroku vercel netlify firebase wrangler railway
			supabase hcloud`,
		valued: "--project --region --zone -g --resource-group -n --name -a --app -s --stack --profile --format -o --output --query -e --env", does: cloudCommand,
	},
	{names: "aws", valued: "--profile --region --endpoint-url --output --query --exclude --include --acl --content-type --cache-control --body", does: aws, verbs: []program{
		{names: "s3", verbs: []program{
			{names: "cp sync mv", does: copiesToBucket},
			{names: "rb", does: destroys},
			{names: "rm", does: removesFromBucket},
			{names: "mb website", does: deploys},
		}},
	}},
	{names: "gsutil s3cmd s5cmd azcopy rclone", valued: "-h -o -x --exclude --include --config", does: opaque, verbs: []program{
		{names: "cp mv rsync sync put get copy copyto move moveto", does: copiesToBucket},
		{names: "rb purge", does: destroys},
		{names: "rm del delete remove", does: removesFromBucket},
		{names: "rcat pipe", does: deploys},
	}},
	{names: "docker podman nerdctl buildah", valued: "-H --host --context --config", does: opaque, verbs: []program{
		{names: "push", does: pushesImage},
		{names: "pull", valued: "--platform", does: func(c *command) { c.touchesHost(c.operand(0)) }},
		{names: "image manifest compose", valued: "-f -p", does: opaque, verbs: []program{{names: "push", does: pushesImage}}},
		{names: "build buildx", valued: "-t --tag -f", does: func(c *command) {
			if c.opaque = true; c.has("--push") {
				c.operands = c.values("-t --tag")
				pushesImage(c)
			}
		}},
		{names: "run create exec", does: runsContainer},
	}},
}

// cloudCommand goes by the verb, which these programs put after any number of nouns.
func cloudCommand(c *command) {
	at := slices.IndexFunc(c.operands, func(v shell.Value) bool { return listed("cp rsync", v.Text) })
	switch c.opaque = true; {
	case c.mentions("list show describe get ls logs status help preview dev"):
	case c.mentions("delete destroy remove rm down purge apps:destroy pg:reset"):
		destroys(c)
	case c.mentions("print-access-token print-identity-token get-access-token auth:token access"), c.mentions("auth") && c.mentions("token"):
		showsCredential(c)
	case at >= 0:
		c.operands = c.from(at + 1)
		copiesToBucket(c)
	case c.mentions("deploy publish up create update set put push upload upload-batch submit ssh scp"), c.by == "vercel" && len(c.operands) == 0:
		c.readAll(c.values("--file -f"))
		deploys(c)
	}
}

func aws(c *command) {
	switch action := c.operand(1).Text; {
	case last(c.operands).Text == "help":
	case hasAnyPrefix(action, "delete- terminate- deregister- purge-"):
		destroys(c)
	case listed("get-secret-value export-credentials get-session-token create-access-key", action),
		c.operand(0).Text == "configure" && action == "get" && strings.Contains(c.operand(2).Text, "secret"), c.has("--with-decryption"):
		showsCredential(c)
	case action == "" || hasAnyPrefix(action, "describe- list get- head- wait tail scan query filter- login validate- lookup-"):
	default:
		c.readAll(c.values("--body"))
		for _, word := range c.words {
			if _, file, ok := strings.Cut(word.Text, "://"); ok && hasAnyPrefix(word.Text, "file:// fileb://") {
				c.read(word.With(file))
			}
		}
		deploys(c)
	}
}

// bucketHost returns the host that stands for a bucket, or for one of rclone's remotes.
func bucketHost(name shell.Value) (shell.Value, bool) {
	scheme, rest, _ := strings.Cut(name.Text, "://")
	bucket, _, _ := strings.Cut(rest, "/")
	switch scheme {
	case "s3":
		return name.With(bucket + ".s3.amazonaws.com"), true
	case "gs":
		return name.With(bucket + ".storage.googleapis.com"), true
	}
	return sshHost(name)
}

var copiesToBucket = forReal(func(c *command) { c.copyAcross(events.ChannelCloud, bucketHost) })

func removesFromBucket(c *command) {
	if deploys(c); c.has("-r -R --recursive") {
		destroys(c)
	}
}

func pushesImage(c *command) {
	e := events.Effect{Kind: events.EffectSend, Channel: events.ChannelPackage}
	if registry, _, ok := strings.Cut(c.operand(0).Text, "/"); ok && (strings.ContainsAny(registry, ".:") || registry == "localhost") {
		to := requestTo(shell.Text(registry))
		e.Host, e.Network = to.Host, to.Network
	}
	c.emit(e)
}

// runsContainer notes the mounts that hand a container more than the project.
func runsContainer(c *command) {
	if c.opaque = true; c.has("-i --interactive") && c.stdin == nil && listed("sh bash zsh ash", path.Base(last(c.words).Text)) {
		c.opensPrompt()
	}
	for _, mount := range parseArgs(c.words, "-v --volume", false).values("-v --volume") {
		source, _, _ := strings.Cut(mount.Text, ":")
		if source = c.withHome(source); !strings.HasPrefix(source, "/") {
			continue
		}
		switch p := c.places().Content(c.places().Locate(c.dir, source)); p.Role {
		case events.RoleCredentials, events.RoleGuardKeys:
			c.emitAt(events.EffectRead, p)
		case events.RoleGuard:
			c.emitAt(events.EffectWrite, p)
		}
	}
}
