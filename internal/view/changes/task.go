package changes

import (
	"slices"

	"github.com/fwlog/fwlog/internal/judge/task"
	"github.com/fwlog/fwlog/projections"
)

// AddTasks adds the latest task of each of the report's workspaces, unless that had
// ended before the session began. status says how one stands.
func (r *Report) AddTasks(state *projections.State, status func(*projections.Task) (task.Status, error)) error {
	for _, id := range r.Sessions {
		session := state.Session(id)
		if session == nil {
			continue
		}
		t := state.Tasks[session.Workspace]
		if t == nil || !t.Ended.IsZero() && t.Ended.Seq < session.First.Seq || t.Started.Seq > session.Last.Seq ||
			slices.ContainsFunc(r.Tasks, func(s task.Status) bool { return s.Task == t.Started.Seq }) {
			continue
		}
		s, err := status(t)
		if err != nil {
			return err
		}
		r.Tasks = append(r.Tasks, s)
	}
	return nil
}

func (r *Report) taskSections() []section {
	tasks := section{title: "Task", header: []string{"Objective", "Status", "Note"}, logged: []int{0}}
	evidence := section{title: "Evidence", header: []string{"Name", "State", "Grade", "Event", "What", "Note"}, logged: []int{0, 4, 5}}
	for _, s := range r.Tasks {
		tasks.rows = append(tasks.rows, []string{s.Objective, s.Verdict(), s.History()})
		for _, item := range s.Evidence {
			evidence.rows = append(evidence.rows, []string{item.Name, string(item.State), item.Basis(), item.EventText(), item.What(), item.Why})
		}
	}
	return []section{tasks, evidence}
}
