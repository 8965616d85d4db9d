# Decay drives the weights that do not matter towards 0, and pruning removes them permanently.
# The report counts what is left, and its Hinton diagram shows which.
#   nnlab train configs/pruning.yaml
#   nnlab train configs/pruning.yaml training.prune=false
repeats: 20
data:
  kind: table
  path: ../datasets/loans.csv
  target: repaid
architecture:
  - {unit: sum, size: 16, activation: tanh}
  - {unit: sum}
hyperparameters: {gamma: 3}
training:
  epochs: 400
  stop: never
  prune: {below: 0.05, every: 50}
