name: "0"
rules: []
