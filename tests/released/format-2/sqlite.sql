PRAGMA foreign_keys=OFF;
BEGIN TRANSACTION;
CREATE TABLE format (version BIGINT NOT NULL);
INSERT INTO format VALUES(2);
CREATE TABLE stacks (
    name TEXT PRIMARY KEY,
    fence BIGINT NOT NULL DEFAULT 0,
    holder TEXT,
    -- The number of the holder's latest commit, so that one which is sent twice counts once.
    commits BIGINT NOT NULL DEFAULT 0,
    -- The version of a wish that workers have yet to fulfil, or 0.
    due BIGINT NOT NULL DEFAULT 0,
    -- Where its services and files are, in a database that several machines share.
    home TEXT,
    home_host TEXT
);
INSERT INTO stacks VALUES('network',1,'{"host":"vm","pid":7738,"since":1798800340412959,"role":"supervisor","limits_changes":true}',2,0,NULL,NULL);
INSERT INTO stacks VALUES('default',1,'{"host":"vm","pid":7752,"since":1798800340574539,"role":"supervisor","limits_changes":true}',15,0,NULL,NULL);
CREATE TABLE wishes (
    stack TEXT PRIMARY KEY,
    version BIGINT NOT NULL,
    record TEXT NOT NULL,
    on_workers BIGINT NOT NULL
);
INSERT INTO wishes VALUES('network',10000000001,'{"up":{"sources":{"entry":"network.yaml","environments":[],"texts":{"network.yaml":"parameters:\n  key: {type: string, hidden: true}\noutputs:\n  subnet: {value: 10.1.0.0/24, Export: {Name: subnet}}\n  key: {value: {get_param: key}, Export: {Name: key}}\n"}},"directory":"/srv/shop","given":{"parameters":{"key":"hunter2"},"environments":[],"listen":{"address":null,"advertise":null,"tls":null}}},"pace":{"parallel":null,"keep_going":false},"on_workers":false,"author":{"user":"root","host":"vm","message":""}}',0);
INSERT INTO wishes VALUES('default',10000000002,'{"up":{"sources":{"entry":"stack.yaml","environments":[],"texts":{"stack.yaml":"parameters:\n  release: {type: number}\n  zone: {type: string, immutable: true}\nresources:\n  install:\n    type: Local::Command\n    properties:\n      command: echo \"installed $RELEASE\" | tee -a runs\n      env: {RELEASE: {get_param: release}}\n  app: {type: Local::Service, properties: {command: echo serving; exec sleep 600}}\n  worker: {type: Local::Service, properties: {command: sleep 600}}\noutputs:\n  subnet: {value: !ImportValue subnet}\n  key: {value: !ImportValue key}\n"}},"directory":"/srv/shop","given":{"parameters":{"release":"2","zone":"east"},"environments":[],"listen":{"address":null,"advertise":null,"tls":null}},"imports":{"key":{"stack":"network","value":{"$secret":"hunter2"}},"subnet":{"stack":"network","value":"10.1.0.0/24"}}},"pace":{"parallel":null,"keep_going":false},"on_workers":false,"author":{"user":"root","host":"vm","message":""}}',0);
CREATE TABLE progress (
    stack TEXT PRIMARY KEY,
    record TEXT NOT NULL
);
INSERT INTO progress VALUES('network','{"run":1,"status":"CREATE_COMPLETE","reason":"","outputs":{"subnet":"10.1.0.0/24","key":{"$secret":"hunter2"}},"directory":null,"endpoint":null,"secrets":["hunter2"],"wish":10000000001,"course":{"is_supervised":false,"wished_run":1,"verdict":{"wish":10000000001,"is_live":false,"status":"CREATE_COMPLETE","reason":"","counts":[0,0,0,0],"failures":[]},"debts":[]},"history":{"latest":{"number":1,"run":1,"kind":"up","back_to":null,"author":{"user":"root","host":"vm","message":""},"targets":[],"began":1798800340427531,"was_empty":true,"directory":null,"files":"2ba8b607d98958221663d15c6df24e9393d183d74f267dd5b53ad08639b182aa","parameters":"411a485216e432ece6b9af94fa32154cf79a2a56d4f81266baa50063f45092bd","inputs":"411a485216e432ece6b9af94fa32154cf79a2a56d4f81266baa50063f45092bd","end":{"time":1798800340437491,"status":"CREATE_COMPLETE","reason":"","counts":[0,0,0,0,0]}},"last_success":1,"forgotten_run":0},"exports":{"key":{"value":{"$secret":"hunter2"}},"subnet":{"value":"10.1.0.0/24"}}}');
INSERT INTO progress VALUES('default','{"run":2,"status":"UPDATE_COMPLETE","reason":"","outputs":{"subnet":"10.1.0.0/24","key":{"$secret":"hunter2"}},"directory":null,"endpoint":null,"secrets":["hunter2"],"wish":10000000002,"course":{"is_supervised":true,"wished_run":2,"verdict":{"wish":10000000002,"is_live":true,"status":"UPDATE_COMPLETE","reason":"","counts":[0,1,0,2],"failures":[]},"debts":[]},"history":{"latest":{"number":2,"run":2,"kind":"up","back_to":null,"author":{"user":"root","host":"vm","message":""},"targets":[],"began":1798800341156548,"was_empty":false,"directory":null,"files":"959840add178ec11fd66cc54f940659df81406c409dc43242d9ecb8903e027ad","parameters":"b5cad91a47c86a895169820743c62d0668f221d468320642b61384c6791d0654","inputs":"411a485216e432ece6b9af94fa32154cf79a2a56d4f81266baa50063f45092bd","end":{"time":1798800341270785,"status":"UPDATE_COMPLETE","reason":"","counts":[0,1,0,2,0]}},"last_success":2,"forgotten_run":0},"version":{"token":"f47bea55350874f4142fd5d269685e7a2fe5cc206bd0989fb6af61930c44f129","plan":null},"imports":{"key":"network","subnet":"network"},"immutables":{"zone":"f23fde15c2ba29531214aeea2642d9314f6cc9416135f2c918677c2241f202fd"}}');
CREATE TABLE notes (
    stack TEXT PRIMARY KEY,
    record TEXT NOT NULL
);
INSERT INTO notes VALUES('network','{}');
INSERT INTO notes VALUES('default','{}');
CREATE TABLE instances (
    stack TEXT NOT NULL,
    path TEXT NOT NULL,
    generation BIGINT NOT NULL,
    record TEXT NOT NULL,
    PRIMARY KEY (stack, path, generation)
);
INSERT INTO instances VALUES('default','install',1,'{"path":"install","generation":1,"type":"Local::Command","uid":"0782056833409f2647fe12ef46f06d4f","status":"UPDATE_COMPLETE","applied":{"props":{"command":"echo \"installed $RELEASE\" | tee -a runs","env":{"RELEASE":"2"},"retry":0,"repeatable":false}},"state":{"stdout":"installed 2","json":null,"never_began":false}}');
INSERT INTO instances VALUES('default','worker',1,'{"path":"worker","generation":1,"type":"Local::Service","uid":"d51530282db8d195f1b6ab062843b828","status":"STOPPED","applied":{"props":{"command":"sleep 600","ready_timeout":60,"restart":"on-failure","max_restarts":5,"stop_signal":"TERM","stop_timeout":10,"stdin_open":false}},"state":{"start":1,"pid":7789,"started_at":{"secs_since_epoch":1798800340,"nanos_since_epoch":707942472},"env_digest":null,"failed_checks":0,"restarts":null,"total_restarts":0,"last_exit":null},"stopped_in":10000000002}');
INSERT INTO instances VALUES('default','app',1,'{"path":"app","generation":1,"type":"Local::Service","uid":"08011ed042dd0c068cdcf1e3bc88927d","status":"CREATE_COMPLETE","applied":{"props":{"command":"echo serving; exec sleep 600","ready_timeout":60,"restart":"on-failure","max_restarts":5,"stop_signal":"TERM","stop_timeout":10,"stdin_open":false}},"state":{"start":1,"pid":7802,"started_at":{"secs_since_epoch":1798800340,"nanos_since_epoch":764080162},"env_digest":null,"failed_checks":0,"restarts":null,"total_restarts":0,"last_exit":null}}');
CREATE TABLE handles (
    token TEXT PRIMARY KEY,
    stack TEXT NOT NULL,
    owner TEXT NOT NULL,
    closed_in_run BIGINT
);
CREATE TABLE entries (
    number INTEGER PRIMARY KEY AUTOINCREMENT,
    stack TEXT NOT NULL,
    token TEXT NOT NULL,
    record TEXT NOT NULL
);
CREATE TABLE rulings (
    number INTEGER PRIMARY KEY AUTOINCREMENT,
    stack TEXT NOT NULL,
    record TEXT NOT NULL
);
CREATE TABLE events (
    number INTEGER PRIMARY KEY AUTOINCREMENT,
    stack TEXT NOT NULL,
    run BIGINT NOT NULL,
    record TEXT NOT NULL
);
INSERT INTO events VALUES(1,'default',1,'[1798800340674432,"install","Local::Command","CREATE_IN_PROGRESS","",{}]');
INSERT INTO events VALUES(2,'default',1,'[1798800340674809,"worker","Local::Service","CREATE_IN_PROGRESS","",{}]');
INSERT INTO events VALUES(3,'default',1,'[1798800340703248,"app","Local::Service","CREATE_IN_PROGRESS","",{}]');
INSERT INTO events VALUES(4,'default',1,'[1798800340811571,"install","Local::Command","CREATE_COMPLETE",""]');
INSERT INTO events VALUES(5,'default',1,'[1798800340816542,"worker","Local::Service","CREATE_COMPLETE",""]');
INSERT INTO events VALUES(6,'default',1,'[1798800340880022,"app","Local::Service","CREATE_COMPLETE",""]');
INSERT INTO events VALUES(7,'default',2,'[1798800341165234,"install","Local::Command","UPDATE_IN_PROGRESS","",{"changes":["env.RELEASE: \"1\" -> \"2\""]}]');
INSERT INTO events VALUES(8,'default',2,'[1798800341257644,"install","Local::Command","UPDATE_COMPLETE",""]');
INSERT INTO events VALUES(9,'default',2,'[1798800341389000,"worker","Local::Service","STOPPED",""]');
CREATE TABLE history (
    stack TEXT NOT NULL,
    number BIGINT NOT NULL,
    run BIGINT NOT NULL,
    -- The digests of its snapshots, or empty.
    files TEXT NOT NULL,
    parameters TEXT NOT NULL,
    inputs TEXT NOT NULL,
    record TEXT NOT NULL,
    PRIMARY KEY (stack, number)
);
INSERT INTO history VALUES('network',1,1,'2ba8b607d98958221663d15c6df24e9393d183d74f267dd5b53ad08639b182aa','411a485216e432ece6b9af94fa32154cf79a2a56d4f81266baa50063f45092bd','411a485216e432ece6b9af94fa32154cf79a2a56d4f81266baa50063f45092bd','{"number":1,"run":1,"kind":"up","back_to":null,"author":{"user":"root","host":"vm","message":""},"targets":[],"began":1798800340427531,"was_empty":true,"directory":null,"files":"2ba8b607d98958221663d15c6df24e9393d183d74f267dd5b53ad08639b182aa","parameters":"411a485216e432ece6b9af94fa32154cf79a2a56d4f81266baa50063f45092bd","inputs":"411a485216e432ece6b9af94fa32154cf79a2a56d4f81266baa50063f45092bd","end":{"time":1798800340437491,"status":"CREATE_COMPLETE","reason":"","counts":[0,0,0,0,0]}}');
INSERT INTO history VALUES('default',1,1,'959840add178ec11fd66cc54f940659df81406c409dc43242d9ecb8903e027ad','39c32459e60677836f9d2d3aea7d55adbe707b85c5130d03a56382f977809b64','411a485216e432ece6b9af94fa32154cf79a2a56d4f81266baa50063f45092bd','{"number":1,"run":1,"kind":"up","back_to":null,"author":{"user":"root","host":"vm","message":""},"targets":[],"began":1798800340627937,"was_empty":true,"directory":null,"files":"959840add178ec11fd66cc54f940659df81406c409dc43242d9ecb8903e027ad","parameters":"39c32459e60677836f9d2d3aea7d55adbe707b85c5130d03a56382f977809b64","inputs":"411a485216e432ece6b9af94fa32154cf79a2a56d4f81266baa50063f45092bd","end":{"time":1798800340893913,"status":"CREATE_COMPLETE","reason":"","counts":[3,0,0,0,0]}}');
INSERT INTO history VALUES('default',2,2,'959840add178ec11fd66cc54f940659df81406c409dc43242d9ecb8903e027ad','b5cad91a47c86a895169820743c62d0668f221d468320642b61384c6791d0654','411a485216e432ece6b9af94fa32154cf79a2a56d4f81266baa50063f45092bd','{"number":2,"run":2,"kind":"up","back_to":null,"author":{"user":"root","host":"vm","message":""},"targets":[],"began":1798800341156548,"was_empty":false,"directory":null,"files":"959840add178ec11fd66cc54f940659df81406c409dc43242d9ecb8903e027ad","parameters":"b5cad91a47c86a895169820743c62d0668f221d468320642b61384c6791d0654","inputs":"411a485216e432ece6b9af94fa32154cf79a2a56d4f81266baa50063f45092bd","end":{"time":1798800341270785,"status":"UPDATE_COMPLETE","reason":"","counts":[0,1,0,2,0]}}');
CREATE TABLE snapshots (
    stack TEXT NOT NULL,
    digest TEXT NOT NULL,
    record TEXT NOT NULL,
    PRIMARY KEY (stack, digest)
);
INSERT INTO snapshots VALUES('network','2ba8b607d98958221663d15c6df24e9393d183d74f267dd5b53ad08639b182aa','{"whole":{"entry":"network.yaml","environments":[],"texts":{"network.yaml":"parameters:\n  key: {type: string, hidden: true}\noutputs:\n  subnet: {value: 10.1.0.0/24, Export: {Name: subnet}}\n  key: {value: {get_param: key}, Export: {Name: key}}\n"}},"with_gaps":{}}');
INSERT INTO snapshots VALUES('network','411a485216e432ece6b9af94fa32154cf79a2a56d4f81266baa50063f45092bd','{}');
INSERT INTO snapshots VALUES('default','39c32459e60677836f9d2d3aea7d55adbe707b85c5130d03a56382f977809b64','{"release":"1","zone":"east"}');
INSERT INTO snapshots VALUES('default','959840add178ec11fd66cc54f940659df81406c409dc43242d9ecb8903e027ad','{"whole":{"entry":"stack.yaml","environments":[],"texts":{"stack.yaml":"parameters:\n  release: {type: number}\n  zone: {type: string, immutable: true}\nresources:\n  install:\n    type: Local::Command\n    properties:\n      command: echo \"installed $RELEASE\" | tee -a runs\n      env: {RELEASE: {get_param: release}}\n  app: {type: Local::Service, properties: {command: echo serving; exec sleep 600}}\n  worker: {type: Local::Service, properties: {command: sleep 600}}\noutputs:\n  subnet: {value: !ImportValue subnet}\n  key: {value: !ImportValue key}\n"}},"with_gaps":{}}');
INSERT INTO snapshots VALUES('default','411a485216e432ece6b9af94fa32154cf79a2a56d4f81266baa50063f45092bd','{}');
INSERT INTO snapshots VALUES('default','b5cad91a47c86a895169820743c62d0668f221d468320642b61384c6791d0654','{"release":"2","zone":"east"}');
DELETE FROM sqlite_sequence;
INSERT INTO sqlite_sequence VALUES('events',9);
INSERT INTO sqlite_sequence VALUES('rulings',1);
CREATE INDEX handles_by_stack ON handles (stack);
CREATE INDEX entries_by_stack ON entries (stack, number);
CREATE INDEX entries_by_token ON entries (token);
CREATE INDEX rulings_by_stack ON rulings (stack);
CREATE INDEX events_by_run ON events (stack, run, number);
COMMIT;
