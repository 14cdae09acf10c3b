PRAGMA foreign_keys=OFF;
BEGIN TRANSACTION;
CREATE TABLE format (version BIGINT NOT NULL);
INSERT INTO format VALUES(1);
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
INSERT INTO stacks VALUES('default',1,'{"host":"shop-1","pid":22118,"since":1798214076782081,"role":"supervisor"}',15,0,NULL,NULL);
CREATE TABLE wishes (
    stack TEXT PRIMARY KEY,
    version BIGINT NOT NULL,
    record TEXT NOT NULL,
    on_workers BIGINT NOT NULL
);
INSERT INTO wishes VALUES('default',1,'{"up":{"sources":{"entry":"stack.yaml","environments":[],"texts":{"stack.yaml":"parameters:\n  password: {type: string, hidden: true}\n  machines: {type: number, default: 2}\nresources:\n  word: {type: OS::Heat::RandomString, properties: {length: 8}}\n  port: {type: Local::Port}\n  names:\n    type: OS::Heat::ResourceGroup\n    properties:\n      count: 2\n      resource_def: {type: OS::Heat::Value, properties: {value: web-%index%}}\n  install:\n    type: Local::Command\n    properties:\n      command: \"echo installed >>runs; echo ''{\\\"version\\\": 7}''\"\n      env: {PASSWORD: {get_param: password}}\n      on_delete: echo \"removed with $PASSWORD\" >>runs\n  config:\n    type: Local::File\n    properties: {path: app.conf, template: \"port={{ port }}\", vars: {port: {get_attr: [port, port]}}}\n  app:\n    type: Local::Service\n    properties: {command: sleep 600, reload_on: [{get_resource: config}]}\n  ready: {type: OS::Heat::WaitConditionHandle}\n  all_up:\n    type: OS::Heat::WaitCondition\n    depends_on: [install, app]\n    properties: {handle: {get_resource: ready}, count: {get_param: machines}, timeout: 1h}\n  migrate:\n    type: Local::Command\n    properties: {command: echo migrating >>runs; sleep 600}\noutputs:\n  url: {value: {get_attr: [ready, endpoint]}}\n  word: {value: {get_resource: word}}\n  port: {value: {get_attr: [port, port]}}\n  names: {value: {get_attr: [names, value]}}\n  version: {value: {get_attr: [install, json, version]}}\n  data: {value: {get_attr: [all_up, data]}}\n"}},"directory":"/srv/shop","given":{"parameters":{"password":"hunter2"},"environments":[],"listen":{"address":null,"advertise":null,"tls":null}}},"pace":{"parallel":null,"keep_going":false},"on_workers":false}',0);
CREATE TABLE progress (
    stack TEXT PRIMARY KEY,
    record TEXT NOT NULL
);
INSERT INTO progress VALUES('default','{"run":1,"status":"CREATE_INTERRUPTED","reason":"the run was interrupted","outputs":{"url":{"$secret":"http://127.0.0.1:35757/v1/signal/e5c8bfb7cd4cf88f72872b8e42ed9f33"},"word":{"$secret":"bNJPPk5l"},"port":45673,"names":["web-0","web-1"],"version":{"$secret":7}},"directory":null,"endpoint":{"options":{"address":null,"advertise":null,"tls":null},"bound":"127.0.0.1:35757","prefix":"http://127.0.0.1:35757/v1/signal/"},"secrets":[],"wish":1,"course":{"is_supervised":false,"wished_run":1,"verdict":{"wish":1,"is_live":true,"status":"CREATE_INTERRUPTED","reason":"the run was interrupted","counts":[8,0,0,0],"failures":[]},"debts":[]}}');
CREATE TABLE notes (
    stack TEXT PRIMARY KEY,
    record TEXT NOT NULL
);
INSERT INTO notes VALUES('default','{}');
CREATE TABLE instances (
    stack TEXT NOT NULL,
    path TEXT NOT NULL,
    generation BIGINT NOT NULL,
    record TEXT NOT NULL,
    PRIMARY KEY (stack, path, generation)
);
INSERT INTO instances VALUES('default','install',1,'{"path":"install","generation":1,"type":"Local::Command","uid":"7d220f7b0898e7cbdbec917c8b3f1f5d","status":"CREATE_COMPLETE","applied":{"props":{"command":"echo installed >>runs; echo ''{\"version\": 7}''","env":{"PASSWORD":{"$secret":"hunter2"}},"retry":0,"repeatable":false,"on_delete":"echo \"removed with $PASSWORD\" >>runs"}},"state":{"stdout":"{\"version\": 7}","json":{"version":7},"never_began":false}}');
INSERT INTO instances VALUES('default','migrate',1,'{"path":"migrate","generation":1,"type":"Local::Command","uid":"75d60a0af0e18caa0b85f53182f488c0","status":"CREATE_INTERRUPTED","reason":"the run was interrupted: stopped before it finished; it is not marked repeatable","intent":{"props":{"command":"echo migrating >>runs; sleep 600","retry":0,"repeatable":false},"key":"1edbf928d106ccdfedf55c6e27527e4c","began":1798214076794816,"next":"recover","checkpoint":{"key":"1edbf928d106ccdfedf55c6e27527e4c","number":1,"any_began":false}}}');
INSERT INTO instances VALUES('default','names',1,'{"path":"names","generation":1,"type":"OS::Heat::ResourceGroup","uid":"6d28cdd15ae908eae9a19d722498b813","status":"CREATE_COMPLETE","nested":true}');
INSERT INTO instances VALUES('default','port',1,'{"path":"port","generation":1,"type":"Local::Port","uid":"fcc2796a67e67d6896fe3b9b99b6b252","status":"CREATE_COMPLETE","applied":{"props":{}},"state":{"port":45673}}');
INSERT INTO instances VALUES('default','ready',1,'{"path":"ready","generation":1,"type":"OS::Heat::WaitConditionHandle","uid":"90ad2765cc2c71b18cad4519070239b7","status":"CREATE_COMPLETE","applied":{"props":{},"fingerprint":"http://127.0.0.1:35757/v1/signal/"},"state":{"endpoint":{"$secret":"http://127.0.0.1:35757/v1/signal/e5c8bfb7cd4cf88f72872b8e42ed9f33"},"token":{"$secret":"e5c8bfb7cd4cf88f72872b8e42ed9f33"},"curl_cli":{"$secret":"curl -fsS -X POST --noproxy 127.0.0.1 http://127.0.0.1:35757/v1/signal/e5c8bfb7cd4cf88f72872b8e42ed9f33"}}}');
INSERT INTO instances VALUES('default','word',1,'{"path":"word","generation":1,"type":"OS::Heat::RandomString","uid":"4eee7a532a81c1fa60df9979598861a0","status":"CREATE_COMPLETE","applied":{"props":{"length":8,"character_classes":[{"class":"lettersdigits","min":1}]}},"state":{"value":{"$secret":"bNJPPk5l"}}}');
INSERT INTO instances VALUES('default','names/0',1,'{"path":"names/0","generation":1,"type":"OS::Heat::Value","uid":"9e1f4f8508a9266f82f3096fad113fb4","status":"CREATE_COMPLETE","applied":{"props":{"value":"web-0"}},"state":{"value":"web-0"}}');
INSERT INTO instances VALUES('default','names/1',1,'{"path":"names/1","generation":1,"type":"OS::Heat::Value","uid":"998d089aafa4264b200ff90b02fa6500","status":"CREATE_COMPLETE","applied":{"props":{"value":"web-1"}},"state":{"value":"web-1"}}');
INSERT INTO instances VALUES('default','config',1,'{"path":"config","generation":1,"type":"Local::File","uid":"461ca16bdf909f444833dfd82fae8d06","status":"CREATE_COMPLETE","needs":[{"path":"port","generation":1}],"applied":{"props":{"path":"app.conf","template":"port={{ port }}","vars":{"port":45673},"backup":false,"timeout":60}},"state":{"path":"/srv/shop/app.conf","created":"app.conf","reads_sources":false}}');
INSERT INTO instances VALUES('default','app',1,'{"path":"app","generation":1,"type":"Local::Service","uid":"1fc67667cd479eb13e946950830676fe","status":"STOPPED","needs":[{"path":"config","generation":1}],"applied":{"props":{"command":"sleep 600","ready_timeout":60,"restart":"on-failure","max_restarts":5,"stop_signal":"TERM","stop_timeout":10,"reload_on":["config"]}},"state":{"start":1,"pid":22165}}');
INSERT INTO instances VALUES('default','all_up',1,'{"path":"all_up","generation":1,"type":"OS::Heat::WaitCondition","uid":"9a95f55388d35c92df33b9585ee3c854","status":"CREATE_INTERRUPTED","reason":"the run was interrupted","needs":[{"path":"app","generation":1},{"path":"install","generation":1},{"path":"ready","generation":1}],"intent":{"props":{"handle":"ready","timeout":3600,"count":2},"fingerprint":"handle c4d881cf, 0 withdrawn","key":"e32e950284bf07938767662b84ec146b","began":1798214076874134,"next":"recover"}}');
CREATE TABLE handles (
    token TEXT PRIMARY KEY,
    stack TEXT NOT NULL,
    owner TEXT NOT NULL,
    closed_in_run BIGINT
);
INSERT INTO handles VALUES('e5c8bfb7cd4cf88f72872b8e42ed9f33','default','{"path":"ready","generation":1}',NULL);
CREATE TABLE entries (
    number INTEGER PRIMARY KEY AUTOINCREMENT,
    stack TEXT NOT NULL,
    token TEXT NOT NULL,
    record TEXT NOT NULL
);
INSERT INTO entries VALUES(1,'default','e5c8bfb7cd4cf88f72872b8e42ed9f33','{"signal":{"status":"SUCCESS","id":"web-0","data":"10.0.0.7"}}');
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
INSERT INTO events VALUES(1,'default',1,'[1798214076793759,"word","OS::Heat::RandomString","CREATE_COMPLETE",""]');
INSERT INTO events VALUES(2,'default',1,'[1798214076794006,"port","Local::Port","CREATE_COMPLETE",""]');
INSERT INTO events VALUES(3,'default',1,'[1798214076794043,"names","OS::Heat::ResourceGroup","CREATE_IN_PROGRESS",""]');
INSERT INTO events VALUES(4,'default',1,'[1798214076794361,"install","Local::Command","CREATE_IN_PROGRESS",""]');
INSERT INTO events VALUES(5,'default',1,'[1798214076794666,"ready","OS::Heat::WaitConditionHandle","CREATE_IN_PROGRESS",""]');
INSERT INTO events VALUES(6,'default',1,'[1798214076794823,"migrate","Local::Command","CREATE_IN_PROGRESS",""]');
INSERT INTO events VALUES(7,'default',1,'[1798214076799149,"names/0","OS::Heat::Value","CREATE_COMPLETE",""]');
INSERT INTO events VALUES(8,'default',1,'[1798214076799333,"names/1","OS::Heat::Value","CREATE_COMPLETE",""]');
INSERT INTO events VALUES(9,'default',1,'[1798214076800816,"ready","OS::Heat::WaitConditionHandle","CREATE_COMPLETE",""]');
INSERT INTO events VALUES(10,'default',1,'[1798214076811411,"names","OS::Heat::ResourceGroup","CREATE_COMPLETE",""]');
INSERT INTO events VALUES(11,'default',1,'[1798214076812637,"config","Local::File","CREATE_IN_PROGRESS",""]');
INSERT INTO events VALUES(12,'default',1,'[1798214076846568,"install","Local::Command","CREATE_COMPLETE",""]');
INSERT INTO events VALUES(13,'default',1,'[1798214076849342,"config","Local::File","CREATE_COMPLETE",""]');
INSERT INTO events VALUES(14,'default',1,'[1798214076853265,"app","Local::Service","CREATE_IN_PROGRESS",""]');
INSERT INTO events VALUES(15,'default',1,'[1798214076866845,"app","Local::Service","CREATE_COMPLETE",""]');
INSERT INTO events VALUES(16,'default',1,'[1798214076874152,"all_up","OS::Heat::WaitCondition","CREATE_IN_PROGRESS",""]');
INSERT INTO events VALUES(17,'default',1,'[1798214076924803,"all_up","OS::Heat::WaitCondition","CREATE_INTERRUPTED","the run was interrupted"]');
INSERT INTO events VALUES(18,'default',1,'[1798214076941846,"migrate","Local::Command","CREATE_INTERRUPTED","the run was interrupted: stopped before it finished; it is not marked repeatable"]');
INSERT INTO events VALUES(19,'default',1,'[1798214076967667,"app","Local::Service","STOPPED",""]');
DELETE FROM sqlite_sequence;
INSERT INTO sqlite_sequence VALUES('events',19);
INSERT INTO sqlite_sequence VALUES('entries',1);
CREATE INDEX handles_by_stack ON handles (stack);
CREATE INDEX entries_by_stack ON entries (stack, number);
CREATE INDEX entries_by_token ON entries (token);
CREATE INDEX rulings_by_stack ON rulings (stack);
CREATE INDEX events_by_run ON events (stack, run, number);
COMMIT;
