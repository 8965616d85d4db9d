# Each loan is repaid or not, but behind that lies a probability, which the output should estimate.
# The loans are generated, so the true probabilities are known: see datasets/README.md.
#   nnlab train configs/loans.yaml
#   nnlab train configs/loans.yaml error=squared gamma=0.4    about the same penalty, in its units
repeats: 20
data:
  kind: table
  path: ../datasets/loans.csv
  target: repaid
architecture:
  - {unit: sum, size: 8, activation: tanh}
  - {unit: sum, activation: sigmoid}
error: cross_entropy
hyperparameters: {gamma: 2}
