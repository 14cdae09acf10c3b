parameters:
  password: {type: string, hidden: true}
  round: {type: number}
conditions:
  first: {equals: [{get_param: round}, 1]}
  third: {equals: [{get_param: round}, 3]}
resources:
  config:
    type: Local::File
    properties:
      path: app.conf
      content: {list_join: ["=", [round, {get_param: round}]]}
      on_change: test ! -e broken && echo built >>runs
  app:
    type: Local::Service
    properties: {command: sleep 600, reload_on: [{get_resource: config}]}
  part: {type: parts/part.yaml, deletion_policy: Retain}
  early: {type: OS::Heat::WaitConditionHandle, condition: first}
  ready: {type: OS::Heat::WaitConditionHandle}
  boot:
    type: Local::Command
    properties:
      command: "true"
      env: {PASSWORD: {get_param: password}, ROUND: {get_param: round}}
      signal: {handle: {get_resource: ready}}
  all_up:
    type: OS::Heat::WaitCondition
    condition: third
    depends_on: boot
    properties: {handle: {get_resource: ready}, timeout: 1h}
  migrate:
    type: Local::Command
    properties: {command: test ! -e broken && echo migrated >>runs, env: {ROUND: {get_param: round}}}
  slow:
    type: Local::Command
    condition: third
    properties: {command: test ! -e broken || sleep 600, repeatable: true}
