version: 1
kind: HMM
states: [sunny, cloudy]
start: [1.0, 0.0]
transitions:
  sunny: [0.7, 0.3]
  cloudy: [0.5, 0.5]
emissions:
  kind: Poisson
  rates: {sunny: 0.5, cloudy: 7}
