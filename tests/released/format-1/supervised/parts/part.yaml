resources:
  value: {type: OS::Heat::Value, properties: {value: 7}}
