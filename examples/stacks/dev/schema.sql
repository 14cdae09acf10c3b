create table if not exists visits (name text not null);
