terms:
  energy: {potential: "hill_car:energy", weight: 100}
