version: 1
kind: HMM
states: [sunny, cloudy]
start: [1.0, 0.0]
transitions:
  sunny: [0.7, 0.3]
  cloudy: [0.5, 0.5]
emissions:
  kind: Gaussian
  means:
    sunny: [20, -1]
    cloudy: [10, 3]
  covariances:
    sunny: [[4, 1], [1, 2]]
    cloudy: [[1, 0], [0, 1]]
