name: a
low: -10
high: 10
