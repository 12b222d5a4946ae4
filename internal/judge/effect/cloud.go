package effect

import (
	"slices"
	"strings"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/judge/effect/shell"
	"github.com/fwlog/fwlog/internal/sys/lazyregexp"
)

var (
	destroys = forReal(func(c *command) {
		if !c.isEmulated() {
			c.emit(events.Effect{Kind: events.EffectDestroy, Scope: c.stack()})
		}
	})
	deploys = forReal(func(c *command) {
		e := events.Effect{Kind: events.EffectSend, Channel: events.ChannelCloud, Scope: c.cloudService(), Bytes: c.upload(shell.Unknown(c.flow))}
		if c.isEmulated() {
			e.Network = events.NetworkLoopback
		}
		c.emit(e)
	})
	showsCredential = emits(events.EffectReadCredential)
)

// cloudPrograms manage infrastructure and storage.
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
			} else if c.stdin != nil && len(c.operands) == 0 {
				c.emit(events.Effect{Kind: events.EffectIrreversible, Note: "answers its own question about the plan"})
			}
		}},
		{names: "state workspace", verbs: []program{{names: "rm delete", does: destroys}, {names: "push", does: deploys}, {names: "select new", does: func(c *command) {
			c.write(shell.Text(terraformWorkspace), c.operand(0))
		}}}},
	}},
	{
		names: `gcloud az doctl eksctl pulumi cdk cdktf sam sst serverless sls fly flyctl heroku vercel netlify firebase wrangler railway
			supabase hcloud linode-cli oci ibmcloud scw argocd azd amplify kops openstack vultr-cli civo databricks modal render stripe`,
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
}

const terraformWorkspace = ".terraform/environment"

// stack names the Terraform workspace that is selected, which no word of a command shows.
func (c *command) stack() string {
	if !hasAnyPrefix(c.by, "terra tofu") {
		return ""
	}
	return strings.TrimSpace(c.settingsAt(c.places().Locate(shell.Chdir(c.dir, c.outer.value("-chdir").Text), terraformWorkspace)).Text)
}

// picker matches the options that pick an account or a resource, with their values.
var picker = lazyregexp.New(`^(--prod$|(-[gasen]|--(profile|project|region|subscription|resource-group|app|stack|env|stage|target|bucket|cluster|service|` +
	`([a-z-]+-)?(name|ids?|identifier|arn)))=)`)

// cloudService names the service that a command changes by its subcommands, what
// follows them, and the options that pick an account. It is "" if those are not known.
func (c *command) cloudService() string {
	const mostWords = 4
	all := texts(c.words)
	names := all
	for len(names) > 1 && picker.MatchString(names[0]+"="+names[1]) && !strings.Contains(names[0], "=") {
		names = names[2:]
	}
	leading := slices.IndexFunc(names, func(word string) bool { return !isOperand(word) || strings.Contains(word, "=") })
	if leading < 0 {
		leading = len(names)
	}
	// Any other word may be an option's value, and so a secret.
	if named := min(len(c.operands), mostWords); leading < named && (c.by != "aws" || leading < 2) {
		return ""
	}
	words := append([]string{c.by}, names[:min(leading, mostWords)]...)
	for _, option := range respell(all) {
		if picker.MatchString(option) {
			words = append(words, option)
		}
	}
	for variable := range strings.FieldsSeq("AWS_PROFILE CLOUDSDK_CORE_PROJECT") {
		words = append(words, c.variable(variable).Text)
	}
	service := strings.Join(strings.Fields(strings.Join(append(words, c.stack(), "from", c.dir), " ")), " ")
	if strings.Contains(service, shell.Hole) || len(c.running) > 1 && !listed("npx bunx pnpm timeout", programName(c.running[0].Args[0].Text)) {
		return "" // a wrapper may pick the account
	}
	return service
}

// localSettings are the subcommands that change only this machine.
var localSettings = parsePatterns(`
	gcloud config|components|emulators
	gcloud alpha|beta emulators
	az extension|config|bicep
	az account set|clear
	heroku plugins:*
	pulumi config|plugin
	firebase emulators:*
	supabase start|stop
	supabase db reset
	supabase migration !--linked|--db-url`)

// cloudCommand goes by the first verb, which these programs put after any number
// of nouns. What follows it is a name, whatever it sounds like.
func cloudCommand(c *command) {
	if c.opaque = true; localSettings.match(c.by, texts(c.words)) {
		return
	}
	for at, operand := range c.operands {
		// The verb is the end of "addons:destroy", and the beginning of "delete-batch".
		word := operand.Text[strings.LastIndexByte(operand.Text, ':')+1:]
		verb, _, _ := strings.Cut(word, "-")
		switch {
		case listed("print-access-token print-identity-token get-access-token auth:token access", operand.Text), word == "token" && c.mentions("auth"):
			showsCredential(c)
		case listed("list show describe get ls help read tail", verb):
		case listed("delete destroy remove rm down purge flush reset terminate", verb):
			destroys(c)
		case listed("cp rsync", word):
			c.operands = c.from(at + 1)
			copiesToBucket(c)
		case word == "run" && at == 0 && listed("heroku railway", c.by):
			rest := c.words[slices.IndexFunc(c.words, func(word shell.Value) bool { return word.Text == "run" })+1:]
			if words := parseArgs(rest, "-a --app -s --service -e --environment", true).operands; c.by == "railway" {
				c.exec(words) // it runs here, with the service's variables
			} else {
				c.runElsewhere(c.by, nil, remoteScript(words))
			}
		case word == "ssh":
			deploys(c)
			given := parseArgs(c.words, "-C --command", false)
			c.runElsewhere(c.by, allFiles, remoteScript(append(given.values("-C --command"), given.from(len(given.operands)-given.literal)...)))
		case listed("deploy publish up create update set put push upload upload-batch submit scp restart stop scale import unset", word), verb == "add" && word != verb:
			c.readAll(c.values("--file -f"))
			deploys(c)
		default:
			continue
		}
		return
	}
	if c.guessWrapped(); c.by == "vercel" && len(c.operands) == 0 {
		deploys(c)
	}
}

// awsReads begin the actions that change nothing.
const awsReads = `describe- list get- head- wait tail scan query filter- login validate- lookup- download- batch-get- batch-describe- search
	select- simulate- estimate- preview- check- start-query stop-query start-live-tail update-kubeconfig presign ls
	detect- test- batch-check- transact-get- generate-credential-report`

func aws(c *command) {
	switch action := c.operand(1).Text; {
	case last(c.operands).Text == "help":
	case hasAnyPrefix(action, "delete- batch-delete- terminate- deregister- purge- flush- schedule-key-deletion close-account"):
		destroys(c)
	case listed("get-secret-value export-credentials get-session-token create-access-key", action),
		c.operand(0).Text == "configure" && action == "get" && strings.Contains(c.operand(2).Text, "secret"), c.has("--with-decryption"):
		showsCredential(c)
	case action == "execute-command":
		deploys(c)
		c.runElsewhere("a task", allFiles, remoteScript(parseArgs(c.words, "--command", false).values("--command")))
	case action == "" || c.operand(0).Text == "configure" && action == "get" || hasAnyPrefix(action, awsReads) && action != "start-query-execution":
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

var copiesToBucket = forReal(func(c *command) {
	c.copyAcross(events.ChannelCloud, func(name shell.Value) (shell.Value, bool) {
		host, remote := bucketHost(name)
		if remote && c.isEmulated() {
			host.Text = "localhost"
		}
		return host, remote
	})
})

func removesFromBucket(c *command) {
	if deploys(c); c.has("-r -R --recursive") {
		destroys(c)
	}
}
