terms:
  progress: {potential: "potentials:position", weight: 0.04}
