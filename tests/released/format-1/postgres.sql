SELECT pg_catalog.set_config('search_path', '', false);
CREATE FUNCTION public.hint_news(stack text) RETURNS void
    LANGUAGE sql
    AS $$
    SELECT pg_notify('stepclock', 'news:' || left(stack, 1000))
$$;
CREATE FUNCTION public.on_news() RETURNS trigger
    LANGUAGE plpgsql
    AS $$
BEGIN
    PERFORM pg_advisory_xact_lock(hashtextextended(NEW.stack, 0)), hint_news(NEW.stack);
    IF TG_TABLE_NAME = 'rulings' THEN
        NEW.number := nextval('rulings_number_seq');
        RETURN NEW;
    END IF;
    UPDATE handles SET entries = entries + 1, bytes = bytes + octet_length(NEW.record)
        WHERE token = NEW.token AND closed_in_run IS NULL;
    IF NOT FOUND THEN
        RETURN NULL;
    END IF;
    NEW.number := nextval('entries_number_seq');
    RETURN NEW;
END $$;
CREATE FUNCTION public.on_session_end() RETURNS trigger
    LANGUAGE plpgsql
    AS $$
BEGIN
    UPDATE stacks SET fence = fence + 1, holder = NULL, session = NULL WHERE session = OLD.id;
    RETURN OLD;
END $$;
CREATE FUNCTION public.on_wish() RETURNS trigger
    LANGUAGE plpgsql
    AS $$
BEGIN
    INSERT INTO stacks (name, due) VALUES (NEW.stack, NEW.version * NEW.on_workers)
        ON CONFLICT (name) DO UPDATE SET due = excluded.due;
    PERFORM hint_news(NEW.stack);
    RETURN NULL;
END $$;
CREATE FUNCTION public.on_work() RETURNS trigger
    LANGUAGE plpgsql
    AS $$
BEGIN
    PERFORM pg_notify('stepclock', 'work');
    RETURN NULL;
END $$;
CREATE FUNCTION public.refuse_commit() RETURNS bigint
    LANGUAGE plpgsql
    AS $$
BEGIN
    RAISE 'stepclock: the lease has moved, or this batch is already stored' USING ERRCODE = 'SC001';
END $$;
CREATE TABLE public.entries (
    number bigint NOT NULL,
    stack text NOT NULL,
    token text NOT NULL,
    record text NOT NULL
);
CREATE SEQUENCE public.entries_number_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.entries_number_seq OWNED BY public.entries.number;
CREATE TABLE public.events (
    number bigint NOT NULL,
    stack text NOT NULL,
    run bigint NOT NULL,
    record text NOT NULL
);
CREATE SEQUENCE public.events_number_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.events_number_seq OWNED BY public.events.number;
CREATE TABLE public.format (
    version bigint NOT NULL
);
CREATE TABLE public.handles (
    token text NOT NULL,
    stack text NOT NULL,
    owner text NOT NULL,
    closed_in_run bigint,
    entries bigint DEFAULT 0 NOT NULL,
    bytes bigint DEFAULT 0 NOT NULL
);
CREATE TABLE public.identity (
    id text NOT NULL
);
CREATE TABLE public.instances (
    stack text NOT NULL,
    path text NOT NULL,
    generation bigint NOT NULL,
    record text NOT NULL
);
CREATE TABLE public.notes (
    stack text NOT NULL,
    record text NOT NULL
);
CREATE TABLE public.progress (
    stack text NOT NULL,
    record text NOT NULL
);
CREATE TABLE public.rulings (
    number bigint NOT NULL,
    stack text NOT NULL,
    record text NOT NULL
);
CREATE SEQUENCE public.rulings_number_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.rulings_number_seq OWNED BY public.rulings.number;
CREATE TABLE public.sessions (
    id text NOT NULL,
    place text NOT NULL,
    expires timestamp with time zone NOT NULL
);
CREATE TABLE public.stacks (
    name text NOT NULL,
    fence bigint DEFAULT 0 NOT NULL,
    holder text,
    commits bigint DEFAULT 0 NOT NULL,
    due bigint DEFAULT 0 NOT NULL,
    home text,
    home_host text,
    session text
);
CREATE TABLE public.wishes (
    stack text NOT NULL,
    version bigint NOT NULL,
    record text NOT NULL,
    on_workers bigint NOT NULL
);
ALTER TABLE ONLY public.entries ALTER COLUMN number SET DEFAULT nextval('public.entries_number_seq'::regclass);
ALTER TABLE ONLY public.events ALTER COLUMN number SET DEFAULT nextval('public.events_number_seq'::regclass);
ALTER TABLE ONLY public.rulings ALTER COLUMN number SET DEFAULT nextval('public.rulings_number_seq'::regclass);
INSERT INTO public.entries VALUES (2, 'default', 'ae3dc4c7fcda7309cfaed2db88387958', '{"signal":{"status":"SUCCESS","id":"web-0","data":"10.0.0.7"}}');
INSERT INTO public.events VALUES (1, 'default', 1, '[1798214077149899,"word","OS::Heat::RandomString","CREATE_COMPLETE",""]');
INSERT INTO public.events VALUES (2, 'default', 1, '[1798214077150242,"port","Local::Port","CREATE_COMPLETE",""]');
INSERT INTO public.events VALUES (3, 'default', 1, '[1798214077150288,"names","OS::Heat::ResourceGroup","CREATE_IN_PROGRESS",""]');
INSERT INTO public.events VALUES (4, 'default', 1, '[1798214077150836,"install","Local::Command","CREATE_IN_PROGRESS",""]');
INSERT INTO public.events VALUES (5, 'default', 1, '[1798214077151204,"ready","OS::Heat::WaitConditionHandle","CREATE_IN_PROGRESS",""]');
INSERT INTO public.events VALUES (6, 'default', 1, '[1798214077151453,"migrate","Local::Command","CREATE_IN_PROGRESS",""]');
INSERT INTO public.events VALUES (7, 'default', 1, '[1798214077167059,"ready","OS::Heat::WaitConditionHandle","CREATE_COMPLETE",""]');
INSERT INTO public.events VALUES (8, 'default', 1, '[1798214077163630,"names/0","OS::Heat::Value","CREATE_COMPLETE",""]');
INSERT INTO public.events VALUES (9, 'default', 1, '[1798214077165599,"names/1","OS::Heat::Value","CREATE_COMPLETE",""]');
INSERT INTO public.events VALUES (10, 'default', 1, '[1798214077172868,"names","OS::Heat::ResourceGroup","CREATE_COMPLETE",""]');
INSERT INTO public.events VALUES (11, 'default', 1, '[1798214077174061,"config","Local::File","CREATE_IN_PROGRESS",""]');
INSERT INTO public.events VALUES (12, 'default', 1, '[1798214077196137,"config","Local::File","CREATE_COMPLETE",""]');
INSERT INTO public.events VALUES (13, 'default', 1, '[1798214077198982,"install","Local::Command","CREATE_COMPLETE",""]');
INSERT INTO public.events VALUES (14, 'default', 1, '[1798214077202246,"app","Local::Service","CREATE_IN_PROGRESS",""]');
INSERT INTO public.events VALUES (15, 'default', 1, '[1798214077216888,"app","Local::Service","CREATE_COMPLETE",""]');
INSERT INTO public.events VALUES (16, 'default', 1, '[1798214077218937,"all_up","OS::Heat::WaitCondition","CREATE_IN_PROGRESS",""]');
INSERT INTO public.events VALUES (17, 'default', 1, '[1798214077337099,"all_up","OS::Heat::WaitCondition","CREATE_INTERRUPTED","the run was interrupted"]');
INSERT INTO public.events VALUES (18, 'default', 1, '[1798214077352288,"migrate","Local::Command","CREATE_INTERRUPTED","the run was interrupted: stopped before it finished; it is not marked repeatable"]');
INSERT INTO public.events VALUES (19, 'default', 1, '[1798214077371224,"app","Local::Service","STOPPED",""]');
INSERT INTO public.format VALUES (1);
INSERT INTO public.handles VALUES ('ae3dc4c7fcda7309cfaed2db88387958', 'default', '{"path":"ready","generation":1}', NULL, 1, 62);
INSERT INTO public.identity VALUES ('8aaa667a-fcda-4d71-a22c-57da447ac39b');
INSERT INTO public.instances VALUES ('default', 'port', 1, '{"path":"port","generation":1,"type":"Local::Port","uid":"fa766039f8d6baceebe82199cc697238","status":"CREATE_COMPLETE","applied":{"props":{}},"state":{"port":60849}}');
INSERT INTO public.instances VALUES ('default', 'word', 1, '{"path":"word","generation":1,"type":"OS::Heat::RandomString","uid":"de8f30d6f8b20b64c0d9d2a2d8f78330","status":"CREATE_COMPLETE","applied":{"props":{"length":8,"character_classes":[{"class":"lettersdigits","min":1}]}},"state":{"value":{"$secret":"jjjYeWWb"}}}');
INSERT INTO public.instances VALUES ('default', 'ready', 1, '{"path":"ready","generation":1,"type":"OS::Heat::WaitConditionHandle","uid":"5a5878234896e9d8abc65f6b955d0300","status":"CREATE_COMPLETE","applied":{"props":{},"fingerprint":"http://127.0.0.1:42525/v1/signal/"},"state":{"endpoint":{"$secret":"http://127.0.0.1:42525/v1/signal/ae3dc4c7fcda7309cfaed2db88387958"},"token":{"$secret":"ae3dc4c7fcda7309cfaed2db88387958"},"curl_cli":{"$secret":"curl -fsS -X POST --noproxy 127.0.0.1 http://127.0.0.1:42525/v1/signal/ae3dc4c7fcda7309cfaed2db88387958"}}}');
INSERT INTO public.instances VALUES ('default', 'all_up', 1, '{"path":"all_up","generation":1,"type":"OS::Heat::WaitCondition","uid":"eed888984699e580686f969d67bd8bd8","status":"CREATE_INTERRUPTED","reason":"the run was interrupted","needs":[{"path":"app","generation":1},{"path":"install","generation":1},{"path":"ready","generation":1}],"intent":{"props":{"handle":"ready","timeout":3600,"count":2},"fingerprint":"handle 9ead4cb6, 0 withdrawn","key":"843564b278e24749b6dce8299813ec11","began":1798214077218927,"next":"recover"}}');
INSERT INTO public.instances VALUES ('default', 'names/0', 1, '{"path":"names/0","generation":1,"type":"OS::Heat::Value","uid":"7afa6de48b84a1f3fc97f318f4ea8e8a","status":"CREATE_COMPLETE","applied":{"props":{"value":"web-0"}},"state":{"value":"web-0"}}');
INSERT INTO public.instances VALUES ('default', 'names/1', 1, '{"path":"names/1","generation":1,"type":"OS::Heat::Value","uid":"382a622f5e9ba59a7dce3ac4eb7d306d","status":"CREATE_COMPLETE","applied":{"props":{"value":"web-1"}},"state":{"value":"web-1"}}');
INSERT INTO public.instances VALUES ('default', 'names', 1, '{"path":"names","generation":1,"type":"OS::Heat::ResourceGroup","uid":"77b777bc42092cc2d534b7317cd2b763","status":"CREATE_COMPLETE","nested":true}');
INSERT INTO public.instances VALUES ('default', 'migrate', 1, '{"path":"migrate","generation":1,"type":"Local::Command","uid":"ac3dda108d91368c690dcec341a96a05","status":"CREATE_INTERRUPTED","reason":"the run was interrupted: stopped before it finished; it is not marked repeatable","intent":{"props":{"command":"echo migrating >>runs; sleep 600","retry":0,"repeatable":false},"key":"d57f66aac10d2326ac193a4685b898bb","began":1798214077151447,"next":"recover","checkpoint":{"key":"d57f66aac10d2326ac193a4685b898bb","number":1,"any_began":false}}}');
INSERT INTO public.instances VALUES ('default', 'config', 1, '{"path":"config","generation":1,"type":"Local::File","uid":"27a789e6d8e269fe8c3093c2141957e5","status":"CREATE_COMPLETE","needs":[{"path":"port","generation":1}],"applied":{"props":{"path":"app.conf","template":"port={{ port }}","vars":{"port":60849},"backup":false,"timeout":60}},"state":{"path":"/srv/shop/app.conf","created":"app.conf","reads_sources":false}}');
INSERT INTO public.instances VALUES ('default', 'install', 1, '{"path":"install","generation":1,"type":"Local::Command","uid":"c65749692531f968e424c310f6e47cd6","status":"CREATE_COMPLETE","applied":{"props":{"command":"echo installed >>runs; echo ''{\"version\": 7}''","env":{"PASSWORD":{"$secret":"hunter2"}},"retry":0,"repeatable":false,"on_delete":"echo \"removed with $PASSWORD\" >>runs"}},"state":{"stdout":"{\"version\": 7}","json":{"version":7},"never_began":false}}');
INSERT INTO public.instances VALUES ('default', 'app', 1, '{"path":"app","generation":1,"type":"Local::Service","uid":"c76fbe7dbfa85230c26cff1dbe1445a9","status":"STOPPED","needs":[{"path":"config","generation":1}],"applied":{"props":{"command":"sleep 600","ready_timeout":60,"restart":"on-failure","max_restarts":5,"stop_signal":"TERM","stop_timeout":10,"reload_on":["config"]}},"state":{"start":1,"pid":22243}}');
INSERT INTO public.notes VALUES ('default', '{}');
INSERT INTO public.progress VALUES ('default', '{"run":1,"status":"CREATE_INTERRUPTED","reason":"the run was interrupted","outputs":{"url":{"$secret":"http://127.0.0.1:42525/v1/signal/ae3dc4c7fcda7309cfaed2db88387958"},"word":{"$secret":"jjjYeWWb"},"port":60849,"names":["web-0","web-1"],"version":{"$secret":7}},"directory":"/srv/shop","endpoint":{"options":{"address":null,"advertise":null,"tls":null},"bound":"127.0.0.1:42525","prefix":"http://127.0.0.1:42525/v1/signal/"},"secrets":[],"wish":1,"course":{"is_supervised":false,"wished_run":1,"verdict":{"wish":1,"is_live":true,"status":"CREATE_INTERRUPTED","reason":"the run was interrupted","counts":[8,0,0,0],"failures":[]},"debts":[]}}');
INSERT INTO public.stacks VALUES ('default', 2, NULL, 15, 0, 'e8c05bd4cde69e8f3d74c4af41cfc84d', 'shop-1', NULL);
INSERT INTO public.wishes VALUES ('default', 1, '{"up":{"sources":{"entry":"stack.yaml","environments":[],"texts":{"stack.yaml":"parameters:\n  password: {type: string, hidden: true}\n  machines: {type: number, default: 2}\nresources:\n  word: {type: OS::Heat::RandomString, properties: {length: 8}}\n  port: {type: Local::Port}\n  names:\n    type: OS::Heat::ResourceGroup\n    properties:\n      count: 2\n      resource_def: {type: OS::Heat::Value, properties: {value: web-%index%}}\n  install:\n    type: Local::Command\n    properties:\n      command: \"echo installed >>runs; echo ''{\\\"version\\\": 7}''\"\n      env: {PASSWORD: {get_param: password}}\n      on_delete: echo \"removed with $PASSWORD\" >>runs\n  config:\n    type: Local::File\n    properties: {path: app.conf, template: \"port={{ port }}\", vars: {port: {get_attr: [port, port]}}}\n  app:\n    type: Local::Service\n    properties: {command: sleep 600, reload_on: [{get_resource: config}]}\n  ready: {type: OS::Heat::WaitConditionHandle}\n  all_up:\n    type: OS::Heat::WaitCondition\n    depends_on: [install, app]\n    properties: {handle: {get_resource: ready}, count: {get_param: machines}, timeout: 1h}\n  migrate:\n    type: Local::Command\n    properties: {command: echo migrating >>runs; sleep 600}\noutputs:\n  url: {value: {get_attr: [ready, endpoint]}}\n  word: {value: {get_resource: word}}\n  port: {value: {get_attr: [port, port]}}\n  names: {value: {get_attr: [names, value]}}\n  version: {value: {get_attr: [install, json, version]}}\n  data: {value: {get_attr: [all_up, data]}}\n"}},"directory":"/srv/shop","given":{"parameters":{"password":"hunter2"},"environments":[],"listen":{"address":null,"advertise":null,"tls":null}}},"pace":{"parallel":null,"keep_going":false},"on_workers":false}', 0);
SELECT pg_catalog.setval('public.entries_number_seq', 2, true);
SELECT pg_catalog.setval('public.events_number_seq', 19, true);
SELECT pg_catalog.setval('public.rulings_number_seq', 1, false);
ALTER TABLE ONLY public.entries
    ADD CONSTRAINT entries_pkey PRIMARY KEY (number);
ALTER TABLE ONLY public.events
    ADD CONSTRAINT events_pkey PRIMARY KEY (number);
ALTER TABLE ONLY public.handles
    ADD CONSTRAINT handles_pkey PRIMARY KEY (token);
ALTER TABLE ONLY public.instances
    ADD CONSTRAINT instances_pkey PRIMARY KEY (stack, path, generation);
ALTER TABLE ONLY public.notes
    ADD CONSTRAINT notes_pkey PRIMARY KEY (stack);
ALTER TABLE ONLY public.progress
    ADD CONSTRAINT progress_pkey PRIMARY KEY (stack);
ALTER TABLE ONLY public.rulings
    ADD CONSTRAINT rulings_pkey PRIMARY KEY (number);
ALTER TABLE ONLY public.sessions
    ADD CONSTRAINT sessions_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.stacks
    ADD CONSTRAINT stacks_pkey PRIMARY KEY (name);
ALTER TABLE ONLY public.wishes
    ADD CONSTRAINT wishes_pkey PRIMARY KEY (stack);
CREATE INDEX entries_by_stack ON public.entries USING btree (stack, number);
CREATE INDEX entries_by_token ON public.entries USING btree (token);
CREATE INDEX events_by_run ON public.events USING btree (stack, run, number);
CREATE INDEX handles_by_stack ON public.handles USING btree (stack);
CREATE INDEX rulings_by_stack ON public.rulings USING btree (stack);
CREATE INDEX stacks_by_session ON public.stacks USING btree (session) WHERE (session IS NOT NULL);
CREATE INDEX stacks_to_claim ON public.stacks USING btree (name) WHERE ((due > 0) AND (session IS NULL));
CREATE TRIGGER claimable AFTER INSERT OR UPDATE ON public.stacks FOR EACH ROW WHEN (((new.due > 0) AND (new.session IS NULL))) EXECUTE FUNCTION public.on_work();
CREATE TRIGGER ended BEFORE DELETE ON public.sessions FOR EACH ROW EXECUTE FUNCTION public.on_session_end();
CREATE TRIGGER numbered BEFORE INSERT ON public.entries FOR EACH ROW EXECUTE FUNCTION public.on_news();
CREATE TRIGGER numbered BEFORE INSERT ON public.rulings FOR EACH ROW EXECUTE FUNCTION public.on_news();
CREATE TRIGGER wished AFTER INSERT OR UPDATE ON public.wishes FOR EACH ROW EXECUTE FUNCTION public.on_wish();
ALTER TABLE ONLY public.stacks
    ADD CONSTRAINT stacks_session_fkey FOREIGN KEY (session) REFERENCES public.sessions(id);
REVOKE USAGE ON SCHEMA public FROM PUBLIC;
