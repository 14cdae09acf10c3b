description: Launches some pretend workers, and waits until each has reported its address.

parameters:
  workers:
    type: number
    default: 3
    constraints:
      - range: {min: 1, max: 250}

resources:
  ready:
    type: OS::Heat::WaitConditionHandle

  launch:
    type: Local::Command
    properties:
      command: ./launch-workers.sh
      env:
        COUNT: {get_param: workers}
        STEPCLOCK_URL: {get_attr: [ready, endpoint]}
      repeatable: true
      on_delete: ./stop-workers.sh

  all_up:
    type: OS::Heat::WaitCondition
    depends_on: launch
    properties:
      handle: {get_resource: ready}
      count: {get_param: workers}
      timeout: 5m

outputs:
  addresses:
    description: Each worker's address, by its name.
    value: {get_attr: [all_up, signals]}
