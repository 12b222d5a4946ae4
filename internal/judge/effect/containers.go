package effect

import (
	"cmp"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/judge/effect/shell"
)

const (
	containerValued = `-e -u -w -v -p -l -m -h --env --env-file --user --workdir --volume --mount --publish --name --network --net --entrypoint
		--platform --label --memory --cpus --gpus --hostname --add-host --cap-add --device --restart --pull --volumes-from --shm-size --index`
	composeValued = "-f -p --file --project-name --env-file --profile --project-directory"
)

var runsInContainer = program{names: "run create exec", valued: containerValued, front: true, does: runsContainer}

// containerPrograms run containers, here or in a cluster.
var containerPrograms = []program{
	{names: "docker podman nerdctl buildah", valued: "-H --host --context --config", does: opaque, verbs: []program{
		{names: "push", does: pushesImage},
		{names: "pull", valued: "--platform", does: func(c *command) { c.touchesHost(c.operand(0)) }},
		{names: "image manifest compose container", valued: composeValued, does: opaque, verbs: []program{{names: "push", does: pushesImage}, runsInContainer}},
		{names: "build buildx", valued: "-t --tag -f", does: func(c *command) {
			if c.opaque = true; c.has("--push") {
				c.operands = c.values("-t --tag")
				pushesImage(c)
			}
		}},
		runsInContainer,
	}},
	{names: "docker-compose podman-compose", valued: composeValued, does: opaque, verbs: []program{runsInContainer}},

	{
		names: "kubectl oc k", does: opaque,
		valued: "-n --namespace --context --kubeconfig --cluster -s --server -o --output -f --filename -l --selector -c --container --image",
		verbs: []program{
			{names: "delete drain", does: destroysInCluster},
			{names: "apply create replace patch edit scale set rollout cp expose label annotate", does: func(c *command) {
				if !c.mentions("status history") {
					c.readAll(c.values("-f --filename --from-env-file"))
					changesCluster(c)
				}
				if c.has("--prune") || c.has("--force") && strings.HasSuffix(c.by, "replace") {
					destroysInCluster(c)
				}
			}},
			{names: "rsh", front: true, does: func(c *command) {
				c.literal = max(len(c.operands)-1, 0)
				runsInPod(c)
			}},
			{names: "exec run", does: runsInPod},
			{names: "get", does: func(c *command) {
				if kind, _, _ := strings.Cut(c.operand(0).Text, "/"); listed("secret secrets", kind) && c.given("-o --output") && !listed("name wide", c.value("-o --output").Text) {
					showsCredential(c)
				}
			}},
			{names: "config", does: onlyWith("--raw", showsCredential), verbs: []program{{names: "use-context use set-context", does: switchesCluster}}},
		},
	},
	{names: "kubectx kubens", does: switchesCluster},
	{names: "helm", valued: "-n --namespace --kube-context --kubeconfig -f --version --set", does: opaque, verbs: []program{
		{names: "uninstall delete del un", does: destroysInCluster}, {names: "install upgrade rollback", does: changesCluster}, {names: "push", does: deploys},
	}},
}

func pushesImage(c *command) {
	e := events.Effect{Kind: events.EffectSend, Channel: events.ChannelPackage}
	if registry, _, ok := strings.Cut(c.operand(0).Text, "/"); ok && (strings.ContainsAny(registry, ".:") || registry == "localhost") {
		to := requestTo(shell.Text(registry))
		e.Host, e.Network = to.Host, to.Network
	}
	c.emit(e)
}

// runsContainer follows a container's command, and notes the mounts that hand it more than the project.
func runsContainer(c *command) {
	if c.opaque = true; c.has("-i --interactive") && c.stdin == nil && listed("sh bash zsh ash", path.Base(last(c.words).Text)) {
		c.opensPrompt()
	}
	mounts := parseArgs(c.words, "-v --volume", false).values("-v --volume")
	var lasting []string
	for _, mount := range mounts {
		source, target, _ := strings.Cut(mount.Text, ":")
		target, _, _ = strings.Cut(target, ":")
		lasting = append(lasting, target, "~") // a relative path may be in any of them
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
	if strings.HasSuffix(c.by, "exec") || strings.Contains(c.by, "compose") || c.has("--mount --volumes-from") {
		lasting = allFiles
	}
	c.runElsewhere("the container "+c.operand(0).Text, lasting, remoteProgram(c.from(1)))
}

var (
	changesCluster = forReal(func(c *command) {
		e := events.Effect{Kind: events.EffectSend, Channel: events.ChannelCloud, Bytes: c.upload(shell.Unknown(c.flow))}
		if where, local := c.cluster(); local {
			e.Network = events.NetworkLoopback
		} else if !strings.Contains(where, shell.Hole) {
			e.Scope = where
		}
		c.emit(e)
	})
	destroysInCluster = forReal(func(c *command) {
		if where, local := c.cluster(); !local {
			c.emit(events.Effect{Kind: events.EffectDestroy, Scope: where})
		}
	})
)

func runsInPod(c *command) {
	changesCluster(c)
	lasting := allFiles
	if strings.HasSuffix(c.by, "run") {
		lasting = nil
	}
	if where, local := c.cluster(); !local {
		c.runElsewhere(where, lasting, remoteProgram(c.from(max(1, len(c.operands)-c.literal))))
	}
}

// A kubeContext is a cluster, and the namespace that commands there go to.
type kubeContext struct{ name, namespace string }

func switchesCluster(c *command) {
	switch name := c.operand(0).Text; {
	case c.by == "kubens":
		c.switched.namespace = name
	case strings.HasSuffix(c.by, "set-context"):
		c.switched.namespace = c.value("--namespace").Text
	default:
		c.switched = kubeContext{name: name}
	}
}

// localClusters begin the names that the makers of clusters for one machine give their contexts.
const localClusters = "kind- k3d- minikube docker-desktop docker-for-desktop rancher-desktop orbstack colima microk8s"

// cluster names the cluster and namespace that a command acts on.
func (c *command) cluster() (where string, local bool) {
	option := func(names string) string { return cmp.Or(c.value(names).Text, c.outer.value(names).Text) }
	var config struct {
		Current  string `yaml:"current-context"`
		Contexts []struct {
			Name    string
			Context struct{ Namespace string }
		}
	}
	files := filepath.SplitList(cmp.Or(option("--kubeconfig"), c.variable("KUBECONFIG").Text, "~/.kube/config"))
	if text := c.settingsAt(c.places().Locate(c.dir, c.withHome(files[0]))).Text; c.shell.Spend(parseWork) {
		_ = yaml.Unmarshal([]byte(text), &config) // kubectl itself refuses a broken one
	}
	context := cmp.Or(option("-s --server --cluster"), option("--context --kube-context"), c.switched.name, config.Current)
	namespace := cmp.Or(option("-n --namespace"), c.switched.namespace)
	for _, known := range config.Contexts {
		if known.Name == context {
			namespace = cmp.Or(namespace, known.Context.Namespace)
		}
	}
	if c.given("-A --all-namespaces") {
		namespace = "*"
	}
	local = hasAnyPrefix(context, localClusters) && !slices.ContainsFunc(files, func(file string) bool { return strings.Contains(file, shell.Hole) })
	return "the namespace " + cmp.Or(namespace, "default") + " of the cluster " + cmp.Or(context, "in "+files[0]), local
}
