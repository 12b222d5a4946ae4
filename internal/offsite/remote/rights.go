package remote

import "fmt"

// A Right is a service of the stream's account that a member's account imports.
//
// Each member has an account of its own. Publish permissions inside one account would
// not do: NATS does not hold a reply subject to them, so a machine could have the
// server's answers stored in another's log.
type Right struct {
	Subject string
	// As is what the member calls it, if that differs.
	As string
}

// AnyRights are every member's. An account that does not import this one is told
// "JetStream not enabled" in answer to every request.
func AnyRights() []Right { return []Right{{Subject: "$JS.API.INFO"}} }

// AppendRights let a machine extend its own copies. It says "self" wherever it can,
// and the server puts its name there.
func AppendRights(name string) []Right {
	const get = "$JS.API.DIRECT.GET." + Stream + "."
	own, self := Copy{Sender: name}.subject(), Copy{Sender: Self}.subject()
	return []Right{{own, self}, {get + own, get + self}}
}

// ReadOwnRights let a machine read its own copies back. Its one consumer bears its
// name, so that it can neither pull from another's nor make any number of them.
func ReadOwnRights(name string) []Right {
	return []Right{
		{Subject: fmt.Sprintf("$JS.API.CONSUMER.CREATE.%s.%s.%s", Stream, name, Copy{Sender: name}.subject())},
		{Subject: "$JS.API.CONSUMER.MSG.NEXT." + Stream + "." + name},
		{Subject: "$JS.API.CONSUMER.DELETE." + Stream + "." + name},
	}
}

// ReadAllRights let an auditor read every copy.
func ReadAllRights() []Right {
	return []Right{
		{Subject: infoSubject},
		{Subject: "$JS.API.CONSUMER.CREATE." + Stream + ".>"},
		{Subject: "$JS.API.CONSUMER.MSG.NEXT." + Stream + ".*"},
		{Subject: "$JS.API.CONSUMER.DELETE." + Stream + ".*"},
	}
}
