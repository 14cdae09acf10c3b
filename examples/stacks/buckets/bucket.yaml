description: A bucket in the storage service.
parameters:
  api: {type: string}
  region: {type: string, constraints: [{allowed_values: [east, west]}]}
  gigabytes: {type: number, default: 1, constraints: [{range: {min: 1, max: 100}}]}
resources:
  bucket:
    type: Local::Resource
    properties:
      program: ./bucket.py
      input: {api: {get_param: api}, region: {get_param: region}, gigabytes: {get_param: gigabytes}}
      replace_on: [api, region]
      create_first: true
      secret_state: [password]
outputs:
  name: {value: {get_attr: [bucket, state, name]}}
  password: {value: {get_attr: [bucket, state, password]}}
