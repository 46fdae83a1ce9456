name: b
low: 0
high: 5
