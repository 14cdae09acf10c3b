parameters:
  password: {type: string, hidden: true}
  machines: {type: number, default: 2}
resources:
  word: {type: OS::Heat::RandomString, properties: {length: 8}}
  port: {type: Local::Port}
  names:
    type: OS::Heat::ResourceGroup
    properties:
      count: 2
      resource_def: {type: OS::Heat::Value, properties: {value: web-%index%}}
  install:
    type: Local::Command
    properties:
      command: "echo installed >>runs; echo '{\"version\": 7}'"
      env: {PASSWORD: {get_param: password}}
      on_delete: echo "removed with $PASSWORD" >>runs
  config:
    type: Local::File
    properties: {path: app.conf, template: "port={{ port }}", vars: {port: {get_attr: [port, port]}}}
  app:
    type: Local::Service
    properties: {command: sleep 600, reload_on: [{get_resource: config}]}
  ready: {type: OS::Heat::WaitConditionHandle}
  all_up:
    type: OS::Heat::WaitCondition
    depends_on: [install, app]
    properties: {handle: {get_resource: ready}, count: {get_param: machines}, timeout: 1h}
  migrate:
    type: Local::Command
    properties: {command: echo migrating >>runs; sleep 600}
outputs:
  url: {value: {get_attr: [ready, endpoint]}}
  word: {value: {get_resource: word}}
  port: {value: {get_attr: [port, port]}}
  names: {value: {get_attr: [names, value]}}
  version: {value: {get_attr: [install, json, version]}}
  data: {value: {get_attr: [all_up, data]}}
