version: 2
kind: HMM
states: [sunny, cloudy]
start: [1, 0]
transitions:
  sunny: [0.7, 0.3]
  cloudy: [0.5, 0.5]
emissions:
  kind: Mixed
  families:
    temp:
      kind: Gaussian
      means: {sunny: 20, cloudy: 10}
      covariances: [4, 1]
    sky:
      kind: Categorical
      symbols: [dry, rain]
      probabilities:
        sunny: [0.9, 0.1]
        cloudy: {rain: 0.6, dry: 0.4}
