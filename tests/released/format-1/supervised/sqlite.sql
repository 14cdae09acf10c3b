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
INSERT INTO stacks VALUES('default',1,'{"host":"vm","pid":30248,"since":1798356310648763,"role":"supervisor"}',39,0,NULL,NULL);
CREATE TABLE wishes (
    stack TEXT PRIMARY KEY,
    version BIGINT NOT NULL,
    record TEXT NOT NULL,
    on_workers BIGINT NOT NULL
);
INSERT INTO wishes VALUES('default',10000000003,'{"up":{"sources":{"entry":"stack.yaml","environments":["site.yaml"],"texts":{"parts/part.yaml":"resources:\n  value: {type: OS::Heat::Value, properties: {value: 7}}\n","site.yaml":"parameters: {round: 1}\n","stack.yaml":"parameters:\n  password: {type: string, hidden: true}\n  round: {type: number}\nconditions:\n  first: {equals: [{get_param: round}, 1]}\n  third: {equals: [{get_param: round}, 3]}\nresources:\n  config:\n    type: Local::File\n    properties:\n      path: app.conf\n      content: {list_join: [\"=\", [round, {get_param: round}]]}\n      on_change: test ! -e broken && echo built >>runs\n  app:\n    type: Local::Service\n    properties: {command: sleep 600, reload_on: [{get_resource: config}]}\n  part: {type: parts/part.yaml, deletion_policy: Retain}\n  early: {type: OS::Heat::WaitConditionHandle, condition: first}\n  ready: {type: OS::Heat::WaitConditionHandle}\n  boot:\n    type: Local::Command\n    properties:\n      command: \"true\"\n      env: {PASSWORD: {get_param: password}, ROUND: {get_param: round}}\n      signal: {handle: {get_resource: ready}}\n  all_up:\n    type: OS::Heat::WaitCondition\n    condition: third\n    depends_on: boot\n    properties: {handle: {get_resource: ready}, timeout: 1h}\n  migrate:\n    type: Local::Command\n    properties: {command: test ! -e broken && echo migrated >>runs, env: {ROUND: {get_param: round}}}\n  slow:\n    type: Local::Command\n    condition: third\n    properties: {command: test ! -e broken || sleep 600, repeatable: true}\n"}},"directory":"/srv/shop","given":{"parameters":{"password":"swordfish","round":"3"},"environments":["site.yaml"],"listen":{"address":"127.0.0.1:47071","advertise":"https://localhost:47071","tls":["/srv/shop/cert.pem","/srv/shop/key.pem"]}}},"pace":{"parallel":4,"keep_going":true},"on_workers":false}',0);
CREATE TABLE progress (
    stack TEXT PRIMARY KEY,
    record TEXT NOT NULL
);
INSERT INTO progress VALUES('default','{"run":3,"status":"UPDATE_IN_PROGRESS","reason":"","outputs":{},"directory":null,"endpoint":{"options":{"address":"127.0.0.1:47071","advertise":"https://localhost:47071","tls":["/srv/shop/cert.pem","/srv/shop/key.pem"]},"bound":"127.0.0.1:47071","prefix":"https://localhost:47071/v1/signal/"},"secrets":["hunter2","https://localhost:47071/v1/signal/c653409b88732f140229c1630bfa99c3","c653409b88732f140229c1630bfa99c3","curl -fsS -X POST https://localhost:47071/v1/signal/c653409b88732f140229c1630bfa99c3"],"wish":10000000003,"course":{"is_supervised":true,"wished_run":3,"verdict":{"wish":10000000002,"is_live":true,"status":"UPDATE_FAILED","reason":"migrate: exited with status 1","counts":[0,2,1,3],"failures":[[1798356313232397,"migrate","Local::Command","UPDATE_FAILED","exited with status 1"]]},"debts":[{"duty":{"command":"config"},"key":"1b4004247625faffe64416c90051ac91354856932dda40e5b4b83e9514cbd5ca","version":4,"failure":"on_change exited with status 1"},{"duty":{"reload":"app"},"key":"","version":4,"failure":""}]}}');
CREATE TABLE notes (
    stack TEXT PRIMARY KEY,
    record TEXT NOT NULL
);
INSERT INTO notes VALUES('default','{"all_up":"0 of 1 received"}');
CREATE TABLE instances (
    stack TEXT NOT NULL,
    path TEXT NOT NULL,
    generation BIGINT NOT NULL,
    record TEXT NOT NULL,
    PRIMARY KEY (stack, path, generation)
);
INSERT INTO instances VALUES('default','migrate',1,'{"path":"migrate","generation":1,"type":"Local::Command","uid":"0a5924fe9776dc7b32796634fd2068d3","status":"UPDATE_FAILED","reason":"exited with status 1","applied":{"props":{"command":"test ! -e broken && echo migrated >>runs","env":{"ROUND":"1"},"retry":0,"repeatable":false}},"state":{"stdout":"","json":null,"never_began":false},"intent":{"props":{"command":"test ! -e broken && echo migrated >>runs","env":{"ROUND":"3"},"retry":0,"repeatable":false},"key":"019c8300e872d4483f9badfb1468d859","began":1798356313342409,"next":"retry","checkpoint":{"key":"019c8300e872d4483f9badfb1468d859","number":1,"any_began":true}}}');
INSERT INTO instances VALUES('default','part',1,'{"path":"part","generation":1,"type":"parts/part.yaml","uid":"4794ff086d0cc0c19c9883aa0babf366","status":"CREATE_COMPLETE","nested":true,"retain":true}');
INSERT INTO instances VALUES('default','config',1,'{"path":"config","generation":1,"type":"Local::File","uid":"a8dad840c1fab46484198cbfc36d8f8b","status":"UPDATE_COMPLETE","applied":{"props":{"path":"app.conf","content":"round=3","backup":false,"on_change":"test ! -e broken && echo built >>runs","timeout":60}},"state":{"path":"/srv/shop/app.conf","created":"app.conf","reads_sources":false}}');
INSERT INTO instances VALUES('default','part/value',1,'{"path":"part/value","generation":1,"type":"OS::Heat::Value","uid":"64e65a0031ed8cc75df2dfe4c7085e91","status":"CREATE_COMPLETE","retain":true,"folder":"parts","applied":{"props":{"value":7}},"state":{"value":7}}');
INSERT INTO instances VALUES('default','ready',1,'{"path":"ready","generation":1,"type":"OS::Heat::WaitConditionHandle","uid":"3ea3cf6c979177005d9b288c412650b3","status":"CREATE_COMPLETE","applied":{"props":{},"fingerprint":"https://localhost:47071/v1/signal/"},"state":{"endpoint":{"$secret":"https://localhost:47071/v1/signal/c11c61d30f10b08e20d1db6b5de09303"},"token":{"$secret":"c11c61d30f10b08e20d1db6b5de09303"},"curl_cli":{"$secret":"curl -fsS -X POST https://localhost:47071/v1/signal/c11c61d30f10b08e20d1db6b5de09303"}}}');
INSERT INTO instances VALUES('default','boot',1,'{"path":"boot","generation":1,"type":"Local::Command","uid":"518a429775ada91ebba4e2f692e2fbc9","status":"UPDATE_COMPLETE","needs":[{"path":"ready","generation":1}],"applied":{"props":{"command":"true","env":{"PASSWORD":{"$secret":"swordfish"},"ROUND":"3"},"retry":0,"repeatable":false,"signal":{"handle":"ready"}},"fingerprint":"5105c69569a078f2213056bc3b134d4c4f9733446d30c87ed019b91bd338bd28"},"state":{"stdout":"","json":null,"never_began":false}}');
INSERT INTO instances VALUES('default','app',1,'{"path":"app","generation":1,"type":"Local::Service","uid":"cb41bed660d272420705f32ffeddf795","status":"CREATE_COMPLETE","needs":[{"path":"config","generation":1}],"applied":{"props":{"command":"sleep 600","ready_timeout":60,"restart":"on-failure","max_restarts":5,"stop_signal":"TERM","stop_timeout":10,"reload_on":["config"]}},"state":{"start":1,"pid":30274}}');
INSERT INTO instances VALUES('default','slow',1,'{"path":"slow","generation":1,"type":"Local::Command","uid":"aef5f511d1e29fc753146c88cfb925aa","status":"CREATE_IN_PROGRESS","intent":{"props":{"command":"test ! -e broken || sleep 600","retry":0,"repeatable":true},"key":"9f491ef452fe8ff640f990e8c641efde","began":1798356313342438,"next":"recover","checkpoint":{"key":"9f491ef452fe8ff640f990e8c641efde","number":1,"any_began":false}}}');
INSERT INTO instances VALUES('default','all_up',1,'{"path":"all_up","generation":1,"type":"OS::Heat::WaitCondition","uid":"d635978f41d872f064def9a3977bdd47","status":"CREATE_IN_PROGRESS","needs":[{"path":"boot","generation":1},{"path":"ready","generation":1}],"intent":{"props":{"handle":"ready","timeout":3600,"count":1},"fingerprint":"handle 83117ee6, 1 withdrawn","key":"9615c7a56f92008d32ca4d76281c5fc5","began":1798356313407922,"next":"recover"}}');
CREATE TABLE handles (
    token TEXT PRIMARY KEY,
    stack TEXT NOT NULL,
    owner TEXT NOT NULL,
    closed_in_run BIGINT
);
INSERT INTO handles VALUES('c653409b88732f140229c1630bfa99c3','default','{"path":"early","generation":1}',2);
INSERT INTO handles VALUES('c11c61d30f10b08e20d1db6b5de09303','default','{"path":"ready","generation":1}',NULL);
CREATE TABLE entries (
    number INTEGER PRIMARY KEY AUTOINCREMENT,
    stack TEXT NOT NULL,
    token TEXT NOT NULL,
    record TEXT NOT NULL
);
INSERT INTO entries VALUES(1,'default','c11c61d30f10b08e20d1db6b5de09303','{"signal":{"status":"SUCCESS","id":"boot","reason":"up","data":"10.0.0.7"}}');
INSERT INTO entries VALUES(2,'default','c11c61d30f10b08e20d1db6b5de09303','{"signal":{"status":"FAILURE","id":"other","reason":"no disk"}}');
INSERT INTO entries VALUES(3,'default','c11c61d30f10b08e20d1db6b5de09303','{"withdrawal":"boot"}');
INSERT INTO entries VALUES(4,'default','c11c61d30f10b08e20d1db6b5de09303','"pardon"');
CREATE TABLE rulings (
    number INTEGER PRIMARY KEY AUTOINCREMENT,
    stack TEXT NOT NULL,
    record TEXT NOT NULL
);
INSERT INTO rulings VALUES(1,'default','{"instance":{"path":"migrate","generation":1},"key":"019c8300e872d4483f9badfb1468d859","resolution":"done","is_restart":false}');
INSERT INTO rulings VALUES(2,'default','{"instance":{"path":"app","generation":1},"key":null,"resolution":"retry","is_restart":true}');
CREATE TABLE events (
    number INTEGER PRIMARY KEY AUTOINCREMENT,
    stack TEXT NOT NULL,
    run BIGINT NOT NULL,
    record TEXT NOT NULL
);
INSERT INTO events VALUES(1,'default',1,'[1798356310669874,"part","parts/part.yaml","CREATE_IN_PROGRESS",""]');
INSERT INTO events VALUES(2,'default',1,'[1798356310670147,"migrate","Local::Command","CREATE_IN_PROGRESS",""]');
INSERT INTO events VALUES(3,'default',1,'[1798356310674008,"config","Local::File","CREATE_IN_PROGRESS",""]');
INSERT INTO events VALUES(4,'default',1,'[1798356310674193,"part/value","OS::Heat::Value","CREATE_COMPLETE",""]');
INSERT INTO events VALUES(5,'default',1,'[1798356310674389,"early","OS::Heat::WaitConditionHandle","CREATE_IN_PROGRESS",""]');
INSERT INTO events VALUES(6,'default',1,'[1798356310674535,"ready","OS::Heat::WaitConditionHandle","CREATE_IN_PROGRESS",""]');
INSERT INTO events VALUES(7,'default',1,'[1798356310677533,"part","parts/part.yaml","CREATE_COMPLETE",""]');
INSERT INTO events VALUES(8,'default',1,'[1798356310677610,"early","OS::Heat::WaitConditionHandle","CREATE_COMPLETE",""]');
INSERT INTO events VALUES(9,'default',1,'[1798356310677642,"ready","OS::Heat::WaitConditionHandle","CREATE_COMPLETE",""]');
INSERT INTO events VALUES(10,'default',1,'[1798356310695692,"boot","Local::Command","CREATE_IN_PROGRESS",""]');
INSERT INTO events VALUES(11,'default',1,'[1798356310704510,"config","Local::File","CREATE_COMPLETE",""]');
INSERT INTO events VALUES(12,'default',1,'[1798356310727055,"migrate","Local::Command","CREATE_COMPLETE",""]');
INSERT INTO events VALUES(13,'default',1,'[1798356310728014,"boot","Local::Command","CREATE_COMPLETE",""]');
INSERT INTO events VALUES(14,'default',1,'[1798356310729238,"app","Local::Service","CREATE_IN_PROGRESS",""]');
INSERT INTO events VALUES(15,'default',1,'[1798356310758336,"app","Local::Service","CREATE_COMPLETE",""]');
INSERT INTO events VALUES(16,'default',2,'[1798356313198128,"config","Local::File","UPDATE_IN_PROGRESS",""]');
INSERT INTO events VALUES(17,'default',2,'[1798356313198309,"migrate","Local::Command","UPDATE_IN_PROGRESS",""]');
INSERT INTO events VALUES(18,'default',2,'[1798356313199485,"boot","Local::Command","UPDATE_IN_PROGRESS",""]');
INSERT INTO events VALUES(19,'default',2,'[1798356313216188,"config","Local::File","UPDATE_COMPLETE",""]');
INSERT INTO events VALUES(20,'default',2,'[1798356313232408,"migrate","Local::Command","UPDATE_FAILED","exited with status 1"]');
INSERT INTO events VALUES(21,'default',2,'[1798356313232548,"config","Local::File","UPDATE_FAILED","on_change exited with status 1"]');
INSERT INTO events VALUES(22,'default',2,'[1798356313253797,"boot","Local::Command","UPDATE_COMPLETE",""]');
INSERT INTO events VALUES(23,'default',2,'[1798356313257290,"early","OS::Heat::WaitConditionHandle","DELETE_IN_PROGRESS",""]');
INSERT INTO events VALUES(24,'default',2,'[1798356313265733,"early","OS::Heat::WaitConditionHandle","DELETE_COMPLETE",""]');
INSERT INTO events VALUES(25,'default',3,'[1798356313342268,"config","Local::File","UPDATE_IN_PROGRESS",""]');
INSERT INTO events VALUES(26,'default',3,'[1798356313342412,"migrate","Local::Command","UPDATE_IN_PROGRESS",""]');
INSERT INTO events VALUES(27,'default',3,'[1798356313342440,"slow","Local::Command","CREATE_IN_PROGRESS",""]');
INSERT INTO events VALUES(28,'default',3,'[1798356313343142,"boot","Local::Command","UPDATE_IN_PROGRESS",""]');
INSERT INTO events VALUES(29,'default',3,'[1798356313356538,"config","Local::File","UPDATE_COMPLETE",""]');
INSERT INTO events VALUES(30,'default',3,'[1798356313381300,"migrate","Local::Command","UPDATE_FAILED","exited with status 1"]');
INSERT INTO events VALUES(31,'default',3,'[1798356313400577,"boot","Local::Command","UPDATE_COMPLETE",""]');
INSERT INTO events VALUES(32,'default',3,'[1798356313407925,"all_up","OS::Heat::WaitCondition","CREATE_IN_PROGRESS",""]');
DELETE FROM sqlite_sequence;
INSERT INTO sqlite_sequence VALUES('events',32);
INSERT INTO sqlite_sequence VALUES('entries',4);
INSERT INTO sqlite_sequence VALUES('rulings',2);
CREATE INDEX handles_by_stack ON handles (stack);
CREATE INDEX entries_by_stack ON entries (stack, number);
CREATE INDEX entries_by_token ON entries (token);
CREATE INDEX rulings_by_stack ON rulings (stack);
CREATE INDEX events_by_run ON events (stack, run, number);
COMMIT;
