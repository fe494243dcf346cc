version: 1
kind: CRF
labels: [DET, NOUN]
transitions:
  DET: [-inf, 1.5]
  NOUN: [0.25, 0.0]
weights:
  word=the: {DET: 2.0, NOUN: -1.0}
  "suffix: 们\n": {NOUN: 0.5}
  12: {NOUN: 0.125}
