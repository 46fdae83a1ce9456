terms:
  progress: {function: "hints:progress", weight: 0.04}
