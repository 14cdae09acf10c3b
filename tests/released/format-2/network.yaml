parameters:
  key: {type: string, hidden: true}
outputs:
  subnet: {value: 10.1.0.0/24, Export: {Name: subnet}}
  key: {value: {get_param: key}, Export: {Name: key}}
