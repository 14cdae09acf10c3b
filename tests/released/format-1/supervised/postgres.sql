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
INSERT INTO public.entries VALUES (2, 'default', '51bd62cdd0a9e2e8cdf688a162f09ac5', '{"signal":{"status":"SUCCESS","id":"boot","reason":"up","data":"10.0.0.7"}}');
INSERT INTO public.entries VALUES (4, 'default', '51bd62cdd0a9e2e8cdf688a162f09ac5', '{"signal":{"status":"FAILURE","id":"other","reason":"no disk"}}');
INSERT INTO public.entries VALUES (6, 'default', '51bd62cdd0a9e2e8cdf688a162f09ac5', '{"withdrawal":"boot"}');
INSERT INTO public.entries VALUES (8, 'default', '51bd62cdd0a9e2e8cdf688a162f09ac5', '"pardon"');
INSERT INTO public.events VALUES (1, 'default', 1, '[1798356337387327,"part","parts/part.yaml","CREATE_IN_PROGRESS",""]');
INSERT INTO public.events VALUES (2, 'default', 1, '[1798356337387527,"migrate","Local::Command","CREATE_IN_PROGRESS",""]');
INSERT INTO public.events VALUES (3, 'default', 1, '[1798356337389936,"early","OS::Heat::WaitConditionHandle","CREATE_IN_PROGRESS",""]');
INSERT INTO public.events VALUES (4, 'default', 1, '[1798356337390111,"ready","OS::Heat::WaitConditionHandle","CREATE_IN_PROGRESS",""]');
INSERT INTO public.events VALUES (5, 'default', 1, '[1798356337404686,"config","Local::File","CREATE_IN_PROGRESS",""]');
INSERT INTO public.events VALUES (6, 'default', 1, '[1798356337404843,"part/value","OS::Heat::Value","CREATE_COMPLETE",""]');
INSERT INTO public.events VALUES (7, 'default', 1, '[1798356337405901,"early","OS::Heat::WaitConditionHandle","CREATE_COMPLETE",""]');
INSERT INTO public.events VALUES (8, 'default', 1, '[1798356337405922,"ready","OS::Heat::WaitConditionHandle","CREATE_COMPLETE",""]');
INSERT INTO public.events VALUES (9, 'default', 1, '[1798356337414005,"part","parts/part.yaml","CREATE_COMPLETE",""]');
INSERT INTO public.events VALUES (10, 'default', 1, '[1798356337421625,"boot","Local::Command","CREATE_IN_PROGRESS",""]');
INSERT INTO public.events VALUES (11, 'default', 1, '[1798356337435441,"config","Local::File","CREATE_COMPLETE",""]');
INSERT INTO public.events VALUES (12, 'default', 1, '[1798356337439035,"migrate","Local::Command","CREATE_COMPLETE",""]');
INSERT INTO public.events VALUES (13, 'default', 1, '[1798356337454014,"app","Local::Service","CREATE_IN_PROGRESS",""]');
INSERT INTO public.events VALUES (14, 'default', 1, '[1798356337459011,"boot","Local::Command","CREATE_COMPLETE",""]');
INSERT INTO public.events VALUES (15, 'default', 1, '[1798356337482262,"app","Local::Service","CREATE_COMPLETE",""]');
INSERT INTO public.events VALUES (16, 'default', 2, '[1798356339957836,"config","Local::File","UPDATE_IN_PROGRESS",""]');
INSERT INTO public.events VALUES (17, 'default', 2, '[1798356339958050,"migrate","Local::Command","UPDATE_IN_PROGRESS",""]');
INSERT INTO public.events VALUES (18, 'default', 2, '[1798356339961757,"boot","Local::Command","UPDATE_IN_PROGRESS",""]');
INSERT INTO public.events VALUES (19, 'default', 2, '[1798356339985410,"config","Local::File","UPDATE_COMPLETE",""]');
INSERT INTO public.events VALUES (20, 'default', 2, '[1798356339994215,"config","Local::File","UPDATE_FAILED","on_change exited with status 1"]');
INSERT INTO public.events VALUES (21, 'default', 2, '[1798356340011694,"boot","Local::Command","UPDATE_COMPLETE",""]');
INSERT INTO public.events VALUES (22, 'default', 2, '[1798356340030378,"migrate","Local::Command","UPDATE_FAILED","exited with status 1"]');
INSERT INTO public.events VALUES (23, 'default', 2, '[1798356340032067,"early","OS::Heat::WaitConditionHandle","DELETE_IN_PROGRESS",""]');
INSERT INTO public.events VALUES (24, 'default', 2, '[1798356340041890,"early","OS::Heat::WaitConditionHandle","DELETE_COMPLETE",""]');
INSERT INTO public.events VALUES (25, 'default', 3, '[1798356340230668,"config","Local::File","UPDATE_IN_PROGRESS",""]');
INSERT INTO public.events VALUES (26, 'default', 3, '[1798356340230789,"migrate","Local::Command","UPDATE_IN_PROGRESS",""]');
INSERT INTO public.events VALUES (27, 'default', 3, '[1798356340230809,"slow","Local::Command","CREATE_IN_PROGRESS",""]');
INSERT INTO public.events VALUES (28, 'default', 3, '[1798356340230901,"boot","Local::Command","UPDATE_IN_PROGRESS",""]');
INSERT INTO public.events VALUES (29, 'default', 3, '[1798356340244504,"config","Local::File","UPDATE_COMPLETE",""]');
INSERT INTO public.events VALUES (30, 'default', 3, '[1798356340274714,"migrate","Local::Command","UPDATE_FAILED","exited with status 1"]');
INSERT INTO public.events VALUES (31, 'default', 3, '[1798356340286329,"boot","Local::Command","UPDATE_COMPLETE",""]');
INSERT INTO public.events VALUES (32, 'default', 3, '[1798356340295541,"all_up","OS::Heat::WaitCondition","CREATE_IN_PROGRESS",""]');
INSERT INTO public.format VALUES (1);
INSERT INTO public.handles VALUES ('0e146b9aabf47da1a79d45333f24f73b', 'default', '{"path":"early","generation":1}', 2, 0, 0);
INSERT INTO public.handles VALUES ('51bd62cdd0a9e2e8cdf688a162f09ac5', 'default', '{"path":"ready","generation":1}', NULL, 4, 167);
INSERT INTO public.identity VALUES ('8643ab31-6c34-4199-ba4a-0de632fd9fe8');
INSERT INTO public.instances VALUES ('default', 'part/value', 1, '{"path":"part/value","generation":1,"type":"OS::Heat::Value","uid":"019cd480836c8954ac8c479dc568a7fa","status":"CREATE_COMPLETE","retain":true,"folder":"parts","applied":{"props":{"value":7}},"state":{"value":7}}');
INSERT INTO public.instances VALUES ('default', 'ready', 1, '{"path":"ready","generation":1,"type":"OS::Heat::WaitConditionHandle","uid":"818166370108b071d1de9ced0abd41ad","status":"CREATE_COMPLETE","applied":{"props":{},"fingerprint":"https://localhost:47071/v1/signal/"},"state":{"endpoint":{"$secret":"https://localhost:47071/v1/signal/51bd62cdd0a9e2e8cdf688a162f09ac5"},"token":{"$secret":"51bd62cdd0a9e2e8cdf688a162f09ac5"},"curl_cli":{"$secret":"curl -fsS -X POST https://localhost:47071/v1/signal/51bd62cdd0a9e2e8cdf688a162f09ac5"}}}');
INSERT INTO public.instances VALUES ('default', 'slow', 1, '{"path":"slow","generation":1,"type":"Local::Command","uid":"d5131c9391285a4b1424fbf19cae823a","status":"CREATE_IN_PROGRESS","intent":{"props":{"command":"test ! -e broken || sleep 600","retry":0,"repeatable":true},"key":"801db29603155e766facbb1d2730debc","began":1798356340230807,"next":"recover","checkpoint":{"key":"801db29603155e766facbb1d2730debc","number":1,"any_began":false}}}');
INSERT INTO public.instances VALUES ('default', 'part', 1, '{"path":"part","generation":1,"type":"parts/part.yaml","uid":"917708cec70fa106f61b524877893040","status":"CREATE_COMPLETE","nested":true,"retain":true}');
INSERT INTO public.instances VALUES ('default', 'app', 1, '{"path":"app","generation":1,"type":"Local::Service","uid":"789aa95fea52e9fb4af66d856519275e","status":"CREATE_COMPLETE","needs":[{"path":"config","generation":1}],"applied":{"props":{"command":"sleep 600","ready_timeout":60,"restart":"on-failure","max_restarts":5,"stop_signal":"TERM","stop_timeout":10,"reload_on":["config"]}},"state":{"start":1,"pid":30824}}');
INSERT INTO public.instances VALUES ('default', 'config', 1, '{"path":"config","generation":1,"type":"Local::File","uid":"fa0a94cee2dee1e2d065f7ac96a555f2","status":"UPDATE_COMPLETE","applied":{"props":{"path":"app.conf","content":"round=3","backup":false,"on_change":"test ! -e broken && echo built >>runs","timeout":60}},"state":{"path":"/srv/shop/app.conf","created":"app.conf","reads_sources":false}}');
INSERT INTO public.instances VALUES ('default', 'migrate', 1, '{"path":"migrate","generation":1,"type":"Local::Command","uid":"76e472df479ffdca968ec274b19cec55","status":"UPDATE_FAILED","reason":"exited with status 1","applied":{"props":{"command":"test ! -e broken && echo migrated >>runs","env":{"ROUND":"1"},"retry":0,"repeatable":false}},"state":{"stdout":"","json":null,"never_began":false},"intent":{"props":{"command":"test ! -e broken && echo migrated >>runs","env":{"ROUND":"3"},"retry":0,"repeatable":false},"key":"fb63160e4de90607bf06a7c1dbc8ba01","began":1798356340230786,"next":"retry","checkpoint":{"key":"fb63160e4de90607bf06a7c1dbc8ba01","number":1,"any_began":true}}}');
INSERT INTO public.instances VALUES ('default', 'boot', 1, '{"path":"boot","generation":1,"type":"Local::Command","uid":"b0e6dfc44cf7f87c9324480e1a6146c4","status":"UPDATE_COMPLETE","needs":[{"path":"ready","generation":1}],"applied":{"props":{"command":"true","env":{"PASSWORD":{"$secret":"swordfish"},"ROUND":"3"},"retry":0,"repeatable":false,"signal":{"handle":"ready"}},"fingerprint":"16ad1a18b0b14a2986899730d67f5e760596be0365a32af734c757e546f55e3a"},"state":{"stdout":"","json":null,"never_began":false}}');
INSERT INTO public.instances VALUES ('default', 'all_up', 1, '{"path":"all_up","generation":1,"type":"OS::Heat::WaitCondition","uid":"0a792e0568b01ef1b3454922c01fd745","status":"CREATE_IN_PROGRESS","needs":[{"path":"boot","generation":1},{"path":"ready","generation":1}],"intent":{"props":{"handle":"ready","timeout":3600,"count":1},"fingerprint":"handle 956075c0, 1 withdrawn","key":"decd3d0f85023a2e32489fa8092ab51e","began":1798356340295538,"next":"recover"}}');
INSERT INTO public.notes VALUES ('default', '{"all_up":"0 of 1 received"}');
INSERT INTO public.progress VALUES ('default', '{"run":3,"status":"UPDATE_IN_PROGRESS","reason":"","outputs":{},"directory":"/srv/shop","endpoint":{"options":{"address":"127.0.0.1:47071","advertise":"https://localhost:47071","tls":["/srv/shop/cert.pem","/srv/shop/key.pem"]},"bound":"127.0.0.1:47071","prefix":"https://localhost:47071/v1/signal/"},"secrets":["hunter2","https://localhost:47071/v1/signal/0e146b9aabf47da1a79d45333f24f73b","0e146b9aabf47da1a79d45333f24f73b","curl -fsS -X POST https://localhost:47071/v1/signal/0e146b9aabf47da1a79d45333f24f73b"],"wish":10000000003,"course":{"is_supervised":true,"wished_run":3,"verdict":{"wish":10000000002,"is_live":true,"status":"UPDATE_FAILED","reason":"migrate: exited with status 1","counts":[0,2,1,3],"failures":[[1798356340030371,"migrate","Local::Command","UPDATE_FAILED","exited with status 1"]]},"debts":[{"duty":{"command":"config"},"key":"1b4004247625faffe64416c90051ac91354856932dda40e5b4b83e9514cbd5ca","version":4,"failure":"on_change exited with status 1"},{"duty":{"reload":"app"},"key":"","version":4,"failure":""}]}}');
INSERT INTO public.rulings VALUES (2, 'default', '{"instance":{"path":"migrate","generation":1},"key":"fb63160e4de90607bf06a7c1dbc8ba01","resolution":"done","is_restart":false}');
INSERT INTO public.rulings VALUES (4, 'default', '{"instance":{"path":"app","generation":1},"key":null,"resolution":"retry","is_restart":true}');
INSERT INTO public.sessions VALUES ('2b762c548a90255ef1352645bcd37126', '97105f74970b38bd36c39bbf19f7c86c@vm', '2026-12-27 07:25:57.384477+00');
INSERT INTO public.stacks VALUES ('default', 1, '{"host":"vm","pid":30789,"since":1798356337305562,"role":"supervisor"}', 42, 0, '97105f74970b38bd36c39bbf19f7c86c', 'vm', '2b762c548a90255ef1352645bcd37126');
INSERT INTO public.stacks VALUES ('queued', 0, NULL, 0, 10000000001, NULL, NULL, NULL);
INSERT INTO public.wishes VALUES ('default', 10000000003, '{"up":{"sources":{"entry":"stack.yaml","environments":["site.yaml"],"texts":{"parts/part.yaml":"resources:\n  value: {type: OS::Heat::Value, properties: {value: 7}}\n","site.yaml":"parameters: {round: 1}\n","stack.yaml":"parameters:\n  password: {type: string, hidden: true}\n  round: {type: number}\nconditions:\n  first: {equals: [{get_param: round}, 1]}\n  third: {equals: [{get_param: round}, 3]}\nresources:\n  config:\n    type: Local::File\n    properties:\n      path: app.conf\n      content: {list_join: [\"=\", [round, {get_param: round}]]}\n      on_change: test ! -e broken && echo built >>runs\n  app:\n    type: Local::Service\n    properties: {command: sleep 600, reload_on: [{get_resource: config}]}\n  part: {type: parts/part.yaml, deletion_policy: Retain}\n  early: {type: OS::Heat::WaitConditionHandle, condition: first}\n  ready: {type: OS::Heat::WaitConditionHandle}\n  boot:\n    type: Local::Command\n    properties:\n      command: \"true\"\n      env: {PASSWORD: {get_param: password}, ROUND: {get_param: round}}\n      signal: {handle: {get_resource: ready}}\n  all_up:\n    type: OS::Heat::WaitCondition\n    condition: third\n    depends_on: boot\n    properties: {handle: {get_resource: ready}, timeout: 1h}\n  migrate:\n    type: Local::Command\n    properties: {command: test ! -e broken && echo migrated >>runs, env: {ROUND: {get_param: round}}}\n  slow:\n    type: Local::Command\n    condition: third\n    properties: {command: test ! -e broken || sleep 600, repeatable: true}\n"}},"directory":"/srv/shop","given":{"parameters":{"password":"swordfish","round":"3"},"environments":["site.yaml"],"listen":{"address":"127.0.0.1:47071","advertise":"https://localhost:47071","tls":["/srv/shop/cert.pem","/srv/shop/key.pem"]}}},"pace":{"parallel":4,"keep_going":true},"on_workers":false}', 0);
INSERT INTO public.wishes VALUES ('queued', 10000000001, '{"up":{"sources":{"entry":"part.yaml","environments":[],"texts":{"part.yaml":"resources:\n  value: {type: OS::Heat::Value, properties: {value: 7}}\n"}},"directory":"/srv/shop/parts","given":{"parameters":{},"environments":[],"listen":{"address":null,"advertise":null,"tls":null}}},"pace":{"parallel":null,"keep_going":false},"on_workers":true}', 1);
SELECT pg_catalog.setval('public.entries_number_seq', 8, true);
SELECT pg_catalog.setval('public.events_number_seq', 32, true);
SELECT pg_catalog.setval('public.rulings_number_seq', 4, true);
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
