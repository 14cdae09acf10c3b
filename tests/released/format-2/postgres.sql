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
CREATE TABLE public.history (
    stack text NOT NULL,
    number bigint NOT NULL,
    run bigint NOT NULL,
    files text NOT NULL,
    parameters text NOT NULL,
    inputs text NOT NULL,
    record text NOT NULL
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
CREATE TABLE public.snapshots (
    stack text NOT NULL,
    digest text NOT NULL,
    record text NOT NULL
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
INSERT INTO public.events VALUES (1, 'default', 1, '[1798800343925974,"install","Local::Command","CREATE_IN_PROGRESS","",{}]');
INSERT INTO public.events VALUES (2, 'default', 1, '[1798800343926588,"worker","Local::Service","CREATE_IN_PROGRESS","",{}]');
INSERT INTO public.events VALUES (3, 'default', 1, '[1798800343937717,"app","Local::Service","CREATE_IN_PROGRESS","",{}]');
INSERT INTO public.events VALUES (4, 'default', 1, '[1798800344028202,"install","Local::Command","CREATE_COMPLETE",""]');
INSERT INTO public.events VALUES (5, 'default', 1, '[1798800344047733,"app","Local::Service","CREATE_COMPLETE",""]');
INSERT INTO public.events VALUES (6, 'default', 1, '[1798800344052901,"worker","Local::Service","CREATE_COMPLETE",""]');
INSERT INTO public.events VALUES (7, 'default', 2, '[1798800344279887,"install","Local::Command","UPDATE_IN_PROGRESS","",{"changes":["env.RELEASE: \"1\" -> \"2\""]}]');
INSERT INTO public.events VALUES (8, 'default', 2, '[1798800344359701,"install","Local::Command","UPDATE_COMPLETE",""]');
INSERT INTO public.events VALUES (9, 'default', 2, '[1798800344596902,"worker","Local::Service","STOPPED",""]');
INSERT INTO public.format VALUES (2);
INSERT INTO public.history VALUES ('network', 1, 1, '2ba8b607d98958221663d15c6df24e9393d183d74f267dd5b53ad08639b182aa', '411a485216e432ece6b9af94fa32154cf79a2a56d4f81266baa50063f45092bd', '411a485216e432ece6b9af94fa32154cf79a2a56d4f81266baa50063f45092bd', '{"number":1,"run":1,"kind":"up","back_to":null,"author":{"user":"root","host":"vm","message":""},"targets":[],"began":1798800343679724,"was_empty":true,"directory":"/srv/shop","files":"2ba8b607d98958221663d15c6df24e9393d183d74f267dd5b53ad08639b182aa","parameters":"411a485216e432ece6b9af94fa32154cf79a2a56d4f81266baa50063f45092bd","inputs":"411a485216e432ece6b9af94fa32154cf79a2a56d4f81266baa50063f45092bd","end":{"time":1798800343700429,"status":"CREATE_COMPLETE","reason":"","counts":[0,0,0,0,0]}}');
INSERT INTO public.history VALUES ('default', 1, 1, '959840add178ec11fd66cc54f940659df81406c409dc43242d9ecb8903e027ad', '39c32459e60677836f9d2d3aea7d55adbe707b85c5130d03a56382f977809b64', '411a485216e432ece6b9af94fa32154cf79a2a56d4f81266baa50063f45092bd', '{"number":1,"run":1,"kind":"up","back_to":null,"author":{"user":"root","host":"vm","message":""},"targets":[],"began":1798800343849531,"was_empty":true,"directory":"/srv/shop","files":"959840add178ec11fd66cc54f940659df81406c409dc43242d9ecb8903e027ad","parameters":"39c32459e60677836f9d2d3aea7d55adbe707b85c5130d03a56382f977809b64","inputs":"411a485216e432ece6b9af94fa32154cf79a2a56d4f81266baa50063f45092bd","end":{"time":1798800344062165,"status":"CREATE_COMPLETE","reason":"","counts":[3,0,0,0,0]}}');
INSERT INTO public.history VALUES ('default', 2, 2, '959840add178ec11fd66cc54f940659df81406c409dc43242d9ecb8903e027ad', 'b5cad91a47c86a895169820743c62d0668f221d468320642b61384c6791d0654', '411a485216e432ece6b9af94fa32154cf79a2a56d4f81266baa50063f45092bd', '{"number":2,"run":2,"kind":"up","back_to":null,"author":{"user":"root","host":"vm","message":""},"targets":[],"began":1798800344277208,"was_empty":false,"directory":"/srv/shop","files":"959840add178ec11fd66cc54f940659df81406c409dc43242d9ecb8903e027ad","parameters":"b5cad91a47c86a895169820743c62d0668f221d468320642b61384c6791d0654","inputs":"411a485216e432ece6b9af94fa32154cf79a2a56d4f81266baa50063f45092bd","end":{"time":1798800344362777,"status":"UPDATE_COMPLETE","reason":"","counts":[0,1,0,2,0]}}');
INSERT INTO public.identity VALUES ('e64dbbf8-04f8-4f45-a3c3-d966c7094aa8');
INSERT INTO public.instances VALUES ('default', 'app', 1, '{"path":"app","generation":1,"type":"Local::Service","uid":"0b92c5c887387e2ceba4a46d15cfcd70","status":"CREATE_COMPLETE","applied":{"props":{"command":"echo serving; exec sleep 600","ready_timeout":60,"restart":"on-failure","max_restarts":5,"stop_signal":"TERM","stop_timeout":10,"stdin_open":false}},"state":{"start":1,"pid":8092,"started_at":{"secs_since_epoch":1798800343,"nanos_since_epoch":968398155},"env_digest":null,"failed_checks":0,"restarts":null,"total_restarts":0,"last_exit":null}}');
INSERT INTO public.instances VALUES ('default', 'install', 1, '{"path":"install","generation":1,"type":"Local::Command","uid":"7ef2cdfdfef1f0bb0472969838b8b868","status":"UPDATE_COMPLETE","applied":{"props":{"command":"echo \"installed $RELEASE\" | tee -a runs","env":{"RELEASE":"2"},"retry":0,"repeatable":false}},"state":{"stdout":"installed 2","json":null,"never_began":false}}');
INSERT INTO public.instances VALUES ('default', 'worker', 1, '{"path":"worker","generation":1,"type":"Local::Service","uid":"9bd385fa018815b713e03a7872331d91","status":"STOPPED","applied":{"props":{"command":"sleep 600","ready_timeout":60,"restart":"on-failure","max_restarts":5,"stop_signal":"TERM","stop_timeout":10,"stdin_open":false}},"state":{"start":1,"pid":8089,"started_at":{"secs_since_epoch":1798800343,"nanos_since_epoch":941888156},"env_digest":null,"failed_checks":0,"restarts":null,"total_restarts":0,"last_exit":null},"stopped_in":10000000002}');
INSERT INTO public.notes VALUES ('network', '{}');
INSERT INTO public.notes VALUES ('default', '{}');
INSERT INTO public.progress VALUES ('network', '{"run":1,"status":"CREATE_COMPLETE","reason":"","outputs":{"subnet":"10.1.0.0/24","key":{"$secret":"hunter2"}},"directory":"/srv/shop","endpoint":null,"secrets":["hunter2"],"wish":10000000001,"course":{"is_supervised":false,"wished_run":1,"verdict":{"wish":10000000001,"is_live":false,"status":"CREATE_COMPLETE","reason":"","counts":[0,0,0,0],"failures":[]},"debts":[]},"history":{"latest":{"number":1,"run":1,"kind":"up","back_to":null,"author":{"user":"root","host":"vm","message":""},"targets":[],"began":1798800343679724,"was_empty":true,"directory":"/srv/shop","files":"2ba8b607d98958221663d15c6df24e9393d183d74f267dd5b53ad08639b182aa","parameters":"411a485216e432ece6b9af94fa32154cf79a2a56d4f81266baa50063f45092bd","inputs":"411a485216e432ece6b9af94fa32154cf79a2a56d4f81266baa50063f45092bd","end":{"time":1798800343700429,"status":"CREATE_COMPLETE","reason":"","counts":[0,0,0,0,0]}},"last_success":1,"forgotten_run":0},"machines":[["e79404360015dcbb52f63c96e114e088","vm"]],"exports":{"key":{"value":{"$secret":"hunter2"}},"subnet":{"value":"10.1.0.0/24"}}}');
INSERT INTO public.progress VALUES ('default', '{"run":2,"status":"UPDATE_COMPLETE","reason":"","outputs":{"subnet":"10.1.0.0/24","key":{"$secret":"hunter2"}},"directory":"/srv/shop","endpoint":null,"secrets":["hunter2"],"wish":10000000002,"course":{"is_supervised":true,"wished_run":2,"verdict":{"wish":10000000002,"is_live":true,"status":"UPDATE_COMPLETE","reason":"","counts":[0,1,0,2],"failures":[]},"debts":[]},"history":{"latest":{"number":2,"run":2,"kind":"up","back_to":null,"author":{"user":"root","host":"vm","message":""},"targets":[],"began":1798800344277208,"was_empty":false,"directory":"/srv/shop","files":"959840add178ec11fd66cc54f940659df81406c409dc43242d9ecb8903e027ad","parameters":"b5cad91a47c86a895169820743c62d0668f221d468320642b61384c6791d0654","inputs":"411a485216e432ece6b9af94fa32154cf79a2a56d4f81266baa50063f45092bd","end":{"time":1798800344362777,"status":"UPDATE_COMPLETE","reason":"","counts":[0,1,0,2,0]}},"last_success":2,"forgotten_run":0},"version":{"token":"fdbd4332b782c942add47a6828ec7bcde4f5dcfbce348bcdfa5b41a1abf241ca","plan":null},"machines":[["e79404360015dcbb52f63c96e114e088","vm"]],"imports":{"key":"network","subnet":"network"},"immutables":{"zone":"f23fde15c2ba29531214aeea2642d9314f6cc9416135f2c918677c2241f202fd"}}');
INSERT INTO public.sessions VALUES ('ec47dddf87faf21101f8b74c1418d2d1', 'e79404360015dcbb52f63c96e114e088@vm', '2027-01-01 10:45:58.876413+00');
INSERT INTO public.snapshots VALUES ('network', '2ba8b607d98958221663d15c6df24e9393d183d74f267dd5b53ad08639b182aa', '{"whole":{"entry":"network.yaml","environments":[],"texts":{"network.yaml":"parameters:\n  key: {type: string, hidden: true}\noutputs:\n  subnet: {value: 10.1.0.0/24, Export: {Name: subnet}}\n  key: {value: {get_param: key}, Export: {Name: key}}\n"}},"with_gaps":{}}');
INSERT INTO public.snapshots VALUES ('network', '411a485216e432ece6b9af94fa32154cf79a2a56d4f81266baa50063f45092bd', '{}');
INSERT INTO public.snapshots VALUES ('default', '39c32459e60677836f9d2d3aea7d55adbe707b85c5130d03a56382f977809b64', '{"release":"1","zone":"east"}');
INSERT INTO public.snapshots VALUES ('default', '959840add178ec11fd66cc54f940659df81406c409dc43242d9ecb8903e027ad', '{"whole":{"entry":"stack.yaml","environments":[],"texts":{"stack.yaml":"parameters:\n  release: {type: number}\n  zone: {type: string, immutable: true}\nresources:\n  install:\n    type: Local::Command\n    properties:\n      command: echo \"installed $RELEASE\" | tee -a runs\n      env: {RELEASE: {get_param: release}}\n  app: {type: Local::Service, properties: {command: echo serving; exec sleep 600}}\n  worker: {type: Local::Service, properties: {command: sleep 600}}\noutputs:\n  subnet: {value: !ImportValue subnet}\n  key: {value: !ImportValue key}\n"}},"with_gaps":{}}');
INSERT INTO public.snapshots VALUES ('default', '411a485216e432ece6b9af94fa32154cf79a2a56d4f81266baa50063f45092bd', '{}');
INSERT INTO public.snapshots VALUES ('default', 'b5cad91a47c86a895169820743c62d0668f221d468320642b61384c6791d0654', '{"release":"2","zone":"east"}');
INSERT INTO public.stacks VALUES ('network', 2, NULL, 2, 0, NULL, NULL, NULL);
INSERT INTO public.stacks VALUES ('default', 1, '{"host":"vm","pid":8051,"since":1798800343815324,"role":"supervisor","limits_changes":true}', 15, 0, 'e79404360015dcbb52f63c96e114e088', 'vm', 'ec47dddf87faf21101f8b74c1418d2d1');
INSERT INTO public.wishes VALUES ('network', 10000000001, '{"up":{"sources":{"entry":"network.yaml","environments":[],"texts":{"network.yaml":"parameters:\n  key: {type: string, hidden: true}\noutputs:\n  subnet: {value: 10.1.0.0/24, Export: {Name: subnet}}\n  key: {value: {get_param: key}, Export: {Name: key}}\n"}},"directory":"/srv/shop","given":{"parameters":{"key":"hunter2"},"environments":[],"listen":{"address":null,"advertise":null,"tls":null}}},"pace":{"parallel":null,"keep_going":false},"on_workers":false,"author":{"user":"root","host":"vm","message":""}}', 0);
INSERT INTO public.wishes VALUES ('default', 10000000002, '{"up":{"sources":{"entry":"stack.yaml","environments":[],"texts":{"stack.yaml":"parameters:\n  release: {type: number}\n  zone: {type: string, immutable: true}\nresources:\n  install:\n    type: Local::Command\n    properties:\n      command: echo \"installed $RELEASE\" | tee -a runs\n      env: {RELEASE: {get_param: release}}\n  app: {type: Local::Service, properties: {command: echo serving; exec sleep 600}}\n  worker: {type: Local::Service, properties: {command: sleep 600}}\noutputs:\n  subnet: {value: !ImportValue subnet}\n  key: {value: !ImportValue key}\n"}},"directory":"/srv/shop","given":{"parameters":{"release":"2","zone":"east"},"environments":[],"listen":{"address":null,"advertise":null,"tls":null}},"imports":{"key":{"stack":"network","value":{"$secret":"hunter2"}},"subnet":{"stack":"network","value":"10.1.0.0/24"}}},"pace":{"parallel":null,"keep_going":false},"on_workers":false,"author":{"user":"root","host":"vm","message":""}}', 0);
SELECT pg_catalog.setval('public.entries_number_seq', 1, false);
SELECT pg_catalog.setval('public.events_number_seq', 9, true);
SELECT pg_catalog.setval('public.rulings_number_seq', 2, true);
ALTER TABLE ONLY public.entries
    ADD CONSTRAINT entries_pkey PRIMARY KEY (number);
ALTER TABLE ONLY public.events
    ADD CONSTRAINT events_pkey PRIMARY KEY (number);
ALTER TABLE ONLY public.handles
    ADD CONSTRAINT handles_pkey PRIMARY KEY (token);
ALTER TABLE ONLY public.history
    ADD CONSTRAINT history_pkey PRIMARY KEY (stack, number);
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
ALTER TABLE ONLY public.snapshots
    ADD CONSTRAINT snapshots_pkey PRIMARY KEY (stack, digest);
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
