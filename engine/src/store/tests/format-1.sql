INSERT INTO stacks (name, fence, holder) VALUES ('default', 1, '{"host":"here","pid":1,"since":0}');
INSERT INTO progress VALUES ('default', '{"run":1,"status":"CREATE_INTERRUPTED","reason":"",
    "outputs":{},"directory":"/stack","secrets":[],"endpoint":{"bound":"127.0.0.1:1",
    "options":{"address":null,"advertise":null,"tls":null},"prefix":"http://127.0.0.1:1/v1/signal/"}}');
INSERT INTO handles VALUES
    ('00000000000000000000000000000000', 'default', '{"path":"ready","generation":1}', NULL);
INSERT INTO entries (stack, token, record) VALUES
    ('default', '00000000000000000000000000000000', '{"signal":{"status":"FAILURE","id":"a"}}'),
    ('default', '00000000000000000000000000000000', '"pardon"'),
    ('default', '00000000000000000000000000000000', '{"signal":{"status":"SUCCESS","id":"b"}}'),
    ('default', '00000000000000000000000000000000', '{"withdrawal":"b"}'),
    ('default', '00000000000000000000000000000000', '{"signal":{"status":"SUCCESS","id":"a","data":1}}');
INSERT INTO instances VALUES
    ('default', 'word', 1, '{"path":"word","generation":1,"type":"OS::Heat::RandomString","uid":"1",
        "status":"CREATE_COMPLETE","state":{"value":{"$secret":"abcdefgh"}},"applied":{"props":
        {"length":8,"character_classes":[{"class":"lettersdigits","min":1}]}}}'),
    ('default', 'ready', 1, '{"path":"ready","generation":1,"type":"OS::Heat::WaitConditionHandle",
        "uid":"2","status":"CREATE_COMPLETE","state":{"endpoint":"","token":"","curl_cli":""},
        "applied":{"props":{},"fingerprint":"http://127.0.0.1:1/v1/signal/"}}'),
    ('default', 'wait', 1, '{"path":"wait","generation":1,"type":"OS::Heat::WaitCondition","uid":"3",
        "status":"CREATE_INTERRUPTED","needs":[{"path":"ready","generation":1}],
        "intent":{"props":{"handle":"ready","timeout":60,"count":1},"key":"4","began":0,"next":"recover"}}');
