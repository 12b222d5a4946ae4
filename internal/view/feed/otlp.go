package feed

import (
	"strconv"
	"time"

	"github.com/fwlog/fwlog/internal/sys/version"
	"github.com/fwlog/fwlog/internal/view/query"
)

// These types are an ExportLogsServiceRequest in OTLP's JSON encoding, which writes
// 64-bit numbers as strings and enumerations as numbers.
type (
	otlpRequest struct {
		ResourceLogs []otlpResourceLogs `json:"resourceLogs"`
	}
	otlpResourceLogs struct {
		Resource struct {
			Attributes []otlpAttribute `json:"attributes"`
		} `json:"resource"`
		ScopeLogs [1]otlpScopeLogs `json:"scopeLogs"`
	}
	otlpScopeLogs struct {
		Scope struct {
			Name    string `json:"name"`
			Version string `json:"version"`
		} `json:"scope"`
		LogRecords []otlpRecord `json:"logRecords"`
	}
	otlpRecord struct {
		Time           int64           `json:"timeUnixNano,string"`
		Observed       int64           `json:"observedTimeUnixNano,string"`
		SeverityNumber int             `json:"severityNumber"`
		SeverityText   string          `json:"severityText"`
		EventName      string          `json:"eventName"`
		Body           otlpValue       `json:"body"`
		Attributes     []otlpAttribute `json:"attributes"`
	}
	otlpAttribute struct {
		Key   string    `json:"key"`
		Value otlpValue `json:"value"`
	}
	otlpValue struct {
		String string `json:"stringValue,omitzero"`
		Int    string `json:"intValue,omitzero"`
	}
)

var otlpSeverities = [...]struct {
	number int
	text   string
}{informational: {9, "INFO"}, low: {10, "INFO2"}, medium: {13, "WARN"}, high: {17, "ERROR"}}

// encodeOTLP makes each row a log record whose body is its line in format. Each run
// of one log's rows has a resource of its own, which keeps them all in order.
func encodeOTLP(rows []query.Row, format Format, now time.Time) ([]byte, error) {
	var request otlpRequest
	for i, row := range rows {
		if i == 0 || row.Origin != rows[i-1].Origin || row.Machine != rows[i-1].Machine {
			request.ResourceLogs = append(request.ResourceLogs, otlpResourceOf(row))
		}
		line, err := format(row)
		if err != nil {
			return nil, err
		}
		scope := &request.ResourceLogs[len(request.ResourceLogs)-1].ScopeLogs[0]
		scope.LogRecords = append(scope.LogRecords, otlpRecordOf(row, string(line), now))
	}
	return marshal(&request)
}

func otlpResourceOf(row query.Row) (logs otlpResourceLogs) {
	logs.Resource.Attributes = otlpAttributes("",
		field{"service.name", "fwlog"}, field{"host.name", row.Machine}, field{"fwlog.origin", row.Origin})
	logs.ScopeLogs[0].Scope.Name, logs.ScopeLogs[0].Scope.Version = "fwlog", version.Release
	return logs
}

func otlpRecordOf(row query.Row, body string, now time.Time) otlpRecord {
	level := otlpSeverities[severityOf(row.Event)]
	record := otlpRecord{
		Observed: now.UnixNano(), SeverityNumber: level.number, SeverityText: level.text,
		EventName: "fwlog." + string(row.Type), Body: otlpValue{String: body},
		Attributes: append(otlpAttributes("fwlog.", fields(row)...),
			otlpAttribute{"fwlog.seq", otlpValue{Int: strconv.FormatUint(row.Seq, 10)}},
			otlpAttribute{"log.record.uid", otlpValue{String: eventID(row)}}),
	}
	// A time that OTLP cannot hold goes as unknown, or one machine's bad clock would
	// have the whole request refused.
	if nanos := row.Time.UnixNano(); nanos > 0 && time.Unix(0, nanos).Equal(row.Time) {
		record.Time = nanos
	}
	return record
}

func otlpAttributes(prefix string, fields ...field) (attributes []otlpAttribute) {
	for _, f := range fields {
		if f.value != "" {
			attributes = append(attributes, otlpAttribute{prefix + f.name, otlpValue{String: f.value}})
		}
	}
	return attributes
}
