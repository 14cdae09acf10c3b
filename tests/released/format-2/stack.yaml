parameters:
  release: {type: number}
  zone: {type: string, immutable: true}
resources:
  install:
    type: Local::Command
    properties:
      command: echo "installed $RELEASE" | tee -a runs
      env: {RELEASE: {get_param: release}}
  app: {type: Local::Service, properties: {command: echo serving; exec sleep 600}}
  worker: {type: Local::Service, properties: {command: sleep 600}}
outputs:
  subnet: {value: !ImportValue subnet}
  key: {value: !ImportValue key}
