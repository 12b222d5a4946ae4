package feed

import (
	"cmp"
	"slices"
	"strings"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/sys/version"
	"github.com/fwlog/fwlog/internal/view/query"
)

const ocsfVersion = "1.8.0"

// The values of OCSF's enumerations that are used here.
const (
	ocsfOther = 99 // of any of them; the caption beside it then says what

	categoryApplication = 6
	classAPIActivity    = 6003

	actionAllowed, actionDenied, actionObserved                 = 1, 2, 3
	dispositionAllowed, dispositionBlocked, dispositionDetected = 1, 2, 15
	statusSuccess, statusFailure                                = 1, 2
)

type ocsfEvent struct {
	CategoryUID  int          `json:"category_uid"`
	ClassUID     int          `json:"class_uid"`
	TypeUID      int          `json:"type_uid"`
	ActivityID   int          `json:"activity_id"`
	ActivityName events.Type  `json:"activity_name"`
	Time         int64        `json:"time"`
	SeverityID   severity     `json:"severity_id"`
	Severity     string       `json:"severity"`
	Message      string       `json:"message"`
	Metadata     ocsfMetadata `json:"metadata"`
	Device       ocsfDevice   `json:"device"`
	Actor        ocsfActor    `json:"actor,omitzero"`

	API       ocsfAPI      `json:"api,omitzero"`
	Source    ocsfObject   `json:"src_endpoint,omitzero"`
	Resources []ocsfObject `json:"resources,omitempty"`
	StatusID  int          `json:"status_id,omitzero"`

	ActionID      int        `json:"action_id,omitzero"`
	Action        string     `json:"action,omitzero"`
	DispositionID int        `json:"disposition_id,omitzero"`
	Disposition   string     `json:"disposition,omitzero"`
	Policy        ocsfObject `json:"policy,omitzero"`
	IsAlert       bool       `json:"is_alert"`

	Unmapped struct {
		Fwlog query.Row `json:"fwlog"`
	} `json:"unmapped"`
}

type ocsfMetadata struct {
	Version     string      `json:"version"`
	Profiles    []string    `json:"profiles"`
	Product     ocsfProduct `json:"product"`
	UID         string      `json:"uid"`
	OriginalUID string      `json:"original_event_uid"`
	Sequence    uint64      `json:"sequence"`
	EventCode   events.Type `json:"event_code"`
}

type ocsfProduct struct {
	Name    string `json:"name"`
	Vendor  string `json:"vendor_name"`
	Version string `json:"version"`
}

// An ocsfObject is any of OCSF's objects of which we know only what it is called.
type ocsfObject struct {
	Name string `json:"name,omitzero"`
	UID  string `json:"uid,omitzero"`
	Type string `json:"type,omitzero"`
}

type ocsfDevice struct {
	ocsfObject
	TypeID int `json:"type_id"` // always unknown
}

type ocsfActor struct {
	App     string     `json:"app_name,omitzero"`
	Session ocsfObject `json:"session,omitzero"`
}

type ocsfAPI struct {
	Operation string     `json:"operation"`
	Request   ocsfObject `json:"request,omitzero"`
}

// OCSF is the format of the Open Cybersecurity Schema Framework. A tool call's
// decision and result are API Activity, and any other event is a Base Event. Each
// holds the whole of its [JSON] under unmapped.fwlog.
func OCSF(row query.Row) ([]byte, error) {
	level, machine := severityOf(row.Event), ocsfObject{Name: row.Machine, UID: row.Origin}
	out := ocsfEvent{
		ActivityID: ocsfOther, ActivityName: row.Type, Time: row.Time.UnixMilli(),
		SeverityID: level, Severity: level.String(), IsAlert: level >= medium, Message: summary(row),
		Metadata: ocsfMetadata{
			Version: ocsfVersion, Profiles: []string{"host", "security_control"},
			Product: ocsfProduct{"fwlog", "fwlog", version.Release},
			UID:     eventID(row), OriginalUID: row.ID.String(), Sequence: row.Seq, EventCode: row.Type,
		},
		Device: ocsfDevice{ocsfObject: machine},
		Actor:  ocsfActor{row.Agent, ocsfObject{UID: row.Session}},
	}
	out.Unmapped.Fwlog = row
	if row.IsCall() {
		out.CategoryUID, out.ClassUID, out.Source = categoryApplication, classAPIActivity, machine
		// The class requires both.
		out.Actor.App, out.API = cmp.Or(row.Agent, "unknown"), ocsfAPI{cmp.Or(row.Tool, "unknown"), ocsfObject{UID: row.Call}}
	}
	out.TypeUID = out.ClassUID*100 + out.ActivityID
	switch {
	case row.Type == events.TypeDecision:
		out.addDecision(row.Event)
	case row.Fate == query.Ran:
		out.StatusID = statusSuccess
	case row.Fate == query.Failed:
		out.StatusID = statusFailure
	}
	return marshal(&out)
}

func (o *ocsfEvent) addDecision(e events.Event) {
	switch {
	case !e.Verdict.Stricter(events.Allow):
		o.ActionID, o.DispositionID = actionAllowed, dispositionAllowed
	case !e.Enforced:
		o.ActionID, o.DispositionID = actionObserved, dispositionDetected
	case e.Verdict == events.Ask:
		o.ActionID, o.Action, o.DispositionID, o.Disposition = ocsfOther, "Asked", ocsfOther, "Asked"
	default:
		o.ActionID, o.DispositionID = actionDenied, dispositionBlocked
	}
	o.Policy = ocsfObject{Name: strings.Join(e.Rules, ","), UID: "built-in"}
	if !e.Policy.IsZero() {
		o.Policy.UID = e.Policy.String()
	}
	decision, ok := e.Detail.(*events.Decision)
	if !ok {
		return
	}
	for _, effect := range decision.Effects {
		resource := ocsfObject{Name: cmp.Or(effect.Host, effect.Target, effect.Path), Type: string(effect.Kind)}
		if resource.Name != "" && !slices.Contains(o.Resources, resource) {
			o.Resources = append(o.Resources, resource)
		}
	}
}
