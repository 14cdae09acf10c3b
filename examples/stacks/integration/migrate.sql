create table greetings (text text not null);
insert into greetings values ('hello from PostgreSQL');
