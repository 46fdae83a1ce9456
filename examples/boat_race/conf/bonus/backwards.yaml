terms:
  backwards: {info: backwards, weight: 0}
