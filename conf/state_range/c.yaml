name: c
low: 0
high: 3
