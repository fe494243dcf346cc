version: 1
kind: HMM
states: [sunny, cloudy]
start: [1.0, 0.0]
transitions:
  sunny: [0.7, 0.3]
  cloudy: [0.5, 0.5]
emissions:
  kind: Categorical
  symbols: [out, home]
  probabilities:
    sunny: [0.7, 0.3]
    cloudy: {home: 0.9, out: 0.1}
