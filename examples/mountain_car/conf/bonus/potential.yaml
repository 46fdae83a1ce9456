terms:
  energy: {potential: "hints:mechanical_energy", weight: 100}
