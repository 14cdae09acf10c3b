resources:
  word: {type: OS::Heat::RandomString, properties: {length: 8}}
  ready: {type: OS::Heat::WaitConditionHandle}
  wait: {type: OS::Heat::WaitCondition, properties: {handle: {get_resource: ready}, timeout: 60}}
outputs:
  word: {value: {get_resource: word}}
  data: {value: {get_attr: [wait, data]}}
