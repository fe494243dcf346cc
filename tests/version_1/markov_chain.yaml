version: 1
kind: MarkovChain
states: [sunny, cloudy]
start: {sunny: 1, cloudy: 0}
transitions: [[0.7, 0.3], [0.5, 0.5]]
