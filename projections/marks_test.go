package projections

import (
	"testing"
	"time"

	"github.com/fwlog/fwlog/events"
)

func TestAFileThatWasThereFirstIsNoCopy(t *testing.T) {
	var marks Marks
	began, download := time.Unix(1000, 0), events.Mark{Path: "/tmp/a.sh", Downloaded: true}
	marks.add(&events.Event{Leaf: events.Leaf{Time: began}}, 7, []events.Mark{download})
	download.Content = events.Blob{Size: 9, Digest: events.Digest{1}}
	marks.add(&events.Event{Leaf: events.Leaf{Time: began.Add(time.Hour)}}, 7, []events.Mark{download})

	earlier, meanwhile := began.Add(-time.Minute), began.Add(time.Minute)
	if !marks.Predates("/work/a.sh", 9, earlier) || marks.Predates("/work/a.sh", 9, meanwhile) || marks.Predates(download.Path, 9, earlier) {
		t.Errorf("only a file of another name, from before the call began, predates %+v", marks.ByPath)
	}
}
