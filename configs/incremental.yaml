# Incremental learning: start on a part of the training set, and add the rest in stages.
# It can lead a network into a good basin, or teach it a rule that holds only for that part.
#   nnlab sweep configs/incremental.yaml
repeats: 100
data: {kind: parity, bits: 5}
architecture:
  - {unit: sum, size: 6}
  - {unit: sum}
error: cross_entropy
optimizer: gradient_descent
hyperparameters: {eta: 0.05, alpha: 0.9}
training:
  epochs: 3000  # the stages included
  stages: [{epochs: 30, share: 0.5}]
sweep:
  refit: false
  grid:
    training.stages:
      - null  # all the patterns from the start
      - [{epochs: 30, share: 0.5}]
      - [{epochs: 200, share: 0.5}]
