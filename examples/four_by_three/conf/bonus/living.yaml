terms:
  step: {info: step, weight: -0.04}
