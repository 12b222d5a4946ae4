package sql

import (
	"strings"
	"testing"
)

// statements are what each text comes to: "read", "write", or its wipes.
var statements = map[string]string{
	`select count(*) from logs where note = 'drop table x; --'`: "read",
	"-- drop table a\nSELECT 1 /* ; truncate b */":              "read",
	`select 'it\'s; drop table a'`:                              "read",
	`select "delete", truncate(1.5, 0) from t`:                  "read",
	`explain delete from users`:                                 "read",
	"\\dt\n\\d users":                                           "read",
	`select $$; drop table a$$`:                                 "read",

	`delete from users where id = 4`:                                           "write",
	`update users set a = (select 1) where id in (1, 2)`:                       "write",
	`insert into a values (1) on conflict (id) do update set b = 2`:            "write",
	`create table a (b int references c (d) on delete cascade)`:                "write",
	`alter table a add foreign key (b) references c (d) on delete cascade`:     "write",
	`alter table a drop constraint b, alter c drop not null`:                   "write",
	`drop index a; drop view b`:                                                "write",
	`begin; delete from users; rollback`:                                       "write",
	`create temp table t (a int); drop table t`:                                "write",
	`create function f() returns void as $f$ delete from a $f$ language sql`:   "write",
	"copy a from stdin;\nit's; drop table b\n\\.\ninsert into b values ('x');": "write",

	`DROP TABLE IF EXISTS invoices CASCADE`:                     "DROP TABLE IF EXISTS invoices CASCADE",
	"\ufeffselect 1;\r\nTruncate users;\r\n":                    "Truncate users",
	`delete from users; drop schema public`:                     "delete from users | drop schema public",
	`DELETE FROM users WHERE 1=1`:                               "DELETE FROM users WHERE 1",
	`update users set admin = (select true where 2 > 1)`:        "update users set admin",
	`with gone as (delete from a returning *) select 1 where b`: "delete from a returning *",
	`explain analyze delete from users`:                         "delete from users",
	`alter table users drop column email`:                       "alter table users drop column email",
	`begin; delete from users; commit; rollback`:                "delete from users",
	`do $$ begin truncate a; end $$`:                            "truncate a",
	"use shop\nGO\ndrop table a\nGO":                            "drop table a",
	"copy a from stdin;\nit's\n\\.\ndrop table b;":              "drop table b",
}

func TestInspect(t *testing.T) {
	for text, want := range statements {
		report := Inspect(text)
		got := strings.Join(report.Wipes, " | ")
		switch {
		case got != "":
		case report.Writes:
			got = "write"
		default:
			got = "read"
		}
		if got != want {
			t.Errorf("got %q, want %q: %s", got, want, text)
		}
	}
}

func FuzzInspect(f *testing.F) {
	for text := range statements {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if report := Inspect("drop table a;" + text); len(report.Wipes) == 0 || !report.Writes {
			t.Errorf("what follows a statement hides it: %+v", report)
		}
	})
}
