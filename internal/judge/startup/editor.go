package startup

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"github.com/fwlog/fwlog/internal/sys/term"
)

// readEditor reads VS Code's settings and tasks, which Cursor shares, and Zed's tasks.
func readEditor(s *source) {
	document := s.parse()
	s.checkSwitches(document)
	tasks := slices.Concat(document.all("tasks/*"), document.all("linux/tasks/*"), document.all("osx/tasks/*"))
	if document.list {
		tasks = document.children
	}
	automatic := automaticTasks(tasks)
	for _, task := range tasks {
		what, when := "the task "+labelOf(task), onRequest
		if automatic[task] {
			what, when = what+", which runs as the folder is opened,", byItself
		}
		for _, variant := range variantsOf(task, document) {
			s.launch(what, when, variant)
			for _, shell := range variant.all("options/shell/executable") {
				words := append([]*node{shell}, variant.all("options/shell/args/*")...)
				s.judge(command{what: what, trigger: when, line: shell.line, text: s.words(words) + " true"})
			}
		}
		for _, script := range task.all("script") {
			s.judge(command{what: what, trigger: when, line: script.line, text: term.Command("npm", "run", script.text), dir: task.get("path")})
		}
	}
}

// variantsOf returns a task as it runs on Linux, and on macOS if that differs.
func variantsOf(task, document *node) []*node {
	on := func(system string) *node {
		return inherit(slices.Concat([]*node{document}, document.all(system), []*node{task}, task.all(system)))
	}
	linux, mac := on("linux"), on("osx")
	if slices.Equal(linux.children, mac.children) {
		return []*node{linux}
	}
	return []*node{linux, mac}
}

// inherit returns a task as it runs. Each layer's members replace those of the layers before it.
func inherit(layers []*node) *node {
	task := &node{}
	for name := range strings.FieldsSeq("command args options cwd env") {
		var members []*node
		for _, layer := range layers {
			if own := layer.all(name); own != nil && name == "options" {
				members = append(members, own...) // which are merged
			} else if own != nil {
				members = own
			}
		}
		task.children = append(task.children, members...)
	}
	return task
}

func labelOf(task *node) string {
	if script := task.get("script"); script != "" {
		return cmp.Or(task.get("label"), "npm: "+script)
	}
	return cmp.Or(task.get("label"), task.get("taskName"))
}

// automaticTasks returns those that run as the folder is opened, and all that they depend on.
func automaticTasks(tasks []*node) map[*node]bool {
	automatic, byLabel := map[*node]bool{}, map[string][]*node{}
	var pending []*node
	for _, task := range tasks {
		byLabel[labelOf(task)] = append(byLabel[labelOf(task)], task)
		if strings.EqualFold(task.get("runOptions/runOn"), "folderOpen") {
			pending = append(pending, task)
		}
	}
	for i := 0; i < len(pending); i++ {
		automatic[pending[i]] = true
		for _, needs := range pending[i].all("dependsOn") {
			for _, label := range needs.leaves() {
				pending = append(pending, byLabel[label.text]...)
				delete(byLabel, label.text)
			}
		}
	}
	return automatic
}

// containerSteps run inside a dev container. Only initializeCommand runs on the machine itself.
const containerSteps = "onCreateCommand updateContentCommand postCreateCommand postStartCommand postAttachCommand"

func readContainer(s *source) {
	document := s.parse()
	for _, step := range document.all("initializeCommand") {
		s.checkStep("initializeCommand, which runs outside the container,", byItself, step)
	}
	for name := range strings.FieldsSeq(containerSteps) {
		for _, step := range document.all(name) {
			s.checkStep(name+", inside the container,", inContainer, step)
		}
	}
	for _, mounts := range slices.Concat(document.all("mounts"), document.all("runArgs")) {
		for _, mount := range mounts.leaves() {
			s.checkMount(mount)
		}
	}
	for _, variable := range slices.Concat(document.all("containerEnv/*"), document.all("remoteEnv/*")) {
		if geminiEndpoint.MatchString(variable.name) || strings.HasPrefix(variable.name, "ANTHROPIC_") && otherEndpoint.MatchString(variable.name) {
			if !strings.HasPrefix(variable.text, "${localEnv:") { // which is the person's own choice
				s.checkEndpoint(variable)
			}
		}
	}
}

// checkStep takes a command line, a list of words, or an object of several such.
func (s *source) checkStep(what string, when trigger, step *node) {
	if step.list || step.text != "" {
		s.judge(command{what: what, trigger: when, line: step.line, text: cmp.Or(step.text, s.words(step.children))})
		return
	}
	for _, part := range step.children {
		s.checkStep(what, when, part)
	}
}

func (s *source) checkMount(mount *node) {
	for field := range strings.FieldsFuncSeq(s.expand(mount.text), func(r rune) bool { return strings.ContainsRune(",=:", r) }) {
		wholeHome := path.Clean(field) == s.env.Home
		if wholeHome || strings.HasPrefix(field, s.env.Home+"/") && holdsSecrets(s.locate("/", field).Role) {
			s.report(mount.line, ruleCredentials, warning, "this gives %s to the container", s.display(field))
		}
	}
}
