-- For bad-day.sh: a migration that can be held up half-way, and that shows if it is run twice.
create table if not exists greetings (text text not null);
insert into greetings values ('hello from PostgreSQL');
\! exec ./pause.sh migration
